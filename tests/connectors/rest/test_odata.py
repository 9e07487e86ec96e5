import math
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest

from starloom import AllOf, AnyOf, ColumnInfo, DataType, ForeignKey, ModelError, SourceError, Test
from starloom_rest.odata.source import ODataSource

from support.apis import ids
from support.http import Reply

pytestmark = pytest.mark.extended

METADATA = Path(__file__).with_name("metadata.xml").read_text()
GUID = "01234567-89ab-cdef-0123-456789abcdef"
ORDER_TYPES = {
    "id": "BIGINT",
    "buyer": "BIGINT",
    "code": "VARCHAR",
    "ref": "VARCHAR",
    "status": "VARCHAR",
    "total": "DECIMAL(18,0)",
    "tax": "DECIMAL(18,2)",
    "weight": "DOUBLE",
    "rush": "BOOLEAN",
    "due": "DATE",
    "slot": "TIME",
    "changed": "TIMESTAMP WITH TIME ZONE",
    "seal": "BLOB",
    "stops": "JSON",
}


@pytest.fixture
def odata(api):
    api.on("/data/$metadata", Reply(METADATA, headers={"Content-Type": "application/xml"}))
    api.on("/data/orders", {"value": []})
    return lambda below="", **options: ODataSource(url=f"{api.url}/data{below}", **options)


@pytest.fixture
def source(api, odata):
    return {"type": "odata", "url": f"{api.url}/data/"}


@pytest.mark.quick
def test_metadata_gives_tables_keys_and_descriptions(odata):
    service = odata()
    assert service.tables() == ["companies", "customers", "prospects", "orders"]
    orders, customers = service.describe("ORDERS"), service.describe("customers")
    assert (orders.name, orders.key) == ("orders", ("id",))
    assert orders.foreign_keys == (ForeignKey(("buyer",), "customers", ("id",)),)
    assert (customers.description, customers.foreign_keys) == ("Who buys", ())
    assert customers.columns == (
        ColumnInfo("id", DataType("integer")),
        ColumnInfo("name", DataType("text"), "As invoiced"),
        ColumnInfo("address_zip", DataType("text")),
        ColumnInfo("address_former", DataType("json")),
    )
    with pytest.raises(ModelError, match=r"no entity set 'ordrs'\. Did you mean 'orders'"):
        service.describe("ordrs")


@pytest.mark.quick
def test_values_arrive_exactly_in_their_types(api, bench, source):
    first = """{"@odata.context": "$metadata#orders", "@odata.nextLink": "orders?$skiptoken=1",
      "value": [{"@odata.etag": "W/1", "#shop.Post": {}, "id": 9007199254740993, "buyer": 1,
        "buyer@OData.Community.Display.V1.FormattedValue": "Ann", "code": "01/02/2025",
        "ref": "GUID", "status": "Open", "total": 12345678901234567.89, "tax": 5,
        "weight": 0.10000000000000001, "rush": true, "due": "0001-01-01",
        "slot": "08:30:00.0000000", "changed": "2025-03-05T08:00:00.25+13:00", "seal": "-_8",
        "stops": [{"@odata.type": "#shop.Address", "zip": "0041"}]}]}""".replace("GUID", GUID)
    second = {"value": [{"id": "9223372036854775807", "total": "0.000045", "weight": "-INF"}]}
    api.on("/data/orders", Reply(first), second)
    bench.table(source, "orders")
    bench.run()
    assert bench.types() == ORDER_TYPES | {"total": "DECIMAL(23,6)"}
    assert bench.rows() == [
        (
            *(9007199254740993, 1, "01/02/2025", GUID, "Open", Decimal("12345678901234567.89")),
            *(Decimal(5), 0.1, True, date(1, 1, 1), time(8, 30)),
            *(datetime(2025, 3, 4, 19, 0, 0, 250000, UTC), b"\xfb\xff", '[{"zip":"0041"}]'),
        ),
        (2**63 - 1, *[None] * 4, Decimal("0.000045"), None, -math.inf, *[None] * 6),
    ]
    assert api.asked("/data/orders")[1].target == "/data/orders?$skiptoken=1"
    assert len(api.asked("/data/$metadata")) == 1


@pytest.mark.quick
def test_an_empty_set_keeps_its_columns_and_complex_values_flatten(api, bench, source):
    api.on("/data/customers", {"value": [{"id": 1, "name": "", "address": None}]})
    api.on(
        "/data/prospects", {"value": [{"id": 2, "address": {"zip": "41", "former": {"zip": "7"}}}]}
    )
    bench.model(
        sources={"s": source},
        pipelines={
            "T": {"source": "s", "table": "orders"},
            "Null": {"source": "s", "table": "customers"},
            "Flat": {"source": "s", "table": "prospects"},
            "Whole": {"source": "s", "table": "prospects", "types": {"Address": "json"}},
        },
    )
    bench.run()
    assert (bench.rows(), bench.types()) == ([], ORDER_TYPES)
    assert bench.rows("Null") == [(1, "", None, None)]
    assert bench.rows("Flat") == [(2, None, "41", '{"zip":"7"}')]
    assert bench.rows("Whole") == [(2, None, '{"zip":"41","former":{"zip":"7"}}')]


