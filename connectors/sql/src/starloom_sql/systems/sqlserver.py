"""Microsoft SQL Server and Azure SQL."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from starloom import DataType
from starloom_sql import arrays
from starloom_sql.bounds import MICROSECOND
from starloom_sql.columns import Column, Sql, decimal, type_of
from starloom_sql.systems.base import System

_TEXT = DataType("text")
# A `datetime` counts 300ths of a second. It is compared as .0033333, but read as .003.
_DATETIME_TICK = timedelta(milliseconds=4)


class SqlServer(System):
    def column(self, name: str, reflected: sa.types.TypeEngine[Any]) -> Column:
        match reflected:
            case mssql.MONEY():
                return Column.native(name, decimal(19, 4))
            case mssql.SMALLMONEY():
                return Column.native(name, decimal(10, 4))
            case mssql.REAL():
                return Column(name, DataType("float"), arrays.single_floats)
            case mssql.DATETIME2():
                return Column.spelt(name, DataType("timestamp"), _iso, slack=MICROSECOND)
            case mssql.DATETIMEOFFSET():
                return Column.spelt(name, DataType("timestamptz"), _in_utc, slack=MICROSECOND)
            case sa.Time():
                return Column.spelt(name, DataType("time"), _iso)
            case sa.DateTime():
                return Column.spelt(name, DataType("timestamp"), _iso, slack=_DATETIME_TICK)
            case mssql.UNIQUEIDENTIFIER():
                return Column.native(name, _TEXT, fetched=_guid)
            case mssql.TIMESTAMP():  # The old name of rowversion.
                return Column.native(name, DataType("binary"))
            case sa.Text():  # Also ntext and xml.
                return Column.native(name, _TEXT, compares="never")
        if (type_ := type_of(reflected)) is None:
            return Column.native(name, _TEXT, fetched=_any_text, compares="never")
        return Column.native(name, type_, compares="never" if type_.kind == "binary" else "order")

    def bind(self, value: Any) -> Sql:
        """Moments go as ISO text, which means the same under any language setting."""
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


def _any_text(sql: Sql) -> Sql:
    return sa.cast(sql, sa.NVARCHAR())
