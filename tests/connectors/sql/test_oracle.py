"""No server runs here: these test the SQL, and what becomes of the values that it should give."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import oracle

from starloom import ReadRequest, SourceError
from starloom_sql.columns import Column, Rows
from starloom_sql.pushdown import select
from starloom_sql.source import SqlSource
from starloom_sql.systems import system_for
from starloom_sql.systems.base import TableName

URL, DIALECT = "oracle+oracledb://", oracle.oracledb.dialect()
SYSTEM = system_for(sa.make_url(URL))(SqlSource(url=URL).settings, SimpleNamespace(dialect=DIALECT))
FORMAT = "'SYYYY-MM-DD HH24:MI:SS.FF9'"


def fetched(column):
    rows = Rows(SYSTEM.table(TableName(None, "t"), [column.name]), [column])
    return str(select(SYSTEM, rows, ReadRequest("t"))[0].compile(dialect=DIALECT))


@pytest.mark.parametrize("zone", ["timezone", "local_timezone"])
def test_a_time_with_a_zone_is_converted_by_the_database(zone):
    column = SYSTEM.column("x", oracle.TIMESTAMP(**{zone: True}))
    assert f"ltrim(to_char(sys_extract_utc(t.x), {FORMAT}))" in fetched(column)
    values = column.convert(["2026-06-01 11:00:00.500000000", None]).to_pylist()
    assert values == [datetime(2026, 6, 1, 11, 0, 0, 500_000, UTC), None]


def test_a_time_without_one_is_fetched_with_all_digits():
    column = SYSTEM.column("x", oracle.TIMESTAMP())
    assert f"ltrim(to_char(t.x, {FORMAT}))" in fetched(column)
    assert column.convert(["2026-06-01 19:00:00.000000000"]).to_pylist() == [
        datetime(2026, 6, 1, 19)
    ]


def test_fixed_width_text_is_padded():
    assert SYSTEM.column("x", oracle.CHAR(5)).collation.pads
    assert SYSTEM.column("x", oracle.VARCHAR2(5)).collation is None


@pytest.mark.parametrize("type_name", ["DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ"])
def test_in_source_sql_it_stops_the_run(type_name):
    row = (1, datetime(2026, 6, 1, 19))
    described = [
        ("ID", SimpleNamespace(name="DB_TYPE_NUMBER")),
        ("AT", SimpleNamespace(name=type_name)),
    ]
    result = SimpleNamespace(
        cursor=SimpleNamespace(description=described), partitions=lambda _: [[row]]
    )
    columns = [Column("id"), Column("at")]
    with pytest.raises(SourceError, match="'at' without its time zone"):
        list(SYSTEM.transposed(result, columns, ReadRequest()))
    assert next(SYSTEM.transposed(result, columns, ReadRequest(columns=("id",))))[0] == (1,)
