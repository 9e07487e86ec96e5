"""The options of the parquet source."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO

from pydantic import Field

from starloom import Part, ReadRequest
from starloom_structured.nested import NestedSource

if TYPE_CHECKING:
    import pyarrow as pa

_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_")


class ParquetSource(NestedSource):
    """Parquet files."""

    type = "parquet"
    suffixes = (".parquet", ".pq")
    pushes_down = frozenset({"columns"})

    records: str | None = Field(
        None, min_length=1, description="The dotted path to a list whose items are the rows."
    )

    def parts(self, table: str, clock: datetime) -> list[Part]:
        """Spark and Hadoop leave marker files beside the data."""
        parts = super().parts(table, clock)
        return [part for part in parts if not posixpath.basename(part.name).startswith(_MARKERS)]

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_structured.parquet.reader import read_parquet

        return read_parquet(file, self, request)
