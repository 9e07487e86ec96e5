"""The excel source. It imports its reader, and so Arrow, only when a file is read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO

from starloom import Part, ReadRequest
from starloom_excel.options import WORKBOOK, ExcelOptions

if TYPE_CHECKING:
    import pyarrow as pa


class ExcelSource(ExcelOptions):
    """Excel and OpenDocument workbooks."""

    type = "excel"

    def parts(self, table: str, clock: datetime) -> list[Part]:
        parts = super().parts(table, clock)
        return [part for part in parts if self._is_workbook(part.name)]

    def tables(self) -> list[str]:
        from starloom_excel.reader import sheet_names

        is_folder = not re.fullmatch(WORKBOOK, self.path, re.IGNORECASE)
        tables: dict[str, None] = {}
        for name in super().tables():
            with self.open(name) as file:
                if not file.read(1):  # It has no sheets yet, and must not hide the others.
                    tables[name] = None
                    continue
                file.seek(0)
                for sheet in sheet_names(file, self):
                    tables[f"{name}/{sheet}" if is_folder else sheet] = None
        return list(tables)

    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_excel.reader import read_workbook

        return read_workbook(file, self, request)

    def _is_workbook(self, name: str) -> bool:
        """A file that `path` itself names counts as a workbook, whatever its extension."""
        return name in self.path or bool(re.fullmatch(WORKBOOK, name, re.IGNORECASE))
