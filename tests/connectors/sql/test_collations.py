"""Text matches as it does in its source. The source's own answer to the same question says how."""

import random
from dataclasses import dataclass

import duckdb
import pyarrow as pa
import pytest

from starloom import Collation, Column, DataType, Test

from support.sql_sources import Target

pytestmark = pytest.mark.extended

ICU = "CREATE COLLATION loose (provider = icu, locale = '{}', deterministic = false)"
KINDS = {
    "general_ci": ("mariadb", "varchar(20)"),
    "unicode_ci": ("mariadb", "varchar(20) COLLATE utf8mb4_unicode_ci"),
    "swedish_ci": ("mariadb", "varchar(20) COLLATE latin1_swedish_ci"),
    "turkish_ci": ("mariadb", "varchar(20) COLLATE utf8mb4_turkish_ci"),
    "uca1400_nopad": ("mariadb", "varchar(20) COLLATE utf8mb4_uca1400_nopad_ai_ci"),
    "bin": ("mariadb", "varchar(20) COLLATE utf8mb4_bin"),
    "citext": ("postgres", "citext", "CREATE EXTENSION citext"),
    "icu_case": ("postgres", "text COLLATE loose", ICU.format("und-u-ks-level2")),
    "icu_accents": ("postgres_by_odbc", "text COLLATE loose", ICU.format("und-u-ks-level1")),
    "char": ("postgres", "char(20)"),
    "varchar": ("postgres", "varchar(20)"),
    "nocase": ("sqlite", "text COLLATE NOCASE"),
    "rtrim": ("sqlite", "text COLLATE RTRIM"),
}
SPELLINGS = [
    "ACME", "acme", "Acme ", "BOLT", "BOLT ", " BOLT", "MÜLLER", "müller", "MULLER", "MYLLER",
    "MÖLLER", "MOLLER", "Straße", "STRASSE", "strase", "ILIK", "ilik", "Šik", "šik", "a_b", "aab",
    "", " ",
]  # fmt: skip


def kinds(*chosen):
    """By default all, of which the less usual are slow tests."""
    usual = chosen or ("general_ci", "citext", "icu_accents", "char", "nocase", "rtrim")

    def marks(name):
        is_server = KINDS[name][0] != "sqlite"
        return [pytest.mark.server] * is_server + [pytest.mark.slow] * (name not in usual)

    cases = [pytest.param(name, marks=marks(name)) for name in chosen or KINDS]
    return pytest.mark.parametrize("kind", cases)


@dataclass(frozen=True)
class Source(Target):
    """In its statements, TEXT is the type under test."""

    text: str

    def execute(self, *statements):
        return super().execute(*(each.replace("TEXT", self.text) for each in statements))

    def fill(self, table, texts):
        rows = ", ".join(f"({n}, '{text}')" for n, text in enumerate(texts))
        self.execute(
            f"CREATE TABLE {table} (id int, code TEXT)", f"INSERT INTO {table} VALUES {rows}"
        )


@pytest.fixture
def source(request, kind):
    fixture, text, *setup = KINDS[kind]
    target = request.getfixturevalue(fixture)
    if setup:
        target.execute(*setup)
    return Source(target.database, target.url, text)


@pytest.fixture
def shop(mariadb):
    mariadb.execute(
        "CREATE TABLE customer (code varchar(9) PRIMARY KEY, region varchar(9), changed int)",
        "CREATE TABLE sale (id int PRIMARY KEY, customer varchar(9) REFERENCES customer (code) "
        "ON UPDATE CASCADE, amount int)",
        "INSERT INTO customer VALUES ('ACME', 'North', 1), ('BOLT', 'north', 1), "
        "('MÜLLER', 'South', 1), ('zed', 'South', 1)",
        "INSERT INTO sale VALUES (1, 'ACME', 1), (2, 'acme', 20), (3, 'BOLT ', 300), "
        "(4, 'MULLER', 4000), (5, NULL, 50000)",
    )
    return mariadb


CUSTOMER = {"table": "customer", "cursor": "changed"}
SALE = {
    "table": "sale",
    "relationships": {"Customer": {"match": "customer"}},
    "steps": {"lookups": {"region": "Customer.region"}},
}


