"""The xml source. It imports its reader, and so Arrow, only when a file is read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from starloom import ReadRequest
from starloom_structured.xml.options import XmlOptions

if TYPE_CHECKING:
    import pyarrow as pa


class XmlSource(XmlOptions):
    """XML documents."""

    type = "xml"

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_structured.xml.reader import read_xml

        assert request.part is not None
        return read_xml(file, partial(self.open, request.part.name), self, request)
