"""Reads the binary formats, .xls and .xlsb."""

from __future__ import annotations

import io
import re
import zipfile
from datetime import datetime
from functools import cached_property, partial

import fastexcel

from starloom.batches import ErrorCell
from starloom_excel.areas import Area
from starloom_excel.book import (
    EPOCH_1904,
    USUAL_EPOCH,
    Book,
    Corrections,
    Grid,
    Name,
    calamine_rows,
)

_ERRORS = {
    "Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!",
    "Ref": "#REF!", "Value": "#VALUE!", "GettingData": "#GETTING_DATA",
}  # fmt: skip
_WORKBOOK_PROPERTIES = 153


class BinaryBook(Book):
    """Uses two libraries. python-calamine keeps each cell's type but shows errors as blanks, so
    fastexcel is asked for the errors."""

    @cached_property
    def epoch(self) -> datetime:  # type: ignore[override]
        """Neither library reports the date system, so we read it from the file."""
        is_1904 = _is_xlsb_1904 if self.data.startswith(b"PK") else _is_xls_1904
        return EPOCH_1904 if is_1904(self.data) else USUAL_EPOCH

    def names(self) -> list[Name]:
        return [
            Name(each.name, Area.parse(each.formula)) for each in self._fastexcel.defined_names()
        ]

    def grid(self, sheet: str) -> Grid:
        cells = self.workbook.get_sheet_by_name(sheet)
        ranges = cells.merged_cell_ranges
        merged = [Area(a + 1, b + 1, c + 1, d + 1) for (a, b), (c, d) in ranges or []]
        errors = self._errors(sheet, *cells.start) if cells.start else {}
        return Grid(partial(calamine_rows, cells), errors, None if ranges is None else merged)

    @cached_property
    def _fastexcel(self) -> fastexcel.ExcelReader:
        return fastexcel.read_excel(self.data)

    def _errors(self, sheet: str, top: int, left: int) -> Corrections:
        loaded = self._fastexcel.load_sheet(sheet, header_row=None, dtypes="string")
        _, failed = loaded.to_arrow_with_errors()
        errors: Corrections = {}
        for each in failed.errors if failed else []:
            if match := re.search(r"Error\((\w+)\)", each.detail):
                row, column = each.position
                error = ErrorCell(_ERRORS.get(match[1], match[1]))
                errors.setdefault(top + row + 1, {})[left + column + 1] = error
        return errors


def _is_xls_1904(data: bytes) -> bool:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, on_demand=True, logfile=io.StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from None
    return bool(book.datemode)


def _is_xlsb_1904(data: bytes) -> bool:
    """Find the record of the workbook's properties, whose first bit is the flag. Each record starts
    with its type and its size."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        records = io.BytesIO(archive.read("xl/workbook.bin"))
    while (type_ := _varint(records)) is not None:
        content = records.read(_varint(records))
        if type_ == _WORKBOOK_PROPERTIES:
            return bool(content[0] & 1)
    return False


def _varint(file: io.BytesIO) -> int | None:
    value = 0
    for shift in range(0, 28, 7):
        for byte in file.read(1):
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
    return None