def found(bench, pipeline="Sale"):
    return bench.rows(pipeline, "id, region")


@pytest.mark.quick
@kinds()
def test_lookups_find_what_a_join_finds_there(bench, source):
    source.fill("sale", SPELLINGS)
    source.execute(
        "CREATE TABLE customer (id int, code TEXT PRIMARY KEY)",
        "INSERT INTO customer SELECT id, code FROM sale WHERE id IN "
        "(SELECT min(id) FROM sale GROUP BY code) AND id <> 3",
    )
    join = "SELECT s.id, c.id AS region FROM {} s LEFT JOIN {} c ON s.code = c.code ORDER BY 1"
    lookup = {
        "relationships": {"Customer": {"match": "code"}},
        "steps": {"lookups": {"region": "Customer.id"}},
    }
    bench.model(
        sources={"s": source.options()},
        pipelines={
            "Customer": {"source": "s", "table": "customer"},
            "Sale": {"source": "s", "table": "sale", **lookup},
            "Query": {"source": "s", "sql": "SELECT id, code FROM sale", **lookup},
            "Joined": {"sql": join.format("$Sale", "$Customer")},
        },
    )
    bench.run()
    expected = source.execute(join.format("sale", "customer"))
    assert [found(bench, name) for name in ("Sale", "Query", "Joined")] == [expected] * 3


@kinds()
def test_filters_pass_what_they_pass_there_wherever_they_are_applied(bench, source, kind):
    source.fill("t", SPELLINGS)
    conditions = [
        "code = 'acme'", "code <> 'MULLER'", "code IN ('müller', 'bolt', 'strasse', 'šik')",
        "code NOT IN ('BOLT', 'ilik', '')", "nullif(code, 'Acme') IS NULL",
        "CASE code WHEN 'BOLT' THEN 1 ELSE 0 END = 1",
    ]  # fmt: skip
    if kind in ("general_ci", "swedish_ci", "uca1400_nopad", "icu_accents", "nocase", "citext"):
        conditions += ["code >= 'b'", "code BETWEEN 'aac' AND 'mo'"]
    if kind in ("general_ci", "citext"):
        conditions.append("code LIKE 'ac%E'")
    pipelines = {}
    for n, condition in enumerate(conditions):
        pipelines[f"Sent {n}"] = {"table": "t", "columns": "id", "where": condition}
        pipelines[f"Kept {n}"] = {"table": "t", "steps": {"filter": condition}}
    source.load(bench, **pipelines)
    for n, condition in enumerate(conditions):
        expected = source.execute(f"SELECT id FROM t WHERE {condition} ORDER BY 1")
        assert bench.rows(f"Sent {n}") == bench.rows(f"Kept {n}", "id") == expected, condition


@kinds("general_ci", "unicode_ci", "uca1400_nopad", "icu_accents", "icu_case")
def test_random_texts_are_equal_where_they_are_there(source):
    chance = random.Random(9)
    letters = [
        "aAáÄａ",
        "sSßšſ",
        "σςΣάΑ",
        "иЙйЕё",
        "iIİıî",
        "かカが",
        " \u00a0-",
        "æÆøO",
        "日本",
        "اأ",
    ]
    texts = [
        "".join(chance.choices(chance.choice(letters), k=chance.randint(1, 2))) for _ in range(400)
    ]
    source.fill("t", texts)
    rows = pa.Table.from_batches(source.read("t"))
    code = Column("code", DataType("text"), collation=Collation.of(rows.schema.field("code")))
    first_equal = "SELECT a.id, min(b.id) FROM {0} a JOIN {0} b ON a.code = b.code GROUP BY a.id"
    with duckdb.connect() as engine:
        engine.register("t", rows)
        folded = f"(SELECT id, {code.folded().sql('duckdb')} AS code FROM t)"
        ours = dict(engine.execute(first_equal.format(folded)).fetchall())
    assert ours == dict(source.execute(first_equal.format("t")))
    assert len(set(ours.values())) < len(set(texts))


