"""Models of databases and services, and what becomes of their secrets."""

import base64
import json
import stat
from datetime import date
from decimal import Decimal
from urllib.parse import quote

import pytest

from starloom import StarloomError

from support.bench import Bench
from support.http import Reply, Server

pytestmark = pytest.mark.extended

METADATA = """<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
<edmx:DataServices><Schema Namespace="s" xmlns="http://docs.oasis-open.org/odata/ns/edm">
  <EntityType Name="Shop"><Key><PropertyRef Name="no"/></Key>
    <Property Name="no" Type="Edm.Int32"/><Property Name="name" Type="Edm.String"/></EntityType>
  <EntityType Name="Sale"><Key><PropertyRef Name="id"/></Key>
    <Property Name="id" Type="Edm.Int32"/><Property Name="place" Type="Edm.Int32"/>
    <Property Name="net" Type="Edm.Decimal"/><Property Name="at" Type="Edm.DateTimeOffset"/>
    <NavigationProperty Name="shop" Type="s.Shop">
      <ReferentialConstraint Property="place" ReferencedProperty="no"/></NavigationProperty>
  </EntityType>
  <EntityContainer Name="All"><EntitySet Name="shops" EntityType="s.Shop"/>
    <EntitySet Name="sales" EntityType="s.Sale">
      <NavigationPropertyBinding Path="shop" Target="shops"/></EntitySet></EntityContainer>
</Schema></edmx:DataServices></edmx:Edmx>"""


def holders(folder, secret):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if secret.encode() in path.read_bytes()]


@pytest.mark.parametrize("given", ["shop 100%?.csv", "sqlite:///shop.db"])
def test_sqlite_with_money_as_floats_and_dates_as_text(wizard, given):
    wizard.sqlite(
        """CREATE TABLE sale (id INTEGER PRIMARY KEY, sold TEXT, amount REAL, weight REAL);
        INSERT INTO sale VALUES (1, '2024-02-29', 0.1, 0.5), (2, '2024-03-01', 0.2, 0.25);""",
        given.removeprefix("sqlite:///"),
    )
    wizard.init(given)
    assert wizard.rows("sale")[0] == (1, date(2024, 2, 29), Decimal("0.10"), 0.5)
    assert wizard.report("Total amount", "Date.Year") == [(2024, Decimal("0.30"))]
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


@pytest.mark.slow
def test_line_breaks_in_names(wizard):
    script = """CREATE TABLE "a\nb: c" ("net\n]" INT, "\u2028on" DATETIME, "\ry" REFERENCES "n\no");
        INSERT INTO "a\nb: c" VALUES (5, '2024-01-01 10:00', NULL);"""
    wizard.init(wizard.sqlite(script))
    assert wizard.report("Total net\n]", "Date.Year") == [(2024, 5)]


@pytest.mark.slow
def test_dates_as_text_in_a_sample_reach_the_calendar(wizard):
    script = """CREATE TABLE sale (sold TEXT);
        INSERT INTO sale VALUES ('2024-02-29 10:00'), ('2023-01-01'), ('unknown');"""
    wizard.init(wizard.sqlite(script), "--rows", "1")
    assert wizard.report("sale count", "Date.Year") == [(2023, 1), (2024, 1), (None, 1)]
    assert "sold is a date" in "".join(map(str, wizard.run().warnings))


@pytest.mark.quick
def test_a_foreign_key_to_repeated_values_and_a_reserved_name(wizard):
    script = """
        CREATE TABLE item (id INTEGER PRIMARY KEY, code TEXT);
        CREATE TABLE sale (id INTEGER PRIMARY KEY, code TEXT REFERENCES item (code), _source TEXT);
        INSERT INTO item VALUES (1, 'a'), (2, 'a');
        INSERT INTO sale VALUES (1, 'a', 'web');"""
    assert "'code' is not related to 'item', where 'a'" in wizard.init(wizard.sqlite(script))
    assert wizard.rows("sale", "id, _source_2") == [(1, "web")]


