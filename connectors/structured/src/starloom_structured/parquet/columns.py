"""Flattens nested Arrow columns. A struct's fields become columns, and lists and maps become
JSON."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from starloom import DataError, ReadRequest
from starloom.batches import parse_json, plain_text, text_cells, to_json
from starloom_structured.nested import listed

_LISTS = (
    pa.ListArray,
    pa.LargeListArray,
    pa.FixedSizeListArray,
    pa.ListViewArray,
    pa.LargeListViewArray,
)


class Flattening:
    def __init__(self, request: ReadRequest, flatten: bool) -> None:
        self._json = {name.lower() for name, type_ in request.types.items() if type_.kind == "json"}
        self._wanted = request.columns and {name.lower() for name in request.columns}
        self._flatten = flatten

    def wants(self, field: pa.Field) -> bool:
        return any(
            self._is_wanted(name) for name, _ in self._leaves(field.name, pa.nulls(0, field.type))
        )

    def flat(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        leaves = [
            leaf
            for name, array in zip(batch.column_names, batch.columns, strict=True)
            for leaf in self._leaves(name, array)
        ]
        names = [name for name, _ in leaves]
        arrays = [
            _as_json(array) if pa.types.is_nested(array.type) else array for _, array in leaves
        ]
        return pa.RecordBatch.from_arrays(arrays, names)

    def _is_wanted(self, name: str) -> bool:
        """Test whether a column is asked for. The model knows a repeated name with a number after
        it."""
        name = name.strip().lower()
        return not self._wanted or any(name in (w, w.rpartition("_")[0]) for w in self._wanted)

    def _leaves(self, name: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        if isinstance(array, pa.ExtensionArray) and pa.types.is_nested(array.type.storage_type):
            array = array.storage
        if pa.types.is_struct(array.type) and self._flatten and name.lower() not in self._json:
            for field, child in zip(array.type, array.flatten(), strict=True):
                yield from self._leaves(f"{name}_{field.name}", child)
        else:
            yield name, array


def records_at(batch: pa.RecordBatch, path: str | None) -> pa.RecordBatch:
    if not path:
        return batch
    array = batch.to_struct_array()
    for step in path.split("."):
        fields = array.type.names if pa.types.is_struct(array.type) else []
        if step not in fields:
            raise DataError(f"`records` leads to no '{step}'. In its place is {listed(fields)}.")
        array = array.flatten()[fields.index(step)].drop_null()
        while isinstance(array, _LISTS) and not isinstance(array, pa.MapArray):
            array = array.flatten()
    if pa.types.is_struct(array.type):
        return pa.RecordBatch.from_arrays(array.flatten(), array.type.names)
    return pa.record_batch({"value": array})


def with_constants(batch: pa.RecordBatch, texts: dict[str, str | None]) -> pa.RecordBatch:
    """Add a column for each text, unless the batch already has a column of that name."""
    own = set(map(str.lower, batch.column_names))
    for name, text in texts.items():
        if name.lower() not in own:
            column = pa.repeat(pa.scalar(text, pa.string()), len(batch))
            batch = batch.append_column(name, text_cells(column))
    return batch


def _as_json(array: pa.Array) -> pa.Array:
    texts = [None if value is None else to_json(value) for value in _values(array)]
    return pa.array(texts, pa.string()).cast(pa.json_())


def _values(array: pa.Array) -> list[Any]:
    """Convert to Python values. `to_pylist` will not do: it fails on nanoseconds, gives maps as
    pairs, and adds digits to a float32."""
    type_ = array.type
    if pa.types.is_dictionary(type_):
        return _values(array.dictionary_decode())
    if pa.types.is_map(type_):
        entries = pa.list_(pa.struct([type_.key_field, type_.item_field]))
        return [None if pairs is None else _object(pairs) for pairs in _values(array.view(entries))]
    if pa.types.is_struct(type_):
        rows = zip(array.is_valid().to_pylist(), *map(_values, array.flatten()), strict=True)
        names = type_.names
        return [dict(zip(names, row, strict=True)) if valid else None for valid, *row in rows]
    if isinstance(array, _LISTS):
        items, lengths = iter(_values(array.flatten())), pc.list_value_length(array).to_pylist()
        return [None if length is None else list(islice(items, length)) for length in lengths]
    if pa.types.is_temporal(type_):
        array = plain_text(array)
    elif type_ in (pa.float16(), pa.float32()):
        array = array.cast(pa.string()).cast(pa.float64())
    values: list[Any] = array.to_pylist()
    return [text and parse_json(text) for text in values] if type_ == pa.json_() else values


def _object(entries: list[dict[str, Any]]) -> Any:
    """Convert a map's entries to a dict. If a key occurs twice, they stay a list."""
    pairs = (entry.values() for entry in entries)
    fields = {key if isinstance(key, str) else to_json(key).strip('"'): item for key, item in pairs}
    return fields if len(fields) == len(entries) else entries