@kinds("general_ci", "citext", "icu_case", "nocase")
@pytest.mark.parametrize("options", [{}, {"sync_deletes": True}, {"key": "code"}])
def test_a_respelt_key_is_the_same_row(bench, source, options):
    source.execute(
        "CREATE TABLE t (code TEXT PRIMARY KEY, changed int)",
        "INSERT INTO t VALUES ('abe', 1), ('zed', 2)",
    )
    pipeline = {"table": "t", "cursor": "changed", "steps": {"rename": {"code": "id"}}, **options}
    source.load(bench, T=pipeline)
    source.execute("UPDATE t SET code = 'ZED', changed = 3 WHERE code = 'zed'")
    bench.run()
    assert bench.rows() == [("ZED", 3), ("abe", 1)]
    source.execute("UPDATE t SET code = 'Abe', changed = 4 WHERE code = 'abe'")
    bench.run(full=True)
    assert bench.rows() == [("Abe", 4), ("ZED", 3)]


@kinds("swedish_ci", "rtrim")
def test_keys_that_differ_there_stay_apart(bench, source):
    source.execute(
        "CREATE TABLE t (code TEXT PRIMARY KEY, changed int)", "INSERT INTO t VALUES ('MOLLER', 1)"
    )
    source.load(bench, T={"table": "t", "cursor": "changed"})
    source.execute("INSERT INTO t VALUES ('MÖLLER', 2)")
    bench.run()
    assert bench.rows() == [("MOLLER", 1), ("MÖLLER", 2)]


@kinds("nocase")
def test_two_rows_with_one_key_stop_the_run_whenever_they_came(bench, source):
    source.fill("t", ["001aB", "other"])
    source.load(bench, T={"table": "t", "key": "code", "cursor": "id"})
    source.execute("INSERT INTO t VALUES (7, '001Ab')")
    for options in ({}, {"full": True}):
        message = bench.fail("data", **options)
        assert all(part in message for part in ("takes for equal", "'001aB'", "'001Ab'"))
    query = "SELECT id, code COLLATE BINARY AS code FROM t"
    source.load(bench, T={"sql": query, "key": "code", "cursor": "id"})
    assert bench.rows(columns="id") == [(0,), (1,), (7,)]


@kinds("nocase")
def test_a_group_is_replaced_in_any_spelling(bench, source):
    source.fill("t", ["a", "A", "b"])
    source.load(bench, T={"table": "t", "replace_by": "code", "cursor": "id"})
    source.execute("DELETE FROM t WHERE code = 'a'", "INSERT INTO t VALUES (3, 'a')")
    bench.run()
    assert bench.rows() == [(2, "b"), (3, "a")]


@kinds("nocase")
def test_rows_that_were_loaded_without_the_collation_are_put_right(bench, source, monkeypatch):
    source.execute(
        "CREATE TABLE t (code TEXT PRIMARY KEY, state TEXT, changed int)",
        "INSERT INTO t VALUES ('abe', 'OPEN', 1), ('zed', 'open', 2)",
    )
    with monkeypatch.context() as patch:
        patch.setattr("starloom_sql.systems.sqlite.Sqlite._collation", lambda *_: None)
        source.load(bench, T={"table": "t", "cursor": "changed", "where": "state = 'open'"})
        source.execute("UPDATE t SET code = 'ZED', changed = 3 WHERE code = 'zed'")
        bench.run()
    assert bench.rows(columns="code") == [("ZED",), ("zed",)]
    bench.run()
    assert bench.rows(columns="code") == [("ZED",), ("abe",)]
    assert bench.run().pipelines["T"].rows_read < 2


@pytest.mark.quick
@kinds("nocase")
def test_a_text_cursor_goes_by_code_point(bench, source):
    source.fill("t", ["B"])
    source.load(bench, T={"table": "t", "key": "id", "cursor": "code"})
    source.execute("INSERT INTO t VALUES (1, 'a')")
    bench.run()
    assert bench.rows() == [(0, "B"), (1, "a")]