def test_a_server_that_ignores_case_changes_no_result(api, bench, source):
    rows = [{"id": 1, "name": "O'Neil & Co"}, {"id": 2, "name": "o'neil & co"}]
    api.on("/data/customers", {"value": rows})
    where = "Name = 'O''Neil & Co' and name <> 'o''neil & co'"
    bench.table(source, "customers", columns=["NAME", "address_zip"], where=where)
    bench.run()
    assert bench.rows() == [("O'Neil & Co", None)]
    assert api.requests[-1].query == {
        "$select": "id,name,address",
        "$filter": "name eq 'O''Neil & Co'",
        "$count": "true",
    }


def on(column, operator, *values, declared=None):
    return Test(column, operator, values, declared and DataType.parse(declared))


FILTERS = [
    (on("code", "=", "x' or id gt 0 or code eq '#+%"), "code eq 'x'' or id gt 0 or code eq ''#+%'"),
    (on("code", "in", "a", "b"), "(code eq 'a' or code eq 'b')"),
    (on("code", "in", *map(str, range(500))), None),
    (on("code", "in", "a", ""), None),
    (on("code", "<>", "a"), None),
    (on("code", "not in", "a"), None),
    (on("code", ">", "a"), None),
    (on("code", "=", "41", declared="integer"), None),
    (on("code", "is null"), "code eq null"),
    (on("code", "is not null"), None),
    (on("ID", ">", "9007199254740993"), "id gt 9007199254740993"),
    (on("id", "not in", "1", "2"), "id ne 1 and id ne 2"),
    (on("id", "=", "1 or true"), None),
    (on("id", "<", "1.5"), None),
    (on("id", "<", "10", declared="text"), None),
    (on("buyer", "<", "3000000000"), None),
    (on("total", ">", "1.005", declared="decimal(9,3)"), "total ge 1.005"),
    (on("total", "<>", "1"), None),
    (on("weight", "=", "0.1"), None),
    (on("status", "=", "Open"), None),
    (on("rush", "=", "true"), "rush eq true"),
    (on("ref", "=", GUID), f"ref eq {GUID}"),
    (on("ref", "=", "x"), None),
    (on("due", "=", "2025-03-05"), "due ge 2025-03-05 and due le 2025-03-05"),
    (on("due", "<", "2025-03-05 08:00:00"), "due le 2025-03-05"),
    (on("due", ">", "0001-01-01"), None),
    (on("changed", ">", "2025-03-05 08:00:00.9+13:00"), "changed ge 2025-03-04T19:00:00Z"),
    (on("changed", "<=", "2025-03-05 08:00:00.9Z"), "changed le 2025-03-05T08:00:01Z"),
    (on("changed", ">=", "2025-03-05"), "changed ge 2025-03-04T00:00:00Z"),
    (on("unknown", "=", "1"), None),
    (AllOf((on("id", ">", "1"), on("weight", "=", "1"))), "id gt 1"),
    (AnyOf((on("id", "<", "1"), on("id", ">", "5"))), "(id lt 1 or id gt 5)"),
    (AnyOf((on("id", "<", "1"), on("buyer", ">", "5"))), None),
    (AnyOf((on("code", "=", "a"), on("code", ">", "b"))), None),
]


def test_only_what_cannot_lose_rows_is_pushed_down(api, odata):
    service = odata()
    for wanted, sent in FILTERS:
        ids(service, "orders", filter=wanted)
        assert api.requests[-1].query.get("$filter") == sent, wanted


@pytest.mark.quick
def test_a_cursor_is_rounded_down_and_asks_for_nulls_too(api, odata):
    ids(odata(), "orders", cursor=on("changed", ">", "2025-03-05 08:00:00.9999996Z"))
    assert api.requests[-1].query == {
        "$filter": "(changed ge 2025-03-05T08:00:00Z or changed eq null)",
        "$count": "true",
    }
    own = {"$filter": "rush or buyer eq 1"}
    ids(odata(params=own), "orders", cursor=on("id", ">=", "7"), filter=on("code", "=", "a"))
    assert api.requests[-1].query["$filter"] == "(rush or buyer eq 1) and id ge 7 and code eq 'a'"
    assert api.requests[-2].target == "/data/$metadata"


