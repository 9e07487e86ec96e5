"""Reads OpenDocument spreadsheets. calamine gives the values, and this module finds the errors,
merged cells and names."""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from datetime import datetime
from functools import partial
from xml.etree.ElementTree import Element, iterparse

from python_calamine import CalamineWorkbook

from starloom.batches import ErrorCell
from starloom_excel.areas import Area
from starloom_excel.book import NO_RESULT, USUAL_EPOCH, Book, Corrections, Grid, Name, calamine_rows

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_ADDRESS = re.compile(r"\$?('.+?'|[^.]+)\.([$\w]+)(?::.*\.([$\w]+))?")


class OdsBook(Book):
    def __init__(self, data: bytes, workbook: CalamineWorkbook) -> None:
        super().__init__(data, workbook)
        self.epoch = USUAL_EPOCH
        self._names: list[Name] = []
        self._errors: dict[str, Corrections] = defaultdict(dict)
        self._merged: dict[str, list[Area]] = defaultdict(list)
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("content.xml") as content:
            sheet, row = "", 1
            for event, element in iterparse(content, ["start", "end"]):
                tag = element.tag.removeprefix(_TABLE)
                if (event, tag) == ("start", "table"):
                    sheet, row = element.get(f"{_TABLE}name", ""), 1
                elif (event, tag) == ("end", "table-row"):
                    rows = range(row, row + _count(element, "rows-repeated"))
                    self._note_cells(element, sheet, rows)
                    row = rows.stop
                    element.clear()
                elif event == "end" and tag in ("named-range", "database-range"):
                    self._names.append(_name(element))
                elif tag == "null-date" and (day := element.get(f"{_TABLE}date-value")):
                    self.epoch = datetime.fromisoformat(day[:10])

    def names(self) -> list[Name]:
        return self._names

    def grid(self, sheet: str) -> Grid:
        rows = partial(calamine_rows, self.workbook.get_sheet_by_name(sheet))
        return Grid(rows, self._errors[sheet], self._merged[sheet])

    def _note_cells(self, cells: Element, sheet: str, rows: range) -> None:
        columns = range(1, 1)
        for cell in cells:
            columns = range(columns.stop, columns.stop + _count(cell, "columns-repeated"))
            height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if height * width > 1:
                top, left = rows.start, columns.start
                self._merged[sheet].append(Area(top, left, top + height - 1, left + width - 1))
            if error := _error(cell):
                for row in rows:
                    self._errors[sheet].setdefault(row, {}).update(dict.fromkeys(columns, error))


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _error(cell: Element) -> ErrorCell | None:
    if cell.get(_CALC_TYPE) == "error":
        return ErrorCell("".join(cell.itertext()).strip() or "#VALUE!")
    is_bare = not len(cell) and _TYPE not in cell.attrib
    return NO_RESULT if is_bare and f"{_TABLE}formula" in cell.attrib else None


def _name(element: Element) -> Name:
    address = element.get(f"{_TABLE}cell-range-address") or element.get(
        f"{_TABLE}target-range-address"
    )
    match = _ADDRESS.fullmatch(address or "")
    area = Area.parse(f"{match[1]}!{match[2]}:{match[3] or match[2]}") if match else None
    return Name(element.get(f"{_TABLE}name", ""), area)
