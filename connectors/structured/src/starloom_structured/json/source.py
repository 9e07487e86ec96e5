"""The json source. It imports its reader, and so Arrow, only when a file is read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from starloom import ReadRequest
from starloom_structured.json.options import JsonOptions

if TYPE_CHECKING:
    import pyarrow as pa


class JsonSource(JsonOptions):
    """JSON documents, or JSON Lines."""

    type = "json"

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_structured.json.reader import read_json

        return read_json(file, self, request)
