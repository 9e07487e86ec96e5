"""Conditions that let through every row that passes in Starloom's meaning, and perhaps more.

None stands for a condition that lets every row through.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.sql import visitors

from starloom import AllOf, Filter, ReadRequest, Test
from starloom_sql.bounds import Bounds
from starloom_sql.columns import Sql

if TYPE_CHECKING:
    from starloom_sql.statement import Rows
    from starloom_sql.systems.base import System

_MOST_VALUES = 1_000
# SQL Server takes 2,100 parameters in one statement, of which the driver needs a few.
_MOST_PARAMETERS = 2_000
_OPERATORS = {
    "=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge,
}  # fmt: skip


def conditions(system: System, rows: Rows, request: ReadRequest) -> list[Sql]:
    found = [_filter(system, rows, request.filter) if request.filter else None]
    if cursor := request.cursor:
        is_null, exact = Test(cursor.column, "is null", declared=cursor.declared), rows.exact()
        found.append(_any([_test(system, exact, cursor), _test(system, exact, is_null)]))
    return [each for each in found if each is not None]


def compared(column: Sql, how: str, values: Sequence[Sql]) -> Sql:
    if how in ("in", "not in"):
        return column.in_(values) if how == "in" else column.not_in(values)
    return _OPERATORS[how](column, values[0])  # type: ignore[no-any-return]


def within(
    column: Sql, how: str, bounds: Sequence[Bounds | None], bind: Callable[[Any], Sql]
) -> Sql | None:
    """The test itself where its literals leave no doubt, and else the range that covers it."""
    known = [each for each in bounds if each]
    if len(known) < len(bounds):
        return None
    if all(low == high for low, high in known):
        return compared(column, how, [bind(low) for low, _ in known])
    if how in ("<>", "not in"):
        return None
    above = column >= bind(min(low for low, _ in known))
    below = column <= bind(max(high for _, high in known))
    return above if ">" in how else below if "<" in how else sa.and_(above, below)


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
    if not (found := rows.find(test.column)):
        return None
    column, sql = found
    if test.operator == "is not null":
        return sql.is_not(None)
    if test.operator == "is null":
        return system.is_null(column, sql, test.declared)
    if not 0 < len(test.values) <= _MOST_VALUES or any("\0" in text for text in test.values):
        return None
    return system.passes(column, sql, test)
