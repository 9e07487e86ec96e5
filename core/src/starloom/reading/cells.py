"""Cells are values that have no type yet, held in Arrow columns.

A cell is a text and a kind, which says where the text came from. The core types cells a column at a
time.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from json.encoder import encode_basestring
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from starloom.errors import DataError
from starloom.reading import limits

# No user's column has one of these names.
TEXT, KIND = "starloom:text", "starloom:kind"
ROW = "starloom:row"
"""The name of the column in which `batch_of` puts the rows' numbers."""
SHEET = "starloom:sheet"
"""The name of the column in which `batch_of` puts the name of the rows' sheet."""
PROBLEM = "starloom:problem"
"""The name of the column in which `batch_of` puts what is wrong with each bad row."""
RAW = "starloom:raw"
NOTES = (ROW, SHEET, PROBLEM, RAW)
"""The names of all the columns that `batch_of` adds. They describe the rows, and are not data."""
DELIMITER = b"starloom:delimiter"
DECLARED_TEXT = b"starloom:declared text"
"""Put this key in a field's metadata if the source declares its cells to be text. The column is
then plain text without strays, unless all its values are dates."""

_EXACT_FLOAT_DIGITS = 15
_MOST_ZEROS = 40
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class CellKind(IntEnum):
    TEXT = 0
    """Text that may mean anything, as in a CSV file."""
    STRING = 1
    """A string in a format that has real numbers, such as JSON. It may be a date, but it is a
    number only if the user asks."""
    PLAIN = 2
    """A value whose type the source knew, as canonical text."""
    FLOAT = 3
    """A float that has no short decimal form, as canonical text."""
    JSON = 4
    ERROR = 5


@dataclass(frozen=True)
class ErrorCell:
    """A cell without a usable value. It makes a bad row, unless its text is in `null_values`."""

    text: str
    """What the cell shows, such as `#N/A`."""


@dataclass(frozen=True)
class JsonCell:
    """A value of any kind that is to be stored as JSON."""

    value: Any
    """The value to store."""


def text_cells(texts: pa.Array, *, numbers_in_text: bool = True) -> pa.Array:
    """Make cells from an array of strings, without copying it. `numbers_in_text` is as in
    `cells`."""
    if numbers_in_text:
        return pa.StructArray.from_arrays([texts], [TEXT])
    return _cells_of_kind(texts, CellKind.STRING)


def number_cells(texts: pa.Array) -> pa.Array:
    """Make cells from exact numbers that are written plainly, as in `-1.50`."""
    return _cells_of_kind(texts, CellKind.PLAIN)


def cells(values: Sequence[Any], *, numbers_in_text: bool = True) -> pa.Array:
    """Make cells, which the core types later, from any mix of Python values.

    Lists and dicts become JSON. If `numbers_in_text` is false, the string "41" stays text, which
    suits a format that has its own numbers.
    """
    text_kind = CellKind.TEXT if numbers_in_text else CellKind.STRING
    try:
        if (array := _from_one_type(values, text_kind)) is not None:
            return array
    except (OverflowError, UnicodeEncodeError):
        pass
    rendered = [_render(value, text_kind) for value in values]
    try:
        return _from_rendered(rendered)
    except UnicodeEncodeError:
        return _from_rendered([_encodable(*each) for each in rendered])


def batch_of(
    columns: Mapping[str, pa.Array],
    *,
    rows: pa.Array | Sequence[int] | None = None,
    sheet: str | None = None,
    problems: pa.Array | Sequence[str | None] | None = None,
    raw: pa.Array | Sequence[str | None] | None = None,
    decimal_comma: bool = False,
    delimiter: str = "",
) -> pa.RecordBatch:
    """Make a batch from columns, with what the reader knows about their rows.

    `rows` are their numbers in the file. A row with an entry in `problems` is a bad row, and `raw`
    has its text. `decimal_comma` says that the file comes from a place that writes `1.234,5`. Files
    with the same `delimiter` are taken to spell values alike.
    """
    notes = {ROW: (rows, pa.int64()), PROBLEM: (problems, pa.string()), RAW: (raw, pa.string())}
    arrays = dict(columns) | {
        name: given if isinstance(given, pa.Array) else pa.array(given, type_)
        for name, (given, type_) in notes.items()
        if given is not None
    }
    delimiter = ";" if decimal_comma else delimiter
    metadata = {DELIMITER: delimiter} if delimiter else None
    batch = pa.RecordBatch.from_pydict(arrays, metadata=metadata)
    return batch if sheet is None else batch.append_column(SHEET, pa.repeat(sheet, len(batch)))


def is_cells(array: pa.Array) -> bool:
    return bool(pa.types.is_struct(array.type) and array.type.get_field_index(TEXT) == 0)


def parts_of(array: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """Split cells into their texts and their kinds. The kinds are None if all are `TEXT`."""
    texts, *kinds = array.flatten()
    return texts, kinds[0] if kinds and pc.max(kinds[0]).as_py() else None


def as_cells(array: pa.Array) -> pa.Array:
    """Convert cells or a typed array to cells of one Arrow type, so that they can be joined."""
    if is_cells(array):
        if array.type.num_fields == 2:
            return array
        texts, kind = array.flatten()[0], CellKind.TEXT
    elif pa.types.is_nested(array.type):
        return cells([value if value is None else JsonCell(value) for value in array.to_pylist()])
    else:
        is_text = pa.types.is_string(array.type) or pa.types.is_null(array.type)
        texts, kind = plain_text(array), CellKind.TEXT if is_text else CellKind.PLAIN
    return _cells_of_kind(texts, kind)


def plain_text(array: pa.Array) -> pa.Array:
    """Return cells or a typed array as text, in Starloom's own spelling."""
    if is_cells(array):
        return array.flatten()[0]
    if pa.types.is_timestamp(array.type) and array.type.tz:
        # Arrow would look up the zone, even UTC, which may fail on Windows.
        return pc.binary_join_element_wise(
            plain_text(array.cast(pa.timestamp(array.type.unit))), "Z", ""
        )
    if pa.types.is_nested(array.type):
        return plain_text(as_cells(array))
    if pa.types.is_duration(array.type):
        rate, counts = _TICKS_A_SECOND[array.type.unit], array.cast(pa.int64()).to_pylist()
        return _strings([None if n is None else _duration_text(n, rate) for n in counts])
    try:
        texts = array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise DataError(f"Its values, of type {array.type}, cannot be read as text.") from None
    if pa.types.is_timestamp(array.type) or pa.types.is_time(array.type):
        texts = pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d*[1-9])0+)(Z?)$", r"\1\2")
    return texts


