"""No server runs here: these test the SQL, and what becomes of the values that it should give."""

from datetime import UTC, datetime, time
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from starloom import AllOf, AnyOf, DataType, ReadRequest, Source, SourceError, Test, hookimpl
from starloom_sql.collations import samples
from starloom_sql.columns import Column, Rows
from starloom_sql.pushdown import select
from starloom_sql.source import SqlSource
from starloom_sql.systems.base import TableName
from starloom_sql.systems.sqlserver import SqlServer
from starloom_sql.verbatim import Verbatim

pytestmark = pytest.mark.extended

DIALECT = mssql.pyodbc.dialect(paramstyle="qmark")
SYSTEM = SqlServer(SqlSource(url="mssql://").settings, SimpleNamespace(dialect=DIALECT))


def column(type_name):
    return SYSTEM.column("a]b", DIALECT.ischema_names[type_name]())


def statement(type_name, **request):
    rows = Rows(SYSTEM.table(TableName(None, "t"), ["a]b"]), [column(type_name)])
    query, _ = select(SYSTEM, rows, ReadRequest("t", **request))
    compiled = query.compile(dialect=DIALECT, compile_kwargs={"render_postcompile": True})
    text = " ".join(compiled.string.split()).replace("[t].[a]]b]", "x")
    return text, [compiled.params[name] for name in compiled.positiontup]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("type_name", "type_", "fetched"),
    [
        ("money", "decimal(19,4)", "x"),
        ("smallmoney", "decimal(10,4)", "x"),
        ("bit", "boolean", "x"),
        ("float", "float", "x"),
        ("nvarchar", "text", "x"),
        ("xml", "text", "x"),
        ("image", "binary", "x"),
        ("timestamp", "binary", "x"),
        ("uniqueidentifier", "text", "lower(CAST(x AS CHAR(36)))"),
        ("time", "time", "convert(VARCHAR(27), x, 121)"),
        ("datetime", "timestamp", "convert(VARCHAR(27), x, 121)"),
        ("datetime2", "timestamp", "convert(VARCHAR(27), x, 121)"),
        (
            "datetimeoffset",
            "timestamptz",
            "convert(VARCHAR(27), CAST(switchoffset(x, '+00:00') AS DATETIME2), 121)",
        ),
    ],
)
def test_types(type_name, type_, fetched):
    assert str(column(type_name).type) == type_
    assert statement(type_name, limit=5) == (f"SELECT TOP 5 {fetched} AS c1 FROM [t]", [])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("type_name", "value", "condition", "bound"),
    [
        ("timestamp", "0x00000000000007D1", "> CAST(? AS BINARY(8))", (2001).to_bytes(8)),
        ("money", "1.2345", "> ?", Decimal("1.2345")),
        (
            "datetime2",
            "2025-03-05 08:00:01.0000006",
            ">= CAST(? AS DATETIME2)",
            "2025-03-05T08:00:00.999999",
        ),
        (
            "datetime",
            "2025-03-05 08:00:00.007",
            ">= CAST(? AS DATETIME2)",
            "2025-03-05T08:00:00.003000",
        ),
        (
            "datetimeoffset",
            "2025-03-05 08:00:01+02:00",
            ">= CAST(? AS DATETIMEOFFSET)",
            "2025-03-05T06:00:00.999999+00:00",
        ),
    ],
)
def test_cursors(type_name, value, condition, bound):
    text, values = statement(type_name, cursor=Test("A]B", ">", (value,)))
    assert (text.partition(" WHERE ")[2], values) == (f"x {condition} OR x IS NULL", [bound])


@pytest.mark.quick
def test_text_is_tested_for_equality_alone():
    assert statement("nvarchar", filter=Test("a]b", "=", ("é",)))[1] == ["é"]
    assert "WHERE" not in statement("nvarchar", filter=Test("a]b", "<>", ("a",)))[0]
    assert "WHERE" not in statement("ntext", filter=Test("a]b", "=", ("a",)))[0]


@pytest.mark.quick
def test_a_variant_keeps_its_seconds_and_digits():
    """By the documents of CONVERT, style 121 has milliseconds, 3 has 17 digits, and 2 has four
    places."""
    text, _ = statement("sql_variant")
    assert "CASE CAST(sql_variant_property(x, 'BaseType') AS NVARCHAR(128)) WHEN" in text
    for held, style in (("datetime", 121), ("datetime2", 121), ("float", 3), ("money", 2)):
        assert f"WHEN '{held}' THEN convert(NVARCHAR(max), convert({held}, x), {style})" in text
    assert "ELSE CAST(x AS NVARCHAR(max)) END" in text


def test_long_lists_stay_under_the_limit_of_parameters():
    lists = tuple(Test("a]b", "in", tuple(f"{n}-{i}" for i in range(800))) for n in range(3))
    assert len(statement("nvarchar", filter=AllOf(lists))[1]) == 1_600
    assert "WHERE" not in statement("nvarchar", filter=AnyOf(lists))[0]
    assert len(statement("nvarchar", filter=AllOf((AnyOf(lists[:2]), lists[2])))[1]) == 800


