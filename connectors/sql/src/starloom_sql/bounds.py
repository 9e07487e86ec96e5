"""The stretch of a column's values that a literal may stand for.

A literal may be finer than its column, or lack the zone that the column has. Whatever Starloom then
makes of it lies between the two bounds; they are equal where there is no doubt.
"""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from starloom import DataType
from starloom_sql.columns import ANY_DECIMAL, MOST_DIGITS, Column

Bounds = tuple[Any, Any]

DAY, MICROSECOND = timedelta(days=1), timedelta(microseconds=1)

_FIXED_POINT = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6}(?P<finer>\d*))?)?(Z|[+-]\d\d(:?\d\d)?)?)?",
    re.ASCII,
)
_FLOAT_ERROR, _LEAST_FLOAT, _GREATEST_FLOAT = 1e-6, 1e-30, 1e30


def bounds_of(text: str, column: Column, declared: DataType | None) -> Bounds | None:
    """None if the literal, or the declared type, does not go with the column."""
    assert column.type
    own, meant = column.type, declared or column.type
    kinds = {own.kind, meant.kind}
    if kinds <= {"integer", "decimal"}:
        return _exact(text, own, [each.scale for each in (own, meant) if each != ANY_DECIMAL])
    if own.kind == "float" and meant.is_number:
        return float_bounds(text) if meant.kind == "float" else _whole_floats(text)
    if own.is_moment and meant.is_moment:
        return moment_bounds(text, own, meant, column.slack)
    if kinds == {"boolean"} and text.lower() in ("true", "false"):
        return (text.lower() == "true",) * 2
    return version_bounds(text) if kinds == {"binary"} else None


def version_bounds(text: str) -> Bounds | None:
    """For a counter of eight bytes, such as a `rowversion`."""
    return (bytes.fromhex(text[2:]),) * 2 if re.fullmatch("0x[0-9a-fA-F]{16}", text) else None


def float_bounds(text: str) -> Bounds | None:
    """Wide enough for a column of single precision."""
    if not re.fullmatch(rf"{_FIXED_POINT.pattern}([eE][+-]?\d+)?", text, re.ASCII):
        return None
    number = float(text)
    error = max(abs(number) * _FLOAT_ERROR, _LEAST_FLOAT)
    return (number - error, number + error) if abs(number) < _GREATEST_FLOAT else None


def moment_bounds(text: str, own: DataType, meant: DataType, slack: timedelta) -> Bounds | None:
    if not (match := _MOMENT.fullmatch(text)):
        return None
    try:
        moment = datetime.fromisoformat(text)
        zoned = {bool(moment.tzinfo), own.kind == "timestamptz", meant.kind == "timestamptz"}
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        if len(zoned) > 1:
            slack += DAY
        low, high = moment - slack, moment + slack
        if (match["finer"] or "").strip("0"):
            high += MICROSECOND
        if "date" in (own.kind, meant.kind):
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
    """For floats that are declared as exact numbers, to whose scale the literal may be rounded."""
    bounds = float_bounds(text)
    return bounds and (bounds[0] - 1, bounds[1] + 1)


def _midnight(moment: datetime) -> datetime:
    return datetime.combine(moment, time())


def _in_type(moment: datetime, type_: DataType) -> date:
    if type_.kind == "date":
        return moment.date()
    return moment.replace(tzinfo=UTC) if type_.kind == "timestamptz" else moment