def to_json(value: Any, depth: int = 0) -> str:
    """Return compact JSON that keeps every digit. A value that JSON lacks becomes a string."""
    if isinstance(value, str):
        return encode_basestring(value)
    if value is None:
        return "null"
    if type(value) is int:
        return str(value)
    if isinstance(value, list | tuple | Mapping):
        if depth >= limits.NESTING:
            raise limits.too_deep()
        if not isinstance(value, Mapping):
            return "[" + ",".join([to_json(item, depth + 1) for item in value]) + "]"
        pairs = [f"{to_json(str(key))}:{to_json(item, depth + 1)}" for key, item in value.items()]
        return "{" + ",".join(pairs) + "}"
    text = _render(value, CellKind.TEXT)[0] or ""
    if isinstance(value, Decimal):
        return text if value.is_finite() else encode_basestring(text)
    is_bare = isinstance(value, int | float) and math.isfinite(value)
    return text if is_bare else encode_basestring(text)


def _from_one_type(values: Sequence[Any], text_kind: CellKind) -> pa.Array | None:
    """Convert a column whose values have one Python type, without a loop. Return None otherwise."""
    types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return _cells_of_kind(_strings(values), text_kind)
    if types in ({bool}, {date}, {bytes}, set()):
        return pa.array(values)
    if types == {int}:
        return pa.array(values, pa.int64())
    if types == {datetime} and not any(value and value.tzinfo for value in values):
        return pa.array(values, pa.timestamp("us"))
    if types <= {int, float} or types <= {int, Decimal}:
        texts = _strings([None if value is None else str(value) for value in values])
        has_letters = pc.any(pc.match_substring_regex(texts, "[A-Za-z]")).as_py()
        is_long = float in types and pc.max(pc.binary_length(texts)).as_py() > _EXACT_FLOAT_DIGITS
        return None if has_letters or is_long else _cells_of_kind(texts, CellKind.PLAIN)
    return None


def _cells(texts: pa.Array, kinds: pa.Array) -> pa.Array:
    return pa.StructArray.from_arrays([texts, kinds], [TEXT, KIND])


def _cells_of_kind(texts: pa.Array, kind: CellKind) -> pa.Array:
    return _cells(texts, pa.repeat(pa.scalar(kind, pa.int8()), len(texts)))


def _from_rendered(rendered: list[tuple[str | None, CellKind]]) -> pa.Array:
    texts, kinds = zip(*rendered, strict=True)
    return _cells(_strings(texts), pa.array(kinds, pa.int8()))


def _encodable(text: str | None, kind: CellKind) -> tuple[str | None, CellKind]:
    try:
        (text or "").encode()
    except UnicodeEncodeError:
        return "text with half a surrogate pair", CellKind.ERROR
    return text, kind


def _strings(values: Sequence[object]) -> pa.Array:
    texts = pa.array(values, pa.large_string())
    limits.check_value(pc.max(pc.binary_length(texts)).as_py() or 0)
    return texts.cast(pa.string())


def _render(value: object, text_kind: CellKind) -> tuple[str | None, CellKind]:
    match value:
        case None | str():
            return value, text_kind
        case bool():
            return str(value).lower(), CellKind.PLAIN
        case float():
            return _render_float(value)
        case Decimal():
            return _decimal_text(value), CellKind.PLAIN
        case int() | datetime() | date() | time():
            return str(value), CellKind.PLAIN
        case timedelta():
            return _duration_text(
                value // timedelta.resolution, _TICKS_A_SECOND["us"]
            ), CellKind.PLAIN
        case ErrorCell():
            return value.text, CellKind.ERROR
        case JsonCell():
            return to_json(value.value), CellKind.JSON
        case Mapping() | list() | tuple():
            return to_json(value), CellKind.JSON
        case bytes() | bytearray() | memoryview():
            return "0x" + value.hex(), CellKind.STRING
    return str(value), CellKind.STRING


def _render_float(value: float) -> tuple[str, CellKind]:
    text = repr(value)
    digits, _, exponent = text.partition("e")
    if len(digits.replace(".", "").strip("-0")) > _EXACT_FLOAT_DIGITS:
        return text, CellKind.FLOAT
    if exponent and abs(int(exponent)) <= _EXACT_FLOAT_DIGITS:
        text = format(Decimal(text), "f")
    return text, CellKind.PLAIN


def _decimal_text(value: Decimal) -> str:
    is_near = value.is_finite() and abs(value.adjusted()) < _MOST_ZEROS
    return format(value, "f") if is_near else str(value)


def _duration_text(ticks: int, ticks_a_second: int) -> str:
    seconds, fraction = divmod(abs(ticks), ticks_a_second)
    decimals = str(ticks_a_second + fraction)[1:].rstrip("0")
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    sign = "-" if ticks < 0 else ""
    return f"{sign}{clock}.{decimals}" if decimals else sign + clock
