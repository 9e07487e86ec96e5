"""Converts drivers' values to Arrow. Values that do not fit their column's type become cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from starloom import DataType, SourceError
from starloom.batches import cells, text_cells

Values: TypeAlias = "Sequence[Any] | pa.Array"
Convert: TypeAlias = Callable[[Values], "pa.Array"]

_CLASSES = {"text": str, "integer": int, "float": float, "boolean": bool, "date": date}


def classes_of(values: Values) -> set[type]:
    return set(map(type, values)) - {type(None)}


def untyped(values: Values) -> pa.Array:
    """Convert a column that may hold any value. Its text may turn out to be dates."""
    return cells(values, numbers_in_text=False)


def by_value(values: Values) -> pa.Array:
    """Convert a column that has one type in the database, by inferring it from the values."""
    classes = classes_of(values)
    if classes == {datetime} and len({not each.tzinfo for each in values if each}) == 1:
        is_zoned = next(filter(None, values)).tzinfo
        return pa.array(values, DataType("timestamptz" if is_zoned else "timestamp").arrow())
    if classes and classes <= {bytes, bytearray, memoryview}:
        return _array(values, pa.binary())
    if classes == {str}:
        return _array(values, pa.string())
    return pa.array(values, pa.float64()) if classes == {float} else untyped(values)


def typed(type_: DataType) -> Convert:
    def convert(values: Values) -> pa.Array:
        if isinstance(values, pa.Array):
            return values
        classes = classes_of(values)
        if type_.kind == "decimal" and not type_.precision:
            return by_value(values)
        # Arrow would silently truncate a float to an integer, and a timestamp to its date.
        if classes <= {Decimal if type_.kind == "decimal" else _CLASSES.get(type_.kind)}:
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
                return _array(values, type_.arrow())
        return by_value(values)

    return convert


def single_floats(values: Values) -> pa.Array:
    """Keep single precision, so that the core writes 0.1 and not 0.10000000149."""
    return pa.array(values, pa.float32())


def parsed(type_: DataType) -> Convert:
    """Return a converter for ISO text. A timestamptz must be in UTC, without an offset."""

    def convert(values: Values) -> pa.Array:
        texts = values if isinstance(values, pa.Array) else _array(values, pa.string())
        if type_.kind == "json":
            return pa.ExtensionArray.from_storage(pa.json_(), texts)
        return _numbers(texts, type_) if type_.is_number else _others(texts, type_)

    return convert


def _numbers(texts: pa.Array, type_: DataType) -> pa.Array:
    if type_.kind != "decimal" or type_.precision:
        with suppress(pa.ArrowInvalid):
            return texts.cast(type_.arrow())
    if pc.any(pc.match_substring_regex(texts, "NaN|Infinity")).as_py():
        return cells([text and Decimal(text) for text in texts.to_pylist()])
    return text_cells(texts)


def _others(texts: pa.Array, type_: DataType) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return _cast(texts, type_)
    texts = pc.replace_substring_regex(texts, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    with suppress(pa.ArrowInvalid):
        return _cast(texts, type_)
    if type_.kind == "timestamptz":
        texts = pc.replace_substring_regex(texts, r"(\d)( BC)?$", r"\1Z\2")
    return untyped(texts.to_pylist())


def _cast(texts: pa.Array, type_: DataType) -> pa.Array:
    if type_.kind == "time":
        texts = pc.binary_join_element_wise("1970-01-01", texts, " ")
    if type_.kind in ("time", "timestamptz"):
        texts = texts.cast(pa.timestamp("us"))
    return texts.cast(type_.arrow())


def _array(values: Values, type_: pa.DataType) -> pa.Array:
    array = pa.array(values, type_)
    if isinstance(array, pa.ChunkedArray):
        raise SourceError("One batch of a column is past 2 GB. Set a lower `batch_rows`.")
    return array
