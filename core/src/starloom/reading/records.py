"""Turns nested records from JSON, XML or an API into batches of flat columns."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, count, islice
from types import GenericAlias, NoneType
from typing import Any

import pyarrow as pa

from starloom import names
from starloom.datatypes import DataType
from starloom.errors import DataError
from starloom.reading import limits
from starloom.reading.cells import JsonCell, batch_of, cells

BATCH_ROWS = 10_000
"""The most records that `record_batches` puts in one batch."""
_EARLY_CHECKS = (1, 100)
OWN_TEXT = "#text"
"""The key for an object's own value, such as an XML element's text. It gets the object's name."""

_Path = tuple[str, ...]
_NO_FIELDS: dict[str, Any] = {}


@dataclass(frozen=True)
class BadRecord:
    """Stands for a record that could not be read, so that `on_bad_row` decides about it."""

    problem: str
    """What is wrong with the record."""
    text: str
    """The record as the source wrote it."""


@dataclass(frozen=True)
class NumberedRecord:
    """A record with a row number other than its position, such as its line in the file."""

    row: int
    """The value of `_row` for this record."""
    record: Any
    """The record itself."""


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, keeping every digit. Raise ValueError if it is invalid or repeats a key."""
    try:
        if isinstance(text, str):
            return _DECODER.decode(text.removeprefix("\ufeff"))
        return json.loads(text, parse_float=Decimal, object_pairs_hook=_object)
    except RecursionError:
        raise limits.too_deep() from None
    except ArithmeticError:
        raise ValueError("a number has too great an exponent") from None


def record_batches(
    records: Iterable[Any],
    types: Mapping[str, DataType],
    *,
    flatten: bool = True,
    numbers_in_text: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Turn JSON-like records into batches. If there are none, yield one empty batch.

    Objects are flattened to `parent_child` columns. Lists stay JSON, as do objects that `types`
    declares as JSON. A record that is not an object becomes the column `value`.
    """
    return Flattener(types, flatten=flatten, numbers_in_text=numbers_in_text).batches(records)


