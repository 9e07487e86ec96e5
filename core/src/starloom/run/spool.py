"""Holds batches in a temporary file, until it is their turn to go into the warehouse."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from starloom.plugin.relation import Column

if TYPE_CHECKING:
    import pyarrow as pa

# A small read needs no file, of which a process may have only so many open.
_BYTES_IN_MEMORY = 2**18


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._columns: list[Column] = []

    def take(self, columns: Sequence[Column], batches: Iterator[pa.RecordBatch]) -> None:
        """Write the batches to the file, in place of any that it holds."""
        import pyarrow as pa

        self._columns = list(columns)
        self._file.seek(0)
        self._file.truncate()
        schema = pa.schema([(column.name, column.type.arrow()) for column in columns])
        with pa.ipc.new_stream(self._file, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    def replay(self, sink: Callable[[list[Column], Iterator[pa.RecordBatch]], None]) -> None:
        import pyarrow as pa

        self._file.seek(0)
        sink(self._columns, iter(pa.ipc.open_stream(self._file)))

    def close(self) -> None:
        self._file.close()
