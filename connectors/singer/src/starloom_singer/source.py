"""The singer source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from starloom import ReadRequest, TableInfo
from starloom_singer.options import SingerOptions

if TYPE_CHECKING:
    import pyarrow as pa


class SingerSource(SingerOptions):
    """A Singer tap. A table is one of its streams."""

    type = "singer"
    operational_options = ("max_wait",)
    harmless_options = frozenset({"command.0", "config.start_date", "max_wait"})
    sparse = True
    repeats_keys = True
    pushes_down = frozenset({"columns"})

    def tables(self) -> list[str]:
        return [stream.id for stream in self.catalog.streams]

    def describe(self, table: str) -> TableInfo:
        return self.catalog.stream(table).describe()

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_singer.reader import read_stream

        return read_stream(self, request)