@kinds("nocase")
def test_conditions_in_every_form(bench, source):
    source.fill("t", ["Open", "OPEN", "reopened", "shut"])
    forms = [
        ({"column": "made", "value": "open"}, [0, 1]),
        ({"column": "made", "operator": "is_any_of", "value": "SHUT, open", "not": True}, [2]),
        ({"column": "made", "operator": "contains", "value": "OPEN"}, [0, 1, 2]),
        ({"column": "made", "operator": "starts_with", "value": "op"}, [0, 1]),
        ({"column": "made", "operator": "ends_with", "value": "UT"}, [3]),
        ("made IN (SELECT code FROM @IN WHERE id = 1)", [0, 1]),
        ("length(made) = 4 AND encode(made) = encode(upper(made))", [1]),
    ]
    made = {"calculations": {"made": "coalesce(trim(code), 'none')"}}
    source.load(
        bench,
        **{
            f"T{n}": {"table": "t", "steps": [made, {"filter": f}]}
            for n, (f, _) in enumerate(forms)
        },
    )
    for n, (form, expected) in enumerate(forms):
        assert [row[0] for row in bench.rows(f"T{n}")] == expected, form


@kinds("nocase")
def test_joins_on_shared_names(bench, source):
    source.fill("one", ["a", "B", "c"])
    source.execute(
        "CREATE TABLE two (code TEXT, size int)",
        "INSERT INTO two VALUES ('A', 7), ('b', 8), ('d', 9)",
    )
    queries = [
        "SELECT * FROM $one JOIN $two USING (code)",
        "SELECT * FROM $one NATURAL LEFT JOIN $two",
        "SELECT * FROM $one a FULL JOIN $two b USING (code)",
        "SELECT code, b.code AS other FROM $one a RIGHT JOIN $two b USING (code) ORDER BY code",
        "SELECT code, sum(c.size) AS n FROM $one JOIN $two b USING (code) JOIN $two c USING (code) "
        "WHERE code <> 'A' GROUP BY code",
    ]
    pipelines = {name: {"source": "s", "table": name} for name in ("one", "two")}
    pipelines |= {f"T{n}": {"sql": query} for n, query in enumerate(queries)}
    pipelines["Lone"] = {"sql": "SELECT * FROM $one ANTI JOIN $two USING (code)"}
    later = "(SELECT code, size AS id FROM $two) b"
    pipelines["AsOf"] = {"sql": f"SELECT b.id FROM {later} ASOF JOIN $one a USING (code, id)"}
    bench.model(sources={"s": source.options()}, pipelines=pipelines)
    bench.run()
    assert (bench.rows("Lone"), bench.rows("AsOf")) == ([(2, "c")], [(7,), (8,)])
    for n, query in enumerate(queries):
        assert set(bench.rows(f"T{n}")) == set(source.execute(query.replace("$", ""))), query
    assert list(bench.types("T2")) == ["id", "code", "size"]


@pytest.mark.server
def test_the_database_sends_only_equal_text(mariadb):
    mariadb.execute(
        "CREATE TABLE t (id int, city varchar(9), state enum('open', 'shut'), place point)",
        "INSERT INTO t VALUES (1, 'ZURICH', 'open', NULL), (2, 'Bern', 'shut', NULL)",
    )
    for test in (Test("city", "=", ("Zürich",)), Test("state", "in", ("OPEN ", "𝄞"))):
        assert mariadb.read("t", filter=test)[0]["id"].to_pylist() == [1]


@kinds("nocase")
def test_tables_that_compare_a_key_in_two_ways(bench, source):
    source.fill("one", ["a"])
    source.execute("CREATE TABLE two (id int, code text)", "INSERT INTO two VALUES (2, 'A')")
    bench.table(source.options(), ["one", "two"], key="code", cursor="id")
    assert "one and two compare the text of 'code' in different ways" in bench.fail("source")
    bench.table(source.options(), ["one", "two"], key="id", cursor="id")
    bench.run()


@pytest.mark.server
def test_a_patch_follows_a_change_to_rows_in_another_spelling(bench, shop):
    shop.load(bench, Customer=CUSTOMER, Sale=SALE)
    assert found(bench) == [(1, "North"), (2, "North"), (3, "north"), (4, "South"), (5, None)]
    shop.execute("UPDATE customer SET region = 'West', changed = 2 WHERE code <> 'BOLT'")
    assert bench.run().pipelines["Sale"].cost == "update"
    assert found(bench) == [(1, "West"), (2, "West"), (3, "north"), (4, "West"), (5, None)]