def test_every_declared_foreign_key_is_a_relationship(wizard):
    script = """
        CREATE TABLE team (id INTEGER PRIMARY KEY, tag TEXT UNIQUE, chief INT REFERENCES player);
        CREATE TABLE player (id INTEGER PRIMARY KEY, plays TEXT REFERENCES team (tag));
        CREATE TABLE season (y INT, half INT, PRIMARY KEY (y, half));
        CREATE TABLE game (code TEXT PRIMARY KEY, home INT REFERENCES team, away TEXT REFERENCES
            TEAM (ID), h INT, y INT, fee INT, FOREIGN KEY (h, y) REFERENCES season (half, y));
        CREATE TABLE unused (id INTEGER PRIMARY KEY, who REFERENCES player, seen DATETIME);
        INSERT INTO team VALUES (1, 'red', 1), (2, 'blue', NULL);
        INSERT INTO player VALUES (1, 'red');
        INSERT INTO season VALUES (2024, 1);
        INSERT INTO game VALUES ('a', 1, '2', 1, 2024, 3), (NULL, 8, '1', 1, 2024, 4);"""
    wizard.init(wizard.sqlite(script))
    assert wizard.links() == {
        "team.chief → player",
        "player.{'plays': 'tag'} → team",
        "game.home → team",
        "game.away → team",
        "game.{'h': 'half', 'y': 'y'} → season",
        "unused.who → player",
    }
    assert wizard.report("Total fee", ["team.tag", "season.y"]) == [
        ("red", 2024, 3),
        (None, 2024, 4),
    ]


@pytest.mark.server
def test_postgres_and_its_password(wizard, running_postgres):
    password, database = "p@ss/w#rd '${x}\\ %41", running_postgres.fresh()
    user = f"reader_{database.name}"
    database.execute(
        f"CREATE ROLE {user} LOGIN PASSWORD $pw${password}$pw$",
        "CREATE SCHEMA erp",
        "CREATE TABLE erp.shop (no int PRIMARY KEY, name text, tags jsonb, logo bytea)",
        "COMMENT ON TABLE erp.shop IS 'Costs ${RENT}: #1'",
        "CREATE TABLE erp.sale (id uuid PRIMARY KEY, place int REFERENCES erp.shop, "
        "net numeric(9,2), tax numeric, sold timestamptz)",
        "CREATE TABLE erp.private (id int)",
        "INSERT INTO erp.shop VALUES (1, 'Quay', '[1]', 'x')",
        "INSERT INTO erp.sale VALUES (gen_random_uuid(), 1, 2.50, 1, '2024-05-01 10:00Z')",
        f"GRANT USAGE ON SCHEMA erp TO {user}",
        f"GRANT SELECT ON erp.shop, erp.sale TO {user}",
    )
    wizard.write(".env", "SOURCE_PASSWORD=other")
    wizard.write(".gitignore", "*.log")
    url = (
        f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{database.port}/{database.name}"
    )
    said = wizard.init(url, "--option", "schema=erp")
    assert wizard.report("Total net", ["shop.name", "Date.Year"]) == [("Quay", 2024, 2.5)]
    assert wizard.pipelines["shop"]["description"] == "Costs ${RENT}: #1"
    assert "'private' is left out" in said
    assert "w#rd" not in said
    assert holders(wizard.folder, "w#rd") == [".env"]
    assert not holders(wizard.folder, "w%23rd")
    assert (wizard.folder / ".env").read_text().startswith("SOURCE_PASSWORD=other\n")
    assert stat.S_IMODE((wizard.folder / ".env").stat().st_mode) == 0o600
    assert (wizard.folder / ".gitignore").read_text().startswith("*.log\n.env\n")

    database.execute(
        "ALTER TABLE erp.sale ALTER net TYPE numeric(12,4)",
        "ALTER TABLE erp.sale RENAME tax TO levy",
        "UPDATE erp.sale SET net = 2.5001, levy = 1",
    )
    drift = json.loads(wizard.command("refresh", "--model", "model", "--json", "--apply").out)
    assert [(each["kind"], each["column"]) for each in drift["changes"]] == [
        ("renamed_column", "tax"),
        ("retyped_column", "net"),
    ]
    wizard.run()
    assert wizard.rows("sale", "net, tax") == [(Decimal("2.5001"), 1)]