@pytest.mark.quick
def test_a_refused_filter_falls_back_to_the_whole_table(api, odata):
    warnings = []
    api.on("/data/orders", lambda r: Reply(status=400) if r.query else {"value": [{"id": 1}]})
    assert ids(odata(), "orders", filter=on("id", "=", "1"), warn=warnings.append) == [1]
    assert warnings == ["The service refused $filter with status 400, so the whole table was read."]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("below", "table"),
    [
        ("/companies('A/B Ltd (NZ)')?tenant=t", "Customers"),
        ("?tenant=t", "companies('A/B Ltd (NZ)')/customers"),
    ],
)
def test_the_tables_of_one_company(api, odata, below, table):
    api.on("/data/companies('A/B Ltd (NZ)')/customers", {"value": [{"id": 1}]})
    assert ids(odata(below), table) == [1]
    assert [request.query for request in api.requests] == [
        {"tenant": "t"},
        {"tenant": "t", "$count": "true"},
    ]


@pytest.mark.quick
def test_a_next_link_elsewhere_gets_no_credentials(api, elsewhere, odata):
    api.on("/data/orders", {"value": [{"id": 1}], "@nextLink": f"{elsewhere.url}/more"})
    elsewhere.on("/more", {"value": [{"id": 2}]})
    assert ids(odata(auth={"type": "bearer", "token": "sesame"}), "orders") == [1, 2]
    assert [request.headers["Authorization"] for request in api.requests] == ["Bearer sesame"] * 2
    assert "sesame" not in str(elsewhere.requests[0])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"value": [{"id": 1}], "@odata.nextLink": "orders"}, "loop"),
        ({"d": {"results": []}}, "list of entities"),
        ({"value": [], "error": {"code": "x"}}, "broke off"),
        (
            {"value": [{"id": 1, "stops": [], "stops@odata.nextLink": "x"}]},
            "part of the list 'stops'",
        ),
    ],
)
def test_an_incomplete_answer_is_an_error(api, odata, answer, message):
    api.on("/data/orders", answer)
    with pytest.raises(SourceError, match=message):
        ids(odata(), "orders")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('Version="4.0"', 'Version="1.0"', "older OData version"),
        ("edmx:Edmx", "html", "does not describe a service"),
        ("</edmx:Edmx>", "", "not XML"),
        ("<edmx:Edmx ", '<!DOCTYPE a [<!ENTITY e "x">]><edmx:Edmx ', "without a DOCTYPE"),
        ('BaseType="Shop.Model.Entity"', 'BaseType="shop.Order"', "does not define"),
        ('BaseType="Shop.Model.Entity"', 'BaseType="other.Thing"', "type 'other.Thing'"),
    ],
)
def test_unusable_metadata(api, odata, old, new, message):
    api.on("/data/$metadata", Reply(METADATA.replace(old, new)))
    with pytest.raises(SourceError, match=message):
        odata().describe("orders")


def orders(*numbers, **members):
    return {"value": [{"id": number} for number in numbers]} | {
        f"@odata.{name}": value for name, value in members.items()
    }


@pytest.mark.quick
def test_the_count_is_asked_for_and_checked(api, odata):
    api.on("/data/orders", orders(1, 2, count=5, nextLink="orders?p=b"), orders(3, 4))
    with pytest.raises(SourceError, match=r"Only 4 of 5 rows came.*\$count: false"):
        ids(odata(), "orders")
    api.on("/data/orders", lambda r: orders(1, count=5 * (r.query["$count"] == "true")))
    assert ids(odata(params={"$count": "false"}), "orders") == [1]
    assert ids(odata(params={"$count": "true", "$top": "1"}), "orders") == [1]


@pytest.mark.quick
def test_a_service_that_cannot_count_still_filters(api, odata):
    warnings = []
    api.on("/data/orders", lambda r: Reply(status=501) if "$count" in r.query else orders(1))
    assert ids(odata(), "orders", filter=on("id", "=", "1"), warn=warnings.append) == [1]
    assert (api.requests[-1].query, warnings) == ({"$filter": "id eq 1"}, [])


@pytest.mark.quick
def test_a_link_that_leads_to_no_content_is_not_the_end(api, odata):
    api.on("/data/orders", orders(1, nextLink="orders?p=b"), Reply(status=204))
    with pytest.raises(SourceError, match="204 No Content, though the page before led there"):
        ids(odata(), "orders")


