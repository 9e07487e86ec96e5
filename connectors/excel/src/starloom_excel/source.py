"""The options of the excel source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO, Literal

from pydantic import Field

from starloom import Part, ReadRequest
from starloom.files import FileSource, LayoutOptions

if TYPE_CHECKING:
    import pyarrow as pa

_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xlsb", ".xls", ".ods")
_WORKBOOK = rf".*(?:{'|'.join(map(re.escape, _SUFFIXES))}|\.xls\*)(?:\.(?:gz|bz2|xz|zst|zip))?"
_FILES_AND_SHEET = re.compile(rf"({_WORKBOOK})(?:/([^/]+))?", re.IGNORECASE)


class ExcelSource(LayoutOptions, FileSource):
    """Excel and OpenDocument workbooks."""

    type = "excel"
    harmless_options = frozenset({"*"})
    suffixes = _SUFFIXES
    may_be_blank = False

    range: str | None = Field(
        None,
        min_length=1,
        description="The cells to read, such as `B4:N20`, or the name of a range or table.",
    )
    merged_cells: Literal["first", "fill"] | bool | None = Field(
        None,
        description="`fill` (or true) repeats a merged value in every cell that it covers, and "
        "`first` (or false) leaves those NULL. By default, text and dates are repeated down their "
        "rows, and a number stops the run.",
    )
    hidden_sheets: bool = Field(False, description="Whether a glob of sheets includes hidden ones.")

    def files_of(self, table: str) -> str:
        named = _FILES_AND_SHEET.fullmatch(table)
        return named[1] if named else ""

    def sheets_of(self, table: str) -> str | None:
        """A sheet or a glob of sheets; None if the table names only workbooks."""
        named = _FILES_AND_SHEET.fullmatch(table)
        return named[2] if named else table

    def parts(self, table: str, clock: datetime) -> list[Part]:
        parts = super().parts(table, clock)
        return [part for part in parts if self._is_workbook(part.name)]

    def tables(self) -> list[str]:
        from starloom_excel.reader import sheet_names

        is_folder = not re.fullmatch(_WORKBOOK, self.path, re.IGNORECASE)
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
        """A file that `path` itself names is one, whatever its name ends in."""
        return name in self.path or bool(re.fullmatch(_WORKBOOK, name, re.IGNORECASE))