@pytest.mark.quick
def test_a_guid_has_one_spelling():
    converters = {}
    driver = SimpleNamespace(add_output_converter=converters.__setitem__)
    connection = SimpleNamespace(
        dialect=DIALECT, connection=SimpleNamespace(dbapi_connection=driver)
    )
    SqlServer(SYSTEM.settings, connection).begin()
    # SQL_GUID is -11, and its first three fields come with their lowest byte first.
    given = bytes.fromhex("FF19966F868B11D0B42D00C04FC964FF")
    assert converters[-11](given) == "6f9619ff-8b86-d011-b42d-00c04fc964ff"
    assert converters[-11](None) is None
    asked = Test("a]b", "=", ("6F9619FF-8B86-D011-B42D-00C04FC964FF",))
    assert statement("uniqueidentifier", filter=asked)[1] == [converters[-11](given)]
    assert column("uniqueidentifier").collation.ignores_case


@pytest.mark.quick
def test_a_type_that_the_driver_cannot_read_is_named_by_its_column():
    def partitions(size):
        said = "ODBC SQL type -151 is not yet supported.  column-index=1  type=-151"
        raise sa.exc.ProgrammingError(None, None, Exception(said, "HY106"))

    result = SimpleNamespace(cursor=None, partitions=partitions)
    with pytest.raises(SourceError, match="type of the column 'node'"):
        list(SYSTEM.transposed(result, [Column("id"), Column("node")], ReadRequest()))


def server(described):
    """One that describes a query so, and whose collations ignore letter case alone."""

    def execute(asked, values=None):
        rows = described if values else [(text, text.lower()) for text in samples()]
        return SimpleNamespace(all=lambda: rows)

    connection = SimpleNamespace(dialect=DIALECT, execute=execute, scalar=lambda _: "Own_CI_AS")
    return SqlServer(SYSTEM.settings, connection)


@pytest.mark.quick
def test_text_has_the_collation_that_the_server_names():
    name = "SQL_Latin1_General_CP1_CI_AS"
    types = [("int", None, None), ("varchar(9)", name, None), ("uniqueidentifier", None, None)]
    query = Verbatim(["SELECT * FROM t"], [])
    number, text, guid = server(types).collations_of_query(query)
    assert (number, text.ignores_case, text.pads, guid.ignores_case) == (None, True, True, True)
    assert next(iter(server([(None, None, 11525)]).collations_of_query(query))) == text
    reflected = SYSTEM.column("code", mssql.VARCHAR(9, collation=name))
    assert server([]).collations(None, [(reflected, None)]) == [text]


@pytest.mark.quick
def test_values(bench):
    cases = [
        ("money", Decimal("922337203685477.5807"), Decimal("922337203685477.5807")),
        ("real", 0.10000000149011612, 0.1),
        ("datetime2", "2025-03-05 08:00:00.1234560", datetime(2025, 3, 5, 8, 0, 0, 123456)),
        ("datetime2", "2025-03-05 08:00:00.0000006", "2025-03-05 08:00:00.0000006"),
        ("datetimeoffset", "2025-03-05 08:00:00.0000000", datetime(2025, 3, 5, 8, tzinfo=UTC)),
        ("datetimeoffset", "2025-03-05 08:00:00.0000006", "2025-03-05 08:00:00.0000006Z"),
        ("time", "08:00:00.5000000", time(8, 0, 0, 500_000)),
        ("timestamp", (2001).to_bytes(8), (2001).to_bytes(8)),
    ]

    class Answers(Source):
        type = "answers"

        def tables(self):
            return ["t"]

        def read(self, request):
            arrays = [column(name).convert([given]) for name, given, _ in cases]
            yield pa.record_batch(arrays, [f"c{n}" for n in range(len(cases))])

    bench.plugins.append(SimpleNamespace(starloom_sources=hookimpl(lambda: [Answers])))
    bench.table({"type": "answers"}, "t")
    bench.run()
    assert bench.rows() == [tuple(expected for *_, expected in cases)]


@pytest.mark.quick
def test_a_seventh_digit_that_the_driver_drops_needs_a_declared_type():
    moment = datetime(2025, 3, 5, 8, 0, 0, 123456)
    # ODBC describes a datetime2(7) with the size 27 and 7 decimal digits.
    cursor = SimpleNamespace(description=[("at", datetime, None, 27, 27, 7, True)])
    result = SimpleNamespace(cursor=cursor, partitions=lambda size: [[(moment,)]])

    def read(**asked):
        return list(SYSTEM.transposed(result, [Column("at")], ReadRequest(**asked)))

    for asked in ({}, {"types": {"at": DataType("text")}}):
        with pytest.raises(SourceError, match="'at' has 7 digits after the second"):
            read(**asked)
    for asked in ({"types": {"AT": DataType("timestamp")}}, {"columns": ("id",)}, {"limit": 5}):
        assert read(**asked) == [[(moment,)]]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        (["SELECT TOP 5 * FROM [Order Lines] l, sales.b WHERE l.n > ", ""], ["Order Lines"]),
        (["SELECT * FROM a JOIN [sales].[b] ON {unknown syntax ?? JOIN [c]"], ["a", "c"]),
    ],
)
def test_tables_without_a_schema_are_found_in_its_sql(fragments, expected):
    assert Verbatim(fragments, []).bare_tables() == expected
