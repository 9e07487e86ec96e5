"""Oracle, whose driver drops the zone of a time, and any digit past the microsecond."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from starloom import DataType, ReadRequest, SourceError, names
from starloom_sql.arrays import Values
from starloom_sql.bounds import DAY
from starloom_sql.columns import Column, Sql
from starloom_sql.systems.base import System

_ZONED = ("DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ")


class Oracle(System):
    def column(self, name: str, reflected: sa.types.TypeEngine[Any]) -> Column:
        if not isinstance(reflected, sa.TIMESTAMP):
            return super().column(name, reflected)
        # The driver also drops the zone of a bound value.
        if reflected.timezone or getattr(reflected, "local_timezone", False):
            return Column.as_text(name, DataType("timestamptz"), _in_utc, tolerance=DAY)
        return Column.as_text(name, DataType("timestamp"), _iso, tolerance=DAY)

    def transposed(
        self, result: sa.CursorResult[Any], columns: list[Column], request: ReadRequest
    ) -> Iterator[Sequence[Values]]:
        described = result.cursor.description if result.cursor else None
        for column, (_, type_, *_) in zip(columns, described or (), strict=False):
            is_wanted = request.columns is None or names.find(column.name, request.columns)
            if is_wanted and getattr(type_, "name", "") in _ZONED:
                raise SourceError(
                    f"The driver gives the column '{column.name}' without its time zone. Select "
                    f"TO_CHAR({column.name}, 'YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM') in its place and "
                    "declare it timestamptz in `types`, or read a view with `table`.",
                    at=("sql",),
                )
        return super().transposed(result, columns, request)


def _iso(sql: Sql) -> Sql:
    """The year's sign is a space for years after 0, so it is trimmed."""
    return sa.func.ltrim(sa.func.to_char(sql, sa.literal_column("'SYYYY-MM-DD HH24:MI:SS.FF9'")))


def _in_utc(sql: Sql) -> Sql:
    return _iso(sa.func.sys_extract_utc(sql))