@pytest.mark.server
def test_reports_lose_no_row(bench, shop):
    sale = {
        "table": "sale",
        "relationships": {"Customer": {"match": "customer", "report": True}},
        "measures": {
            "Total": "sum(amount)",
            "Northern": {"expression": "sum(amount)", "where": "Customer.region = 'NORTH'"},
        },
    }
    shop.load(bench, Customer=CUSTOMER, Sale=sale)
    total = ["--format=csv", "--measure=Total"]
    report = bench.cli("report", *total, "--measure=Northern", "--by=Customer.code")
    assert {"ACME,21,21", "BOLT,300,300", "MÜLLER,4000,"} <= set(report.stdout.split()), report
    report = bench.cli("report", *total, "--where=Customer.code = 'muller'")
    assert report.stdout.split() == ["Total", "4000"]


@pytest.mark.server
def test_a_postgres_warehouse_gives_the_same(bench, shop, postgres):
    bench.warehouse = {"type": "postgres", "url": postgres.url}
    sale = SALE | {"relationships": {"Customer": {"match": "customer", "report": True}}}
    shop.load(bench, Customer=CUSTOMER | {"where": "region < 'T'"}, Sale=sale, Loose=SALE)
    shop.execute("UPDATE customer SET code = 'ZED', changed = 2 WHERE code = 'zed'")
    bench.run()
    assert found(bench) == [(1, "North"), (2, "North"), (3, "north"), (4, "South"), (5, None)]
    assert bench.rows("Customer", "code") == [("ACME",), ("BOLT",), ("MÜLLER",), ("ZED",)]


@pytest.mark.server
def test_a_summary_has_one_row_for_all_spellings(bench, shop):
    totals = {"type": "aggregate", "group_by": "customer", "aggregates": {"amount": "sum"}}
    customer = CUSTOMER | {
        "relationships": {"Totals": {"match": "code"}},
        "steps": {"lookups": {"sold": "Totals.amount"}},
    }
    shop.load(bench, Totals={"table": "sale", "steps": totals}, Customer=customer)
    assert bench.rows("Totals") == [("ACME", 21), ("BOLT ", 300), ("MULLER", 4000), (None, 50000)]
    assert bench.rows("Customer", "sold") == [(21,), (300,), (4000,), (None,)]


@kinds("nocase")
def test_groups_in_expressions_and_pivots(bench, source):
    source.fill("t", ["a", "A", "b"])
    label = {
        "type": "aggregate",
        "group_by": "code",
        "aggregates": {"label": "code || count(code)"},
    }
    cells = {"type": "pivot", "group_by": "code", "pivot_column": "id", "values": [0, 1, 2]}
    cells["aggregate"] = "count(*)"
    source.load(bench, T={"table": "t", "steps": label}, P={"table": "t", "steps": cells})
    assert bench.rows() == [("A", "A2"), ("b", "b1")]
    assert bench.rows("P") == [("A", 1, 1, 0), ("b", 0, 0, 1)]


@pytest.mark.server
def test_a_lookup_into_the_history_of_a_respelt_key(bench, shop):
    shop.execute("INSERT INTO sale VALUES (6, 'Zed', 1)")
    shop.load(bench, Customer=CUSTOMER | {"steps": {"type": "history"}}, Sale=SALE)
    shop.execute(
        "UPDATE customer SET code = 'ZED', region = 'West', changed = 2 WHERE code = 'zed'"
    )
    bench.run()
    assert found(bench)[-1] == (6, "West")


@pytest.mark.server
def test_a_match_that_cannot_be_judged_stops_the_run(bench, shop):
    shop.execute(
        "INSERT INTO customer VALUES ('x😀', 'East', 1)", "INSERT INTO sale VALUES (6, 'X😀', 1)"
    )
    shop.load(bench, Customer=CUSTOMER, Sale=SALE)
    assert found(bench)[-1] == (6, "East")
    shop.execute("INSERT INTO sale VALUES (7, 'x😎', 1)")  # The foreign key accepts it.
    message = bench.fail("data")
    assert "own = 'x😎', related = 'x😀'" in message
    assert "`unmatched: keep`" in message
    kept = {"Customer": {"match": "customer", "unmatched": "keep"}}
    shop.load(bench, Customer=CUSTOMER, Sale=SALE | {"relationships": kept})
    assert found(bench)[-1] == (7, None)