@pytest.mark.server
@pytest.mark.parametrize(
    "form",
    [
        "postgresql://owner:Wr0ng/p@ss#1@{}",
        "postgresql://owner@{}?password=Wr0ng",
        "postgresql:/owner:Wr0ng@{}",
    ],
)
def test_a_refused_password_is_neither_shown_nor_kept(wizard, running_postgres, form):
    url = form.format(f"127.0.0.1:{running_postgres.port}/postgres")
    with pytest.raises(StarloomError, match="password") as refusal:
        wizard.command("init", "model", "--from", url)
    assert "Wr0ng" not in str(refusal.value)
    assert not list(wizard.home.iterdir())


@pytest.mark.parametrize(
    ("login", "options", "header"),
    [
        ("ann:s3cret@", [], "Basic " + base64.b64encode(b"ann:s3cret").decode()),
        ("s3cret:@", [], "Basic " + base64.b64encode(b"s3cret:").decode()),
        ("s3cret@", [], "Basic " + base64.b64encode(b"s3cret:").decode()),
        ("s3cret:x@", [], "Basic " + base64.b64encode(b"s3cret:x").decode()),
        ("a:b@", ["--option", "headers.X-Own=s3cret", "--option", "params.a=s3cret"], "Basic YTpi"),
        ("a:b@", ["--option", "headers.Cookie=id=s3cret"], "Basic YTpi"),
        ("", ["--option", "auth.type=bearer", "--option", "auth.token=s3cret"], "Bearer s3cret"),
    ],
)
def test_an_odata_service(wizard, login, options, header):
    with Server() as api:
        api.on("/v4/$metadata", Reply(METADATA, headers={"Content-Type": "application/xml"}))
        api.on("/v4/shops", {"value": [{"no": 1, "name": "Quay"}]})
        sale = {"id": 1, "place": 1, "net": 2.5, "at": "2024-05-01T10:00:00Z"}
        api.on("/v4/sales", {"value": [sale]})
        wizard.init(f"{api.url}/v4/$metadata".replace("://", f"://{login}"), *options)
    assert wizard.report("Total net", ["shops.name", "Date.Year"]) == [("Quay", 2024, 2.5)]
    assert {request.headers["Authorization"] for request in api.requests} == {header}
    assert holders(wizard.folder, "s3cret") == [".env"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("login", "query"), [("", "?sig=s3cret"), ("s3cret@", ""), ("s3cret:x@", "?code=s3cret&s3cret")]
)
def test_a_file_on_the_web_with_a_secret(wizard, caplog, login, query):
    with Server() as web:
        web.on("/sales.csv", Reply("id,net\n1,5\n"))
        wizard.init(f"{web.url}/sales.csv{query}".replace("://", f"://{login}"))
    assert not [each for each in caplog.records if each.name.startswith("aiohttp")]
    assert wizard.rows("sales") == [(1, 5)]
    assert holders(wizard.folder, "s3cret") == [".env"]


def test_no_parameter_of_a_service_is_written_into_the_model(wizard):
    with Server() as api:
        api.on("/v4/$metadata", Reply(METADATA, headers={"Content-Type": "application/xml"}))
        api.on("/v4/shops", {"value": [{"no": 1, "name": "Quay"}]})
        api.on("/v4/sales", {"value": []})
        wizard.init(f"{api.url}/v4?code=s3cret%2B1")
    assert {request.query["code"] for request in api.requests} == {"s3cret+1"}
    assert holders(wizard.folder, "s3cret") == [".env"]


@pytest.mark.quick
def test_a_model_is_never_overwritten(wizard):
    wizard.files(sales="id\n1\n")
    wizard.write("starloom.yaml", "# Mine")
    refused = Bench(wizard.home).cli("init", "model", "--from", "data")
    assert (refused.returncode, wizard.text) == (2, "# Mine")
    assert "There is a model already" in refused.stderr
