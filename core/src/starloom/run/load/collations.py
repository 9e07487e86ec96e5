"""The collations that a source has given the columns of a load."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import pyarrow as pa

from starloom import names
from starloom.datatypes import TEXT
from starloom.errors import SourceError
from starloom.plugin.collation import Collation
from starloom.reading.values.column import ColumnReader
from starloom.run.load.spec import LoadSpec, ReadSplit
from starloom.run.state import StoredColumn, fingerprint


class Collations:
    def __init__(self, spec: LoadSpec, stored: Iterable[StoredColumn]) -> None:
        self._spec = spec
        self._stored = {names.fold(column.name): column.collation for column in stored}
        self._given: dict[str, tuple[ReadSplit, Collation | None]] = {}

    def note(
        self, piece: ReadSplit, schema: pa.Schema, readers: Mapping[int, ColumnReader]
    ) -> None:
        """Of several tables that fill one column, the first decides."""
        for position, reader in readers.items():
            given = Collation.of(schema.field(position))
            first, known = self._given.setdefault(names.fold(reader.name), (piece, given))
            if given != known and self._decides(reader.name):
                raise SourceError(
                    f"{first} and {piece} compare the text of '{reader.name}' in different ways, "
                    "which decides what rows are loaded. Read them with `sql` that gives the "
                    "column one collation, or in a pipeline each."
                )

    def of(self, reader: ColumnReader) -> Collation | None:
        name = names.fold(reader.name)
        found = self._given[name][1] if name in self._given else self._stored.get(name)
        return found if reader.type == TEXT else None

    @property
    def deciding(self) -> str:
        found = {
            name: str(each)
            for name, (_, each) in self._given.items()
            if each and self._decides(name)
            if not each.is_uniform or names.find(name, self._spec.filter_columns)
        }
        return fingerprint(sorted(found.items())) if found else ""

    def _decides(self, column: str) -> bool:
        spec = self._spec
        identity = [*spec.key, *spec.pipeline.replace_by] if spec.mode == "incremental" else []
        return bool(names.find(column, [*identity, *spec.filter_columns]))
