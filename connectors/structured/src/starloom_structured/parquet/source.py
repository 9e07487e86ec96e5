"""The parquet source. It imports its reader, and so Arrow, only when a file is read."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO

from starloom import Part, ReadRequest, SourceError
from starloom_structured.parquet.options import ParquetOptions
from starloom_structured.parquet.partitions import is_partition, partition_values

if TYPE_CHECKING:
    import pyarrow as pa

# Spark and Hadoop leave these files beside the data.
_NOT_DATA = re.compile(
    r"(?:^|/)(?:_temporary/|_(?:SUCCESS|(?:common_)?metadata|started_|committed_)[^/]*$)"
)
_FIXED_FOLDERS = re.compile(r"(?:[^*?\[=/]+(?:/|$))*")


class ParquetSource(ParquetOptions):
    """Parquet files."""

    type = "parquet"

    def parts(self, table: str, clock: datetime) -> list[Part]:
        parts = {part.name: part for part in super().parts(table, clock)}
        if table not in parts:
            parts |= {part.name: part for part in self._partitioned(table, clock)}
        if len(parts) > 1:
            self._refuse_delta_table(table, clock)
        return [part for name, part in sorted(parts.items()) if not _NOT_DATA.search(name)]

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_structured.parquet.columns import with_constants
        from starloom_structured.parquet.reader import read_parquet

        assert request.part is not None
        grouped = set(map(str.lower, re.compile(self.file_pattern or "").groupindex))
        values = partition_values(request.part.name)
        constants = {name: text for name, text in values.items() if name.lower() not in grouped}
        return (with_constants(batch, constants) for batch in read_parquet(file, self, request))

    def _partitioned(self, table: str, clock: datetime) -> Iterator[Part]:
        """Yield the files in a folder's partitions, which are subfolders such as `year=2025`."""
        if not re.search(r"[*?\[]", table):
            for part in super().parts(posixpath.join(table, "*=*/**/*"), clock):
                folders = posixpath.relpath(part.name, table).split("/")[:-1]
                if folders and all(map(is_partition, folders)):
                    yield part

    def _refuse_delta_table(self, table: str, clock: datetime) -> None:
        folder, logs = "".join(_FIXED_FOLDERS.findall(table)[:1]), []
        with suppress(SourceError):  # Not every folder may be listed.
            logs = super().parts(posixpath.join(folder, "_delta_log/*.json"), clock)
        if any("_delta_log/" in log.name for log in logs):
            raise SourceError(
                f"'{table}' is a Delta Lake table, whose files also hold rows that were changed "
                "or deleted since. Export it as plain Parquet."
            )