class Flattener:
    """Does the work of `record_batches` in several calls, and tells which fields it has met.

    A field is named by its path, the keys that lead to it.
    """

    def __init__(
        self, types: Mapping[str, DataType], *, flatten: bool = True, numbers_in_text: bool = False
    ) -> None:
        """The arguments mean what they do in `record_batches`."""
        self._json = {names.fold(name) for name, type_ in types.items() if type_.kind == "json"}
        self._flatten, self._numbers_in_text = flatten, numbers_in_text
        self._names: dict[_Path, str] = {}
        self._spellings: dict[str, str] = {}
        self._types: dict[_Path, set[Any]] = defaultdict(set)
        self._unchecked: list[Any] = []
        """The current batch, until its width has been checked."""
        self._keys_met = 0

    def batches(self, records: Iterable[Any]) -> Iterator[pa.RecordBatch]:
        """Turn records into batches. If there are none, yield one empty batch."""
        first = 1
        for chunk in self._chunks(iter(records)):
            rows = [
                each.row if isinstance(each, NumberedRecord) else position
                for position, each in enumerate(chunk, first)
            ]
            first += len(chunk)
            chunk = _without_numbers(chunk)
            bad = [each if isinstance(each, BadRecord) else None for each in chunk]
            flat = self._columns([_NO_FIELDS if isinstance(r, BadRecord) else r for r in chunk])
            yield batch_of(
                {name: cells(flat[name], numbers_in_text=self._numbers_in_text) for name in flat},
                rows=rows,
                problems=[b and b.problem for b in bad] if any(bad) else None,
                raw=[b and b.text for b in bad] if any(bad) else None,
            )

    def field_types(self) -> dict[tuple[str, ...], set[Any]]:
        """Return the Python types that each field's values have had, leaving out None.

        A list of strings counts as both `list` and `list[str]`. A flattened object counts as
        `dict`, and a value that is kept whole as `JsonCell`.
        """
        return {path: types - {NoneType} for path, types in self._types.items()}

    def column_of(self, path: tuple[str, ...]) -> str:
        """Return the column of a field that has been met, and is not a flattened object."""
        return self._names[path]

    def _chunks(self, records: Iterator[Any]) -> Iterator[list[Any]]:
        """Group records into batches. The first few are checked early, so that records that are
        too wide are refused before they fill the memory."""
        chunk: list[Any] = []
        for size in _EARLY_CHECKS:
            chunk += islice(records, min(size, BATCH_ROWS) - len(chunk))
            if len(chunk) == size:
                self._check_width(_without_numbers(chunk))
        chunk += islice(records, BATCH_ROWS - len(chunk))
        yield chunk  # Even if it is empty, as a source must yield one batch for an empty table.
        while chunk := list(islice(records, BATCH_ROWS)):
            yield chunk

    def _check_width(self, records: list[Any]) -> None:
        """Enforce the limits on columns, in time that grows with the values and not with all
        cells."""
        columns, values = set(self._spellings), 0
        for name, number in self._counts([each for each in records if isinstance(each, dict)], ()):
            columns.add(name)
            values += number
            limits.check_columns(len(columns))
        limits.check_sparsity(len(columns), len(records), values)

    def _counts(self, objects: list[dict[str, Any]], parent: _Path) -> Iterator[tuple[str, int]]:
        """Yield each column's folded name, and the number of objects that have it."""
        if len(parent) >= limits.NESTING:
            raise limits.too_deep()
        fields = defaultdict[str, list[Any]](list)
        for each in objects:
            for key, value in each.items():
                fields[key].append(value)
            limits.check_columns(len(fields))
        for key, values in fields.items():
            name = names.fold(_joined(path := (*parent, key)))
            is_flattened = self._flatten and name not in self._json
            if inner := [value for value in values if is_flattened and type(value) is dict]:
                yield from self._counts(inner, path)
            else:
                yield name, len(values)

    def _columns(self, records: list[Any]) -> dict[str, list[Any]]:
        """Flatten the records. Fields whose names differ only in letter case share a column, unless
        one record has both."""
        objects = [each if isinstance(each, dict) else {OWN_TEXT: each} for each in records]
        self._unchecked, self._keys_met = objects, 0
        columns: dict[str, list[Any]] = {}
        for path, values in self._fields(objects, ()):
            is_new = path not in self._names
            name = self._name(path)
            if name in columns and not _overlap(columns[name], values):
                values = [b if a is None else a for a, b in zip(columns[name], values, strict=True)]
            elif name in columns:
                if not is_new or name == _joined(path):
                    raise DataError(
                        f"Two fields of one record both give the column '{name}'; one is "
                        f"'{'.'.join(path)}'. Set `flatten: false`, or declare their parent as "
                        "json in `types`."
                    )
                name = self._rename(path)
            columns[name] = values
        return columns

    def _fields(
        self, objects: list[dict[str, Any]], parent: _Path
    ) -> Iterator[tuple[_Path, list[Any]]]:
        """Yield the path and the values of each field. An object that is sometimes null gives only
        its children's columns."""
        if len(parent) >= limits.NESTING:
            raise limits.too_deep()
        keys = dict.fromkeys(chain.from_iterable(objects))
        self._keys_met += len(keys)
        if self._unchecked and max(self._keys_met, len(self._names)) > limits.SPARSE_COLUMNS:
            self._check_width(self._unchecked)
            self._unchecked = []
        for key in keys:
            path, values = (*parent, key), [each.get(key) for each in objects]
            if names.fold(_joined(path)) in self._json:
                self._types[path].add(JsonCell)
                yield path, [value if value is None else JsonCell(value) for value in values]
                continue
            types, inner = self._types_of(values), None
            self._types[path] |= types
            if dict in types:
                inner = [value if type(value) is dict else _NO_FIELDS for value in values]
                values = [None if type(value) is dict else value for value in values]
            if dict not in self._types[path] or values.count(None) < len(values):
                yield path, values
            if inner:
                yield from self._fields(inner, path)

    def _types_of(self, values: list[Any]) -> set[Any]:
        types: set[Any] = set(map(type, values))
        if list in types:
            items = chain.from_iterable(value for value in values if type(value) is list)
            types |= {GenericAlias(list, each) for each in set(map(type, items)) - {NoneType}}
        return types if self._flatten else {JsonCell if each is dict else each for each in types}

    def _name(self, path: _Path) -> str:
        if path not in self._names:
            name = _joined(path)
            self._names[path] = self._spellings.setdefault(names.fold(name), name)
            limits.check_columns(len(self._spellings))
        return self._names[path]

    def _rename(self, path: _Path) -> str:
        numbered = (f"{_joined(path)}_{number}" for number in count(2))
        name = next(name for name in numbered if names.fold(name) not in self._spellings)
        self._names[path] = self._spellings[names.fold(name)] = name
        return name


def _without_numbers(records: list[Any]) -> list[Any]:
    return [each.record if isinstance(each, NumberedRecord) else each for each in records]


def _joined(path: _Path) -> str:
    return "_".join(key.strip() for key in path if key != OWN_TEXT) or "value"


def _overlap(some: list[Any], others: list[Any]) -> bool:
    return any(a is not None and b is not None for a, b in zip(some, others, strict=True))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key '{key}' twice")
    return record


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_object)