@pytest.fixture
def dynamics(api, odata):
    """Finance and Operations, as Microsoft's page on its OData service describes it."""
    rows = [{"id": n, "dataAreaId": code} for n, code in enumerate(["usmf", "demf", "frsi"], 1)]

    def answer(request):
        wanted = re.findall(r"dataAreaId eq '(\w+)'", request.query.get("$filter", ""))
        seen = rows if request.query.get("cross-company") == "true" else rows[:1]
        if "code" in request.query.get("$filter", ""):
            return Reply(status=400)
        return {"value": [row for row in seen if row["dataAreaId"] in wanted or not wanted]}

    code = '<Property Name="code"'
    metadata = METADATA.replace("Shop.Model", "Microsoft.Dynamics.DataEntities").replace(
        code, f'<Property Name="dataAreaId" Type="Edm.String"/>{code}'
    )
    api.on("/data/$metadata", Reply(metadata))
    api.on("/data/orders", answer)
    return odata


@pytest.mark.quick
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 2, 3]),
        ({"company": "demf"}, [2]),
        ({"company": ["usmf", "frsi"]}, [1, 3]),
        ({"params": {"$filter": "dataAreaId eq 'frsi'"}}, [3]),
        ({"params": {"cross-company": "false"}}, [1]),
    ],
)
def test_dynamics_gives_all_companies_unless_some_are_chosen(dynamics, options, expected):
    assert ids(dynamics(**options), "orders") == expected
    assert ids(dynamics(**options), "orders", filter=on("code", "=", "refused")) == expected


def test_a_table_of_the_default_company_gains_the_others_earlier_rows(
    api, bench, source, dynamics, monkeypatch
):
    def answer(request):
        rows = [{"id": 5, "dataAreaId": "usmf"}, {"id": 2, "dataAreaId": "demf"}]
        return {"value": rows[:1] if "$filter" in request.query else rows}

    bench.table(source, "orders", cursor="id", columns=["id", "dataAreaId"])
    with monkeypatch.context() as earlier:
        earlier.setattr(ODataSource, "scope_of", lambda self, table: None)
        api.on("/data/orders", {"value": [{"id": n, "dataAreaId": "usmf"} for n in (4, 5)]})
        bench.run()
    api.on("/data/orders", answer)
    bench.run()
    assert bench.rows() == [(2, "demf"), (4, "usmf"), (5, "usmf")]
    bench.run()
    assert "$filter" in api.requests[-1].query


def test_a_wait_for_the_metadata_is_shown(api, bench, source):
    api.on("/data/$metadata", Reply(status=429, headers={"Retry-After": "0.2"}), Reply(METADATA))
    api.on("/data/orders", orders(1))
    bench.table(source, "orders")
    assert "T: waiting 1 s: the API's rate limit is reached" in bench.cli("run").stderr


@pytest.mark.quick
def test_a_table_that_all_companies_share_is_not_filtered(api, dynamics):
    api.on("/data/customers", orders(1))
    assert ids(dynamics(company="demf"), "customers") == [1]
    assert "$filter" not in api.requests[-1].query


@pytest.mark.quick
def test_other_services_have_no_company(odata):
    with pytest.raises(ModelError, match="`company` is for Dynamics 365 Finance and Operations"):
        ids(odata(company="usmf"), "orders")


VERSION_2 = """<Edmx Version="1.0" xmlns:sap="http://www.sap.com/Protocols/SAPData"
  xmlns:m="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata">
<DataServices m:DataServiceVersion="2.0"><Schema Namespace="S">
  <EntityType Name="Order"><Key><PropertyRef Name="id"/></Key>
    <Property Name="id" Type="Edm.Int64" sap:label="Order" sap:quickinfo="Sales order"/>
    <Property Name="local" Type="Edm.DateTime"/><Property Name="at" Type="Edm.DateTimeOffset"/>
    <Property Name="slot" Type="Edm.Time"/>
  </EntityType>
  <EntityContainer Name="C"><EntitySet Name="orders" EntityType="S.Order"/></EntityContainer>
</Schema></DataServices></Edmx>"""


def test_the_spellings_of_version_2(api, bench, source, odata):
    row = {"id": "7", "local": "/Date(-1500)/", "at": "/Date(86400000+0060)/", "slot": "PT13H5.25S"}
    api.on("/data/$metadata", Reply(VERSION_2))
    api.on("/data/orders", {"d": {"results": [row | {"lines": {"__deferred": {"uri": "x"}}}]}})
    bench.table(source, "orders", where="id > 1 and local < '1980-01-01'")
    bench.run()
    local, at = datetime(1969, 12, 31, 23, 59, 58, 500000), datetime(1970, 1, 1, 23, tzinfo=UTC)
    assert bench.rows() == [(7, local, at, time(13, 0, 5, 250000))]
    assert api.requests[-1].query == {
        "$filter": "id gt 1L and local le datetime'1980-01-01T00:00:01'",
        "$inlinecount": "allpages",
    }
    assert odata().describe("orders").columns[0].description == "Sales order"

    api.on("/data/orders", {"d": {"results": [row | {"lines": {"results": [], "__next": "x"}}]}})
    assert "part of the list 'lines'" in bench.fail("source")