@pytest.mark.server
def test_a_file_with_two_spellings_of_what_is_looked_up(bench, shop):
    bench.write("c.csv", "code,region\nACME,North\nacme,South\n")
    bench.model(
        sources={"s": shop.options(), "f": {"type": "csv"}},
        pipelines={
            "Customer": {"source": "f", "table": "c.csv", "key": "code"},
            "Sale": {"source": "s", **SALE},
        },
    )
    assert "finds several rows of 'Customer'" in bench.fail("data")


@pytest.mark.server
def test_an_unknown_system_is_asked_about_case_and_padding(bench, any_odbc):
    any_odbc.execute(
        ICU.format("und-u-ks-level2"),
        "CREATE TABLE t (id int, a text COLLATE loose, b char(5), c text, d xml)",
        "INSERT INTO t VALUES (1, 'Up', 'pad', 'Up', '<a/>')",
    )
    any_odbc.load(bench, T={"table": "t", "where": "a = 'UP' AND b = 'pad' AND c <> 'UP'"})
    assert bench.rows(columns="id") == [(1,)]


@pytest.mark.server
@pytest.mark.parametrize("system", ["postgres", "mariadb"])
def test_a_guid_equals_text_in_either_case(bench, request, system):
    source = request.getfixturevalue(system)
    one, other = (f"{letter * 8}-0000-4000-8000-00000000000f" for letter in "ab")
    source.execute(
        "CREATE TABLE t (code uuid PRIMARY KEY, id int)",
        f"INSERT INTO t VALUES ('{one}', 1), ('{other}', 2)",
    )
    bench.write("c.csv", f"id,code\n7,{other.upper()}\n")
    conditions = [f"code {how} ('{one.upper()}')" for how in ("=", "<>", "IN", "NOT IN")]
    pipelines = {
        f"T{n}": {"source": "s", "table": "t", "where": c} for n, c in enumerate(conditions)
    }
    pipelines["T"] = {"source": "s", "table": "t"}
    pipelines["Sale"] = {"source": "f", "table": "c.csv", "steps": {"lookups": {"region": "T.id"}}}
    pipelines["Sale"]["relationships"] = {"T": {"match": "code"}}
    bench.model(sources={"s": source.options(), "f": {"type": "csv"}}, pipelines=pipelines)
    bench.run()
    for n, condition in enumerate(conditions):
        assert bench.rows(f"T{n}", "id") == source.execute(f"SELECT id FROM t WHERE {condition}")
    assert found(bench) == [(7, 2)]


@pytest.mark.server
def test_guid_keys_need_no_reload_and_no_further_key(bench, postgres, monkeypatch):
    postgres.execute(
        "CREATE TABLE t (code uuid PRIMARY KEY, id int)",
        "INSERT INTO t SELECT gen_random_uuid(), generate_series(1, 3)",
    )
    sale = {"table": "t", "relationships": {"T": {"match": "code", "report": True}}}
    with monkeypatch.context() as patch:
        patch.setattr("starloom_sql.systems.postgres.GUID", None)
        postgres.load(bench, T={"table": "t", "cursor": "id"}, Sale=sale)
    assert bench.run().pipelines["T"].rows_read < 3
    assert not bench.query("FROM information_schema.columns WHERE column_name = 'T Key'")


def test_a_text_column_of_an_sqlite_query_has_no_strays(bench, sqlite):
    sqlite.execute(
        "CREATE TABLE t (code text, day text, size int)",
        "INSERT INTO t VALUES ('9', '2024-01-31', 9), ('100', NULL, 100), ('n/a', NULL, 'n/a')",
    )

    def greatest(column):
        query = "SELECT * FROM t WHERE code <> #Gone# -- All."
        pipelines = {"Q": {"source": "s", "sql": query}}
        pipelines["T"] = {"sql": f"SELECT max({column}) AS most FROM $Q"}
        bench.model(sources={"s": sqlite.options(parameters={"Gone": "x"})}, pipelines=pipelines)

    greatest("code")
    bench.run()
    assert bench.rows() == sqlite.execute("SELECT max(code) FROM t")
    assert bench.types("Q")["day"] == "DATE"
    greatest("size")
    assert "holds numbers" in bench.fail("model")
