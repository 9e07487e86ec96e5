"""Nested records, from JSON, XML or an API, as batches of flat columns."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa

from starloom import names
from starloom.datatypes import DataType
from starloom.errors import DataError
from starloom.reading import limits
from starloom.reading.cells import JsonCell, batch_of, cells, to_json

BATCH_ROWS = 10_000


@dataclass(frozen=True)
class BadRecord:
    """Stands for a record that could not be read, so that `on_bad_row` decides about it."""

    problem: str
    text: str


@dataclass(frozen=True)
class NumberedRecord:
    """A record whose `_row` is not its position, such as one with a line number."""

    row: int
    record: Any


def parse_json(text: str | bytes) -> Any:
    """JSON with every digit kept. Raises ValueError, also for a key that an object has twice."""
    try:
        return json.loads(text, parse_float=Decimal, object_pairs_hook=_object)
    except RecursionError:
        raise limits.too_deep() from None


def record_batches(
    records: Iterable[Any],
    types: Mapping[str, DataType],
    *,
    flatten: bool = True,
    numbers_in_text: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Objects flatten to `parent_child`; lists stay JSON, as do objects that `types` declares so.

    A record that is not an object becomes the column `value`.
    """
    flattener = _Flattener(types, flatten)
    numbered = (
        record if isinstance(record, NumberedRecord) else NumberedRecord(position, record)
        for position, record in enumerate(records, 1)
    )
    while chunk := list(islice(numbered, BATCH_ROWS)):
        bad = [each.record if isinstance(each.record, BadRecord) else None for each in chunk]
        rows = [
            {} if b else flattener.flat(each.record) for each, b in zip(chunk, bad, strict=True)
        ]
        columns = {
            name: cells([row.get(name) for row in rows], numbers_in_text=numbers_in_text)
            for name in flattener.names_in(rows)
        }
        yield batch_of(
            columns,
            rows=[each.row for each in chunk],
            problems=[b and b.problem for b in bad] if any(bad) else None,
            raw=[b and b.text for b in bad] if any(bad) else None,
        )


class _Flattener:
    def __init__(self, types: Mapping[str, DataType], flatten: bool) -> None:
        self._json = {names.fold(name) for name, type_ in types.items() if type_.kind == "json"}
        self._flatten = flatten
        self._columns: dict[tuple[str, ...], tuple[str, bool]] = {}
        self._paths: dict[str, tuple[str, ...]] = {}
        self._objects: set[str] = set()

    def flat(self, record: Any) -> dict[str, Any]:
        row: dict[str, Any] = {}
        self._add(record if isinstance(record, dict) else {"value": record}, (), row)
        return row

    def names_in(self, rows: list[dict[str, Any]]) -> list[str]:
        """An object that is sometimes null gives its children's columns, and none of its own."""
        present = set[str]().union(*rows)
        return [
            name
            for name, _ in dict.fromkeys(self._columns.values())
            if name in present
            and (name not in self._objects or any(row.get(name) is not None for row in rows))
        ]

    def _add(self, record: dict[str, Any], parent: tuple[str, ...], row: dict[str, Any]) -> None:
        if len(parent) > limits.NESTING:
            raise limits.too_deep()
        for key, value in record.items():
            path = (*parent, key)
            name, as_json = self._columns.get(path) or self._name(path)
            if as_json:
                value = value if value is None else JsonCell(value)
            elif self._flatten and isinstance(value, dict):
                self._objects.add(name)
                self._add(value, path, row)
                continue
            if name in row:
                raise DataError(
                    f"Two fields of one record both give the column '{name}': "
                    f"{to_json(record)[:200]}. "
                    "Set `flatten: false`, or declare their parent as json in `types`."
                )
            row[name] = value

    def _name(self, path: tuple[str, ...]) -> tuple[str, bool]:
        name = "_".join(path)
        first = self._paths.setdefault(names.fold(name), path)
        limits.check_columns(len(self._paths))
        self._columns[path] = "_".join(first), names.fold(name) in self._json
        return self._columns[path]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"an object has the key '{max(keys, key=keys.count)}' twice")
    return record
