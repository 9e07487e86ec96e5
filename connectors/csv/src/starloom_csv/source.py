"""The csv source. It imports its reader, and so Arrow, only when a file is read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from starloom import ReadRequest
from starloom_csv.options import CsvOptions

if TYPE_CHECKING:
    import pyarrow as pa


class CsvSource(CsvOptions):
    """Delimited text files."""

    type = "csv"

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_csv.reader import read_csv

        return read_csv(file, self, request)
