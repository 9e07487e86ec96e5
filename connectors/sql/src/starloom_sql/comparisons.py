"""Compares a column with literals."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from starloom_sql.bounds import Bounds
from starloom_sql.columns import Sql

_OPERATORS = {
    "=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge,
}  # fmt: skip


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
