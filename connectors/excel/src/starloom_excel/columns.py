"""Turns the values of a sheet's column into cells."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import cells, kernels as k, number_cells

_EXACT_INTEGERS = 2**53
_EXACT_FLOAT_DIGITS = 15


def column_of(values: Sequence[Any]) -> pa.Array:
    types = set(map(type, values))
    if str in types:
        values = [None if value == "" else value for value in values]
        types = set(map(type, values)) - {type(None)}
    if types == {float} and (numbers := _numbers(pa.array(values, pa.float64()))) is not None:
        return numbers
    if types >= {date, datetime} and str not in types:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    return cells(plain(values) if float in types else values)


def plain(values: Sequence[Any]) -> list[Any]:
    """Turn whole floats into integers, since a workbook has only one type of number."""
    return [
        (int(value) if value.is_integer() and abs(value) <= _EXACT_INTEGERS else value)
        if type(value) is float
        else (None if value == "" else value)
        for value in values
    ]


def _numbers(floats: pa.Array) -> pa.Array | None:
    """Convert floats without a loop if all are whole, or all have a short decimal form."""
    if not k.every(pc.less_equal(pc.abs(floats), float(_EXACT_INTEGERS))):
        return None
    if k.every(pc.equal(pc.floor(floats), floats)):
        return floats.cast(pa.int64())
    texts = pc.add(floats, 0.0).cast(pa.string())  # Adding zero turns -0 into 0.
    is_short = k.greatest(pc.binary_length(texts)) <= _EXACT_FLOAT_DIGITS
    return number_cells(texts) if is_short and not k.some(pc.match_substring(texts, "e")) else None
