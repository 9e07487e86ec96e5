"""Computes the range of a column's values that a literal may match, and compares with it.

A literal may be more precise than its column, or lack the column's time zone. However Starloom then
interprets it, the result lies between the two bounds. The bounds are equal if the literal is exact.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import sqlalchemy as sa

from starloom import DataType
from starloom_sql.columns import ANY_DECIMAL, MOST_DIGITS, Column, Sql

Bounds = tuple[Any, Any]

DAY, MICROSECOND = timedelta(days=1), timedelta(microseconds=1)

_FIXED_POINT = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6}(?P<finer>\d*))?)?(Z|[+-]\d\d(:?\d\d)?)?)?",
    re.ASCII,
)
_FLOAT_ERROR, _LEAST_FLOAT, _GREATEST_FLOAT = 1e-6, 1e-30, 1e30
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
    """Return the comparison itself if its literals are exact, and else a range that covers it."""
    known = [each for each in bounds if each]
    if len(known) < len(bounds):
        return None
    if all(low == high for low, high in known):
        return compared(column, how, [bind(low) for low, _ in known])
    if how in ("<>", "not in"):
        return None
    above = column >= bind(min(low for low, _ in known))
    below = column <= bind(max(high for _, high in known))
    if ">" in how:
        return above
    if "<" in how:
        return below
    return sa.and_(above, below)


def bounds_of(text: str, column: Column, declared: DataType | None) -> Bounds | None:
    """Return None if the literal or the declared type cannot be compared with the column."""
    assert column.type
    own, target = column.type, declared or column.type
    kinds = {own.kind, target.kind}
    if kinds <= {"integer", "decimal"}:
        return _exact(text, own, [each.scale for each in (own, target) if each != ANY_DECIMAL])
    if own.kind == "float" and target.is_number:
        return float_bounds(text) if target.kind == "float" else _whole_floats(text)
    if own.is_moment and target.is_moment:
        return moment_bounds(text, own, target, column.tolerance)
    if kinds == {"boolean"} and text.lower() in ("true", "false"):
        value = text.lower() == "true"
        return value, value
    return version_bounds(text) if kinds == {"binary"} else None


def version_bounds(text: str) -> Bounds | None:
    """Return the bounds for an eight-byte counter, such as a `rowversion`."""
    if not re.fullmatch("0x[0-9a-fA-F]{16}", text):
        return None
    value = bytes.fromhex(text[2:])
    return value, value


def float_bounds(text: str) -> Bounds | None:
    """Return bounds that are wide enough for a single-precision column."""
    if not re.fullmatch(rf"{_FIXED_POINT.pattern}([eE][+-]?\d+)?", text, re.ASCII):
        return None
    number = float(text)
    error = max(abs(number) * _FLOAT_ERROR, _LEAST_FLOAT)
    return (number - error, number + error) if abs(number) < _GREATEST_FLOAT else None


def moment_bounds(
    text: str, own: DataType, target: DataType, tolerance: timedelta
) -> Bounds | None:
    match = _MOMENT.fullmatch(text)
    if not match:
        return None
    try:
        moment = datetime.fromisoformat(text)
        zoned = {bool(moment.tzinfo), own.kind == "timestamptz", target.kind == "timestamptz"}
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        if len(zoned) > 1:
            tolerance += DAY
        low, high = moment - tolerance, moment + tolerance
        if (match["finer"] or "").strip("0"):
            high += MICROSECOND
        if "date" in (own.kind, target.kind):
            low, high = _midnight(low), _midnight(high + DAY - MICROSECOND)
    except (ValueError, OverflowError):
        return None
    return _in_type(low, own), _in_type(high, own)


def _exact(text: str, own: DataType, scales: list[int]) -> Bounds | None:
    if not _FIXED_POINT.fullmatch(text) or sum(map(str.isdigit, text)) > MOST_DIGITS:
        return None
    low = high = number = Decimal(text)
    if scales and len(text.partition(".")[2]) > min(scales):
        unit, context = Decimal(1).scaleb(-min(scales)), Context(prec=2 * MOST_DIGITS)
        low, high = (number.quantize(unit, way, context) for way in (ROUND_FLOOR, ROUND_CEILING))
    if own.kind != "integer":
        return low, high
    return (int(low), int(high)) if -(2**63) < low <= high < 2**63 else None


def _whole_floats(text: str) -> Bounds | None:
    """Widen the bounds by 1: a float that is declared as an exact type gets rounded."""
    bounds = float_bounds(text)
    return bounds and (bounds[0] - 1, bounds[1] + 1)


def _midnight(moment: datetime) -> datetime:
    return datetime.combine(moment, time())


def _in_type(moment: datetime, type_: DataType) -> date:
    if type_.kind == "date":
        return moment.date()
    return moment.replace(tzinfo=UTC) if type_.kind == "timestamptz" else moment
