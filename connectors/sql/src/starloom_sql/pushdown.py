"""Builds the SELECT for a read request, with its columns, filter and cursor pushed down.

A pushed condition lets through every row that passes Starloom's own filter, and perhaps more.
None stands for a condition that lets every row through.
"""

from __future__ import annotations

import sqlalchemy as sa
from sqlalchemy.sql import visitors

from starloom import AllOf, Filter, ReadRequest, Test
from starloom_sql.columns import Column, Rows, Select, Sql
from starloom_sql.systems.base import System

_MOST_VALUES = 1_000
# SQL Server takes 2,100 parameters in one statement, of which the driver needs a few.
_MOST_PARAMETERS = 2_000


def select(system: System, rows: Rows, request: ReadRequest) -> tuple[Select, list[Column]]:
    wanted = rows.wanted(request.columns)
    # Without a type, SQLAlchemy leaves the driver's values alone.
    fetched = [
        sa.type_coerce(column.fetched(sql), sa.types.NullType()).label(f"c{position}")
        for position, (column, sql) in enumerate(wanted, 1)
    ]
    statement = sa.select(*fetched).where(*_conditions(system, rows, request))
    # A pushed filter may be wider than the real one, so its first rows might all be dropped later.
    if request.limit and system.has_limit and not (request.filter or request.cursor):
        statement = statement.limit(request.limit)
    return statement, [column for column, _ in wanted]


def _conditions(system: System, rows: Rows, request: ReadRequest) -> list[Sql]:
    found = [_filter(system, rows, request.filter) if request.filter else None]
    if cursor := request.cursor:
        is_null = Test(cursor.column, "is null", declared=cursor.declared)
        exact = rows.without_collations()
        found.append(_any([_test(system, exact, cursor), _test(system, exact, is_null)]))
    return [each for each in found if each is not None]


def _filter(system: System, rows: Rows, filter_: Filter) -> Sql | None:
    if isinstance(filter_, Test):
        return _test(system, rows, filter_)
    parts = [_filter(system, rows, part) for part in filter_.parts]
    if not isinstance(filter_, AllOf):
        return _any(parts)
    known = [part for part in parts if part is not None]
    while sum(map(_parameters, known)) > _MOST_PARAMETERS:
        del known[max(range(len(known)), key=lambda place: _parameters(known[place]))]
    return sa.and_(*known) if known else None


def _any(parts: list[Sql | None]) -> Sql | None:
    known = [part for part in parts if part is not None]
    is_whole = len(known) == len(parts) and sum(map(_parameters, known)) <= _MOST_PARAMETERS
    return sa.or_(*known) if known and is_whole else None


def _parameters(condition: Sql) -> int:
    return sum(isinstance(each, sa.BindParameter) for each in visitors.iterate(condition))


def _test(system: System, rows: Rows, test: Test) -> Sql | None:
    found = rows.find(test.column)
    if not found:
        return None
    column, sql = found
    if test.operator == "is not null":
        return sql.is_not(None)
    if test.operator == "is null":
        return system.is_null(column, sql, test.declared)
    if not 0 < len(test.values) <= _MOST_VALUES or any("\0" in text for text in test.values):
        return None
    return system.condition(column, sql, test)
