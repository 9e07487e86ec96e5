"""Reads one table of a source for a test, with any request, and gives each value as text."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from starloom import DataType, Part, ReadRequest
from starloom.batches import NOTES, plain_text, simplified
from starloom.testing.models import Given, model_of, project_of

TextRow: TypeAlias = dict[str, str]
"""One row, with each value as text. A NULL has no entry."""

_NAME = "Tried"


class SourceTable:
    def __init__(self, options: Given, table: str, folder: Path) -> None:
        pipeline = {"source": _NAME, "table": table, "key": [], "allow_empty": True}
        sections = {"sources": {_NAME: options}, "pipelines": {_NAME: pipeline}}
        self._project = project_of(folder, **sections)
        self.source, self.name = model_of(folder, **sections).source(_NAME), table
        self.warnings: list[str] = []
        self.states: list[dict[str, Any]] = []

    @cached_property
    def types(self) -> dict[str, DataType]:
        """The type that a run gives each column when it loads the table."""
        loaded = self._project.preview(_NAME, step=0, limit=0, from_source=True).steps[0]
        return {each.name: each.type for each in loaded.columns if each.name in self.columns}

    @cached_property
    def whole(self) -> list[pa.RecordBatch]:
        return self.batches()

    @cached_property
    def columns(self) -> list[str]:
        return columns_of(self.whole)

    @cached_property
    def rows(self) -> list[TextRow]:
        return rows_of(self.whole)

    def parts(self) -> list[Part] | None:
        return self.source.parts(self.name, datetime.now(UTC))

    def batches(self, **asked: Any) -> list[pa.RecordBatch]:
        """Read with these fields in the request. It reads all parts, unless `part` names one."""
        request = ReadRequest(self.name, warn=self.warnings.append, allow_empty=True, **asked)
        parts = None if request.part else self.parts()
        found: list[pa.RecordBatch] = []
        for part in [request.part] if parts is None else parts:
            self.states.append(state := dict[str, Any]())
            found += self.source.read(replace(request, part=part, state=state))
        assert all(isinstance(each, pa.RecordBatch) for each in found), (
            "`read` must yield Arrow record batches. For a table, yield from its `to_batches()`."
        )
        return found


def columns_of(batches: list[pa.RecordBatch]) -> list[str]:
    found = (name for batch in batches for name in batch.column_names if name not in NOTES)
    return list(dict.fromkeys(found))


def rows_of(batches: list[pa.RecordBatch]) -> list[TextRow]:
    rows = []
    for batch in batches:
        columns = {name: _texts(batch[name]) for name in columns_of([batch])}
        rows += [
            {name: text for name, texts in columns.items() if (text := texts[at])}
            for at in range(len(batch))
        ]
    return rows


def first_missing(wanted: Iterable[TextRow], found: Iterable[TextRow]) -> str | None:
    """Return the first row that is in `wanted` but not in `found`, if there is one."""
    return next(iter(_counted(wanted) - _counted(found)), None)


def _counted(rows: Iterable[TextRow]) -> Counter[str]:
    return Counter(json.dumps(row, sort_keys=True, ensure_ascii=False) for row in rows)


def _texts(array: pa.Array) -> list[str | None]:
    if (array := simplified(array)).type == pa.binary():
        return [value and f"0x{value.hex()}" for value in array.to_pylist()]
    return list(plain_text(array).to_pylist())
