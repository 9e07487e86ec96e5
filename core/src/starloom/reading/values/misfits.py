"""Says why values do not fit their column's type, and what to do about them."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import DataType
from starloom.reading.options import NO_OPTIONS, ValueOptions
from starloom.reading.values import amounts, kernels as k
from starloom.reading.values.shape import Shape

_MOST_SHOWN = 80
_NULL = " If it means no value, list it in `null_values`."
_TEXT = " To let the column become text, say so in `types`."
_ZONE = " (A local time fails too if daylight saving skips or repeats it.)"
_SIDES = " Give each mark its sign on the source, as in `amount_marks: {CR: 1, DR: -1}`."
_DASH = ' List a dash in `null_values`, or make it zero with `amount_marks: {"-": 0}`.'
_OTHER_MARKS = (
    " Earlier values differ from it in their currency or percent sign. To load both, list the "
    "currencies in `amount_marks`, or declare the column's type in `types`."
)


def reasons(name: str, type_: DataType, texts: pa.Array, advice: pa.Array | str) -> pa.Array:
    """Build the message for each bad text. It is NULL where the text is NULL."""
    shown = pc.utf8_slice_codeunits(texts, 0, _MOST_SHOWN)
    return k.join("'", shown, f"' in '{name}' does not fit the type {type_}.", advice)


def advice(
    texts: pa.Array, type_: DataType, published: Shape | None, options: ValueOptions
) -> pa.Array | str:
    """Return advice for each of the trimmed texts, or one sentence for all of them."""
    has_options = options is not NO_OPTIONS
    found = ""
    if published:
        found = _NULL + _TEXT if has_options else _TEXT
    if type_.kind == "timestamptz":
        return _ZONE + found
    if not (type_.is_number and has_options):
        return found
    each = pc.if_else(amounts.is_bare_dash(texts, {}), _DASH, found)
    each = pc.if_else(k.matches(texts, amounts.DEBIT_OR_CREDIT), _SIDES, each)
    if published and k.some(has_digits := pc.match_substring_regex(texts, r"\d")):
        agrees = amounts.agrees(k.only(texts, has_digits), published, options.amount_marks)
        return pc.if_else(agrees.fill_null(True), each, _OTHER_MARKS)
    return each
