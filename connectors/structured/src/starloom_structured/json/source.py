"""The options of the json source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from pydantic import Field

from starloom import ReadRequest
from starloom_structured.nested import NestedSource

if TYPE_CHECKING:
    import pyarrow as pa


class JsonSource(NestedSource):
    """JSON documents, or JSON Lines."""

    type = "json"
    harmless_options = frozenset({"*"})
    suffixes = (".json", ".jsonl", ".ndjson")
    sparse = True

    records: str | None = Field(
        None, min_length=1, description="The dotted path to the rows, such as `data.orders`."
    )
    lines: bool | None = Field(
        None,
        description="Whether each line is a document. By default it is in `.jsonl` and `.ndjson` "
        "files.",
    )
    encoding: str = Field(
        "utf-8", description="The encoding of files that have no byte-order mark."
    )

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_structured.json.reader import read_json

        return read_json(file, self, request)
