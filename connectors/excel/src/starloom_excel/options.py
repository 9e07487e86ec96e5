"""The options of the excel source."""

from __future__ import annotations

import re
from typing import Literal

from pydantic import Field

from starloom.files import FileSource, LayoutOptions

_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xlsb", ".xls", ".ods")
WORKBOOK = rf".*(?:{'|'.join(map(re.escape, _SUFFIXES))}|\.xls\*)(?:\.(?:gz|bz2|xz|zst|zip))?"
_FILES_AND_SHEET = re.compile(rf"({WORKBOOK})(?:/([^/]+))?", re.IGNORECASE)


class ExcelOptions(LayoutOptions, FileSource):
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
        """Return the table's sheet or glob of sheets, or None if it names only workbooks."""
        named = _FILES_AND_SHEET.fullmatch(table)
        return named[2] if named else table
