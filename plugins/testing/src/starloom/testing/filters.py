"""Filters to try on a source, and the rows that pass them."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from typing import Any

from starloom import AllOf, AnyOf, DataType, Filter, Test, TestOperator
from starloom.testing.source_table import TextRow

_COMPARISONS: dict[TestOperator, Any] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def bounds(rows: list[TextRow], column: str, type_: DataType) -> list[str]:
    """Return a column's distinct values in order, or none if they cannot be parsed or ordered."""
    try:
        values: set[Any] = {type_.value(row[column]) for row in rows if column in row}
    except ValueError:
        return []
    is_ordered = type_.kind not in ("json", "boolean")
    return [_as_text(value) for value in sorted(values)] if is_ordered else []


def filters(rows: list[TextRow], types: Mapping[str, DataType]) -> Iterator[Filter]:
    """Yield a test for each operator and column, at a value that occurs, and then pairs of them."""
    tests = []
    for column, type_ in types.items():
        if values := bounds(rows, column, type_):
            middle = values[len(values) // 2]
            tests += [Test(column, each, (middle,)) for each in _COMPARISONS]
            tests += [Test(column, "in", (values[0], middle)), Test(column, "not in", (middle,))]
            tests += [Test(column, "is null"), Test(column, "is not null")]
    yield from tests
    for pair in pairwise(tests[::3]):
        yield from (AllOf(pair), AnyOf(pair))


def passes(row: TextRow, filter_: Filter, types: Mapping[str, DataType]) -> bool:
    if not isinstance(filter_, Test):
        combine = all if isinstance(filter_, AllOf) else any
        return combine(passes(row, each, types) for each in filter_.parts)
    if filter_.column not in row or filter_.operator in ("is null", "is not null"):
        return filter_.operator == ("is not null" if filter_.column in row else "is null")
    value, *others = map(types[filter_.column].value, (row[filter_.column], *filter_.values))
    if filter_.operator in _COMPARISONS:
        return bool(_COMPARISONS[filter_.operator](value, others[0]))
    return (value in others) == (filter_.operator == "in")


def shown(filter_: Filter) -> str:
    if isinstance(filter_, Test):
        return f"{filter_.column} {filter_.operator} {', '.join(filter_.values)}".strip()
    return (" and " if isinstance(filter_, AllOf) else " or ").join(map(shown, filter_.parts))


def _as_text(value: object) -> str:
    """Write a value as a source finds it in a request."""
    if isinstance(value, bytes):
        return "0x" + value.hex()
    return format(value, "f") if isinstance(value, Decimal) else str(value)
