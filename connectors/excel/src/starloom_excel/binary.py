"""The binary formats, .xls and .xlsb."""

from __future__ import annotations

import re
from functools import cached_property, partial

import fastexcel

from starloom.batches import ErrorCell
from starloom_excel.areas import Area
from starloom_excel.book import Book, Corrections, Grid, Name, calamine_rows

_ERRORS = {
    "Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!",
    "Ref": "#REF!", "Value": "#VALUE!", "GettingData": "#GETTING_DATA",
}  # fmt: skip


class BinaryBook(Book):
    """python-calamine keeps each cell's type but blanks error cells; fastexcel reports those."""

    def names(self) -> list[Name]:
        return [Name(each.name, Area.parse(each.formula)) for each in self._second.defined_names()]

    def grid(self, sheet: str) -> Grid:
        cells = self.workbook.get_sheet_by_name(sheet)
        ranges = cells.merged_cell_ranges
        merged = [Area(a + 1, b + 1, c + 1, d + 1) for (a, b), (c, d) in ranges or []]
        errors = self._errors(sheet, *cells.start) if cells.start else {}
        return Grid(partial(calamine_rows, cells), errors, None if ranges is None else merged)

    @cached_property
    def _second(self) -> fastexcel.ExcelReader:
        return fastexcel.read_excel(self.data)

    def _errors(self, sheet: str, top: int, left: int) -> Corrections:
        loaded = self._second.load_sheet(sheet, header_row=None, dtypes="string")
        _, failed = loaded.to_arrow_with_errors()
        errors: Corrections = {}
        for each in failed.errors if failed else []:
            if match := re.search(r"Error\((\w+)\)", each.detail):
                row, column = each.position
                error = ErrorCell(_ERRORS.get(match[1], match[1]))
                errors.setdefault(top + row + 1, {})[left + column + 1] = error
        return errors
