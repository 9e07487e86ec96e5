"""Handles Arrow arrays that a source has typed itself."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import MAX_PRECISION
from starloom.reading.values import numbers
from starloom.reading.values.shape import Shape

_TEXTS = (pa.large_string(), pa.string_view())
_BINARIES = (pa.large_binary(), pa.binary_view())


def simplified(array: pa.Array) -> pa.Array:
    """Return the same values in the most usual of Arrow's equivalent types."""
    type_ = array.type
    if isinstance(type_, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if isinstance(type_, pa.Bool8Type):
        return array.storage.cast(pa.bool_())
    if pa.types.is_decimal(type_) and type_.scale < 0:
        return array.cast(pa.decimal256(type_.precision - type_.scale, 0))
    if isinstance(type_, pa.BaseExtensionType) and not isinstance(type_, pa.JsonType):
        return simplified(array.storage)
    if pa.types.is_dictionary(type_):
        return simplified(array.dictionary_decode())
    if pa.types.is_run_end_encoded(type_):
        return simplified(pc.run_end_decode(array))
    if type_ in _TEXTS:
        return array.cast(pa.string())
    if type_ in _BINARIES or pa.types.is_fixed_size_binary(type_):
        return array.cast(pa.binary())
    # Convert by way of text, so that 0.1 stays 0.1.
    if type_ in (pa.float16(), pa.float32()):
        return array.cast(pa.string()).cast(pa.float64())
    return array


def shape_of(array: pa.Array) -> Shape | None:
    """Return an array's shape, or None if its type does not tell and it must be read as text."""
    type_ = array.type
    if pa.types.is_integer(type_):
        return numbers.of_integers(array)
    if pa.types.is_decimal(type_):
        if type_.precision > MAX_PRECISION or not 0 <= type_.scale <= type_.precision:
            return None
        digits = type_.precision - type_.scale
        return Shape("decimal", digits, type_.scale, type_.precision > 15, percent=None)
    if pa.types.is_floating(type_):
        return Shape("float", digits=99)
    if pa.types.is_timestamp(type_) or pa.types.is_time(type_):
        # The zone is dropped first, because Arrow may not find it on Windows.
        if type_.unit == "ns" and pc.max(pc.nanosecond(array.view(pa.timestamp("ns")))).as_py():
            return Shape("text")
        if pa.types.is_time(type_):
            return Shape("time")
        return Shape("timestamptz" if type_.tz else "timestamp")
    if pa.types.is_date(type_):
        return Shape("date")
    if isinstance(type_, pa.JsonType):
        return Shape("json")
    simple = {
        pa.null(): Shape(),
        pa.string(): Shape("text"),
        pa.bool_(): Shape("boolean"),
        pa.binary(): Shape("binary"),
    }
    return simple.get(type_)
