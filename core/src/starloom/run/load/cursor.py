"""Works out where an incremental read starts, and which value is saved for the next one."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation

from sqlglot import exp

from starloom.compile import strays
from starloom.compile.scope import Scope
from starloom.errors import ModelError, located
from starloom.plugin.loading import Cursor, lookback_of
from starloom.plugin.relation import Column, Relation
from starloom.plugin.request import Test
from starloom.plugin.scalars import Value
from starloom.sql import trees
from starloom.sql.trees import Node, template

_FINER_DIGITS = re.compile(r"(?<=:\d\d\.\d{6})\d+")
_DAY = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_LATE_COMMITS = timedelta(minutes=15)
_COLUMN = re.compile("@column", re.IGNORECASE)


def lower_bound(cursor: Cursor, saved: str | None) -> tuple[str, str] | None:
    """Return the operator and the value that rows must pass, or None if all are wanted."""
    if saved is None:
        return (">=", cursor.start) if cursor.start else None
    if cursor.lookback is None:
        return cursor.operator, saved
    with located("cursor", "lookback"):
        return ">=", _earlier(saved, cursor.lookback)


def passes(test: Test, column: Column, scope: Scope) -> Node:
    """Translate the test to SQL. In doubt it lets a row in, as a second read does no harm."""
    (text,), operator = test.values, test.operator
    if column.type.kind == "binary":
        bound = template("unhex(:digits)", digits=text.removeprefix("0x"))
    elif column.type.kind == "text":
        bound = trees.literal(text)
    else:
        operator = ">=" if _FINER_DIGITS.search(text) else operator
        with located("cursor"):
            bound = scope.literal(Value(_FINER_DIGITS.sub("", text)), column.type)
    comparison = (exp.GT if operator == ">" else exp.GTE)(this=column.ref(), expression=bound)
    return template("coalesce(:comparison, TRUE)", comparison=comparison)


def is_future(value: str, clock: datetime) -> bool:
    """Whether a cursor's value is a time that has not come yet."""
    if not re.match(_DAY, value):
        return False
    try:
        moment = datetime.fromisoformat(_FINER_DIGITS.sub("", value))
    except ValueError:
        return value[:10] > clock.date().isoformat()
    return moment > (clock if moment.tzinfo else clock.replace(tzinfo=None))


def value_to_save(value: str, cursor: Cursor, now: datetime) -> str:
    """Return the cursor value to save.

    A very recent time is moved back a little, because rows with that time may not be committed yet.
    """
    is_day = len(value) == len("2025-01-31")
    settled = now - _LATE_COMMITS - timedelta(days=is_day)
    if cursor.lookback is not None or not is_future(value, settled):
        return value
    if is_day:
        return settled.date().isoformat()
    try:
        zone = datetime.fromisoformat(_FINER_DIGITS.sub("", value)).tzinfo
    except ValueError:
        return value
    settled = settled.astimezone(zone) if zone else settled.replace(tzinfo=None)
    text = settled.isoformat(value[10], "seconds")
    return text.replace("+00:00", "Z") if value.endswith("Z") else text


def is_not_future(column: Column, clock: datetime) -> Node | None:
    """Test that a column's time is not in the future. Return None if it holds no times."""
    local = clock.replace(tzinfo=None)
    if column.type.kind == "text":
        return template(
            "NOT regexp_matches(:value, :day) OR replace(left(:value, 19), 'T', ' ') <= :now",
            value=column.ref(),
            day=_DAY,
            now=local.isoformat(" ", "seconds"),
        )
    now = {"date": clock.date(), "timestamp": local, "timestamptz": clock}.get(column.type.kind)
    return template(":value <= :now", value=column.ref(), now=now) if now else None


def _has_only_zero_dates(column: Column) -> bool:
    """Whether all stray values are 0000-00-00, which sorts before every date even as text."""
    examples = column.type.strays.examples if column.type.strays else ()
    return bool(examples) and all(each.startswith("0000-00-00") for each in examples)


def last_value(cursor: Cursor, rows: Relation, scope: Scope) -> Node:
    """Return the aggregate that computes the cursor's next value."""
    column = rows.column(cursor.column)
    with located("cursor", "column"):
        if not _has_only_zero_dates(column):
            strays.require_sortable(column.type)
    _check_lookback(cursor, column)
    if cursor.last_value is None:
        return exp.Max(this=column.ref())
    with located("cursor", "last_value"):
        placeholder = "[" + column.name.replace("]", "]]") + "]"
        node = scope.expression(_COLUMN.sub(lambda _: placeholder, cursor.last_value), rows)
        if not node.find(exp.AggFunc) or not scope.type_of(node, rows).compares_with(column.type):
            raise ModelError(
                "`last_value` must give one value of the column's type, as MAX(@COLUMN) does."
            )
        scope.require_supported([rows.select([node.copy()])])
    return node


def as_text(value: object, precise: str | None) -> str:
    """Format a cursor value for the state.

    `precise` is the source's own text for its greatest time with more digits than microseconds. It
    is used if it stands for the same time, so that those digits are not lost.
    """
    if isinstance(value, bytes):
        return "0x" + value.hex()
    if isinstance(value, datetime) and precise:
        with suppress(ValueError):
            if datetime.fromisoformat(_FINER_DIGITS.sub("", precise)) == value:
                return precise
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _check_lookback(cursor: Cursor, column: Column) -> None:
    if cursor.lookback is None or column.type.kind in ("text", "null"):
        return
    if column.type.is_moment != isinstance(lookback_of(cursor.lookback), timedelta):
        wanted = "a time such as 2 hours" if column.type.is_moment else "a number"
        message = f"'{column.name}' is {column.type}, so `lookback` must be {wanted}."
        raise ModelError(message, at=("cursor", "lookback"))


def _earlier(saved: str, lookback: str) -> str:
    amount = lookback_of(lookback)
    try:
        if isinstance(amount, Decimal) and saved.startswith("0x"):
            return f"0x{max(int(saved, 16) - int(amount), 0):0{len(saved) - 2}x}"
        if isinstance(amount, Decimal):
            return format(Decimal(saved) - amount, "f")
        if not re.match(r"\d{4}-", saved):
            raise ValueError
        moment = datetime.fromisoformat(_FINER_DIGITS.sub("", saved)) - amount
    except (ValueError, InvalidOperation, OverflowError):
        wanted = "a number" if isinstance(amount, timedelta) else "a time such as 2 hours"
        raise ModelError(
            f"Cannot go back by '{lookback}' from the cursor {saved}. Give {wanted}."
        ) from None
    return moment.isoformat(saved[10]) if len(saved) > 10 else moment.date().isoformat()
