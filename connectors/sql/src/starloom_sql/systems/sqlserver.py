"""Microsoft SQL Server and Azure SQL."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from datetime import date, datetime, timedelta
from itertools import repeat
from typing import Any, cast
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from starloom import Collation, DataType
from starloom_sql import arrays
from starloom_sql.bounds import MICROSECOND
from starloom_sql.collations import GUID, WIDTH, joined_samples, sample_numbers
from starloom_sql.columns import Column, Sql, decimal, number, type_of
from starloom_sql.systems.base import System, Texts
from starloom_sql.verbatim import Verbatim

_TEXT = DataType("text")
# A `datetime` counts 300ths of a second. It is compared as .0033333, but read as .003.
_DATETIME_TICK = timedelta(milliseconds=4)
_SQL_GUID = -11
_RESULT_COLUMNS = sa.text("""
    SELECT system_type_name, collation_name, error_number
    FROM sys.dm_exec_describe_first_result_set(CAST(:query AS NVARCHAR(max)), NULL, 0)
    ORDER BY column_ordinal
""")
_OWN_COLLATION = sa.text("SELECT CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS NVARCHAR(128))")
# In their default style, these types lose digits or seconds.
_VARIANT_STYLES = {
    "datetime": 121, "smalldatetime": 121, "datetime2": 121, "datetimeoffset": 121, "date": 121,
    "time": 121, "float": 3, "real": 3, "money": 2, "smallmoney": 2,
}  # fmt: skip


class SqlServer(System):
    def begin(self) -> None:
        super().begin()
        if self.connection.dialect.driver == "pyodbc":  # pyodbc would write a GUID in upper case.
            self.driver_connection.add_output_converter(_SQL_GUID, _guid_text)

    def column(self, name: str, reflected: sa.types.TypeEngine[Any]) -> Column:
        match reflected:
            case mssql.MONEY():
                return Column.native(name, decimal(19, 4))
            case mssql.SMALLMONEY():
                return Column.native(name, decimal(10, 4))
            case mssql.REAL():
                return Column(name, DataType("float"), arrays.single_floats)
            case mssql.DATETIME2():
                return Column.as_text(name, DataType("timestamp"), _iso, tolerance=MICROSECOND)
            case mssql.DATETIMEOFFSET():
                return Column.as_text(name, DataType("timestamptz"), _in_utc, tolerance=MICROSECOND)
            case sa.Time():
                return Column.as_text(name, DataType("time"), _iso)
            case sa.DateTime():
                return Column.as_text(name, DataType("timestamp"), _iso, tolerance=_DATETIME_TICK)
            case mssql.UNIQUEIDENTIFIER():
                return Column.native(name, _TEXT, fetched=_guid, collation=GUID)
            case mssql.SQL_VARIANT():
                return Column.native(name, _TEXT, fetched=_variant, compares="never")
            case mssql.TIMESTAMP():  # This is the old name of rowversion.
                return Column.native(name, DataType("binary"))
            case sa.Text():  # This includes ntext and xml.
                return Column.native(name, _TEXT, compares="never")
            case sa.String(collation=str(collation)):
                named = collation, isinstance(reflected, sa.Unicode)
                return Column.native(name, _TEXT, collation_name=named)
        if (type_ := type_of(reflected)) is None:
            return Column.native(name, _TEXT, fetched=_any_text, compares="never")
        return Column.native(name, type_, compares="never" if type_.kind == "binary" else "order")

    def collations(self, rows: sa.FromClause, texts: Texts) -> list[Collation | None]:
        named = [column.collation_name for column, _ in texts]
        return [self.infer_collation(name, pads=True) if name else None for name in named]

    def collations_of_query(self, query: Verbatim) -> Iterable[Collation | None]:
        """If the server cannot describe the query, assume the database's collation."""
        text = " NULL ".join(query.fragments)
        described = self.connection.execute(_RESULT_COLUMNS, {"query": text}).all()
        if any(error for *_, error in described):
            return repeat(
                self.infer_collation((self.connection.scalar(_OWN_COLLATION), True), pads=True)
            )
        return [self._result_collation(type_name, name) for type_name, name, _ in described]

    def _result_collation(self, type_name: str, name: str | None) -> Collation | None:
        if name:
            return self.infer_collation((name, type_name.startswith("n")), pads=True)
        return GUID if type_name == "uniqueidentifier" else None

    def ranks(self, collation: Hashable) -> Mapping[str, Any]:
        """A `varchar` may follow other rules than an `nvarchar` of the same collation."""
        name, is_unicode = cast(tuple[str, bool], collation)
        start = sample_numbers().c.n * number(WIDTH) + number(1)
        part = sa.func.substring(_any_text(sa.literal(joined_samples())), start, number(WIDTH))
        text: Sql = sa.func.rtrim(part).op("COLLATE")(sa.literal_column(name))
        text = text if is_unicode else sa.cast(text, sa.VARCHAR(4 * WIDTH))
        listed = sa.select(text.label("sample")).subquery("listed").c.sample
        ranked = sa.select(
            sa.cast(listed, sa.NVARCHAR(WIDTH)), sa.func.dense_rank().over(order_by=listed)
        )
        return dict(self.connection.execute(ranked).all())

    def bind(self, value: Any) -> Sql:
        """Send times as ISO text, which means the same under any language setting."""
        if isinstance(value, datetime):
            type_: Any = mssql.DATETIMEOFFSET if value.tzinfo else mssql.DATETIME2
            return sa.cast(sa.literal(value.isoformat()), type_)
        if isinstance(value, date):
            return sa.cast(sa.literal(value.isoformat()), sa.DATE)
        if isinstance(value, bytes):
            return sa.cast(sa.literal(value, sa.VARBINARY(8)), sa.BINARY(8))
        return sa.literal(value)


def _iso(sql: Sql) -> Sql:
    return sa.func.convert(sa.text("VARCHAR(27)"), sql, sa.text("121"))


def _in_utc(sql: Sql) -> Sql:
    return _iso(sa.cast(sa.func.switchoffset(sql, sa.text("'+00:00'")), mssql.DATETIME2))


def _guid(sql: Sql) -> Sql:
    return sa.func.lower(sa.cast(sql, sa.CHAR(36)))


def _guid_text(given: bytes | None) -> str | None:
    return None if given is None else str(UUID(bytes_le=given))


def _variant(sql: Sql) -> Sql:
    def styled(type_name: str, style: int) -> Sql:
        typed = sa.func.convert(sa.text(type_name), sql)
        return sa.func.convert(sa.text("NVARCHAR(max)"), typed, number(style))

    texts = {name: styled(name, style) for name, style in _VARIANT_STYLES.items()}
    texts |= dict.fromkeys(("binary", "varbinary"), styled("varbinary(8000)", 1))
    texts["uniqueidentifier"] = _guid(sql)
    held = sa.func.sql_variant_property(sql, sa.text("'BaseType'"))
    return sa.case(
        *((sa.literal_column(f"'{name}'"), text) for name, text in texts.items()),
        value=sa.cast(held, sa.NVARCHAR(128)),
        else_=_any_text(sql),
    )


def _any_text(sql: Sql) -> Sql:
    return sa.cast(sql, sa.NVARCHAR())
