"""Chooses the sheets of one workbook, and the area of each, that make up a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import BinaryIO

import pyarrow as pa

from starloom import DataError, ReadRequest, SourceError
from starloom_excel.areas import LAST_COLUMN, LAST_ROW, Area
from starloom_excel.book import Book
from starloom_excel.declared import DeclaredTypes
from starloom_excel.opening import open_book, translating_errors
from starloom_excel.options import ExcelOptions
from starloom_excel.table import SheetTable


def sheet_names(file: BinaryIO, options: ExcelOptions) -> list[str]:
    return _selectable_sheets(open_book(file), options)


def read_workbook(
    file: BinaryIO, options: ExcelOptions, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    book, pattern = open_book(file), options.sheets_of(request.table or "")
    sheets = _sheets(book, pattern, options)
    areas = _areas(book, sheets, options.range)
    if pattern and "hidden_sheets" not in options.model_fields_set:
        every = _sheets(book, pattern, options.model_copy(update={"hidden_sheets": True}))
        if hidden := [sheet for sheet in every if sheet not in sheets]:
            request.warn(
                f"Left out hidden sheets: {_listed(hidden)}. Set `hidden_sheets` to true to read "
                "them, or to false."
            )
    with translating_errors():
        epoch = book.epoch if any(each.is_moment for each in request.types.values()) else None
    declared = DeclaredTypes(request.types, epoch, options.date_format)
    columns: dict[str, list[str]] = {}
    for sheet, area in areas.items():
        with translating_errors():
            grid = book.grid(sheet)
        try:
            table = SheetTable(sheet, grid, area, options, request.warn, declared)
        except DataError as error:
            raise DataError(f"sheet {sheet}: {error.message}") from None
        if table.header.names:
            columns[sheet] = table.header.names[: table.header.named]
            if pattern is None and len(columns) > 1:
                raise SourceError(
                    f"It has the sheets {_listed(areas)}. Name one in `table`, after the "
                    f"workbook and a slash: {request.table}/{next(iter(columns))}."
                )
            yield from table.batches()
    _warn_of_gaps(columns, request)


def _selectable_sheets(book: Book, options: ExcelOptions) -> list[str]:
    return [
        sheet
        for sheet in book.sheets
        if not options.is_excluded(sheet) and (options.hidden_sheets or sheet not in book.hidden)
    ]


def _sheets(book: Book, pattern: str | None, options: ExcelOptions) -> list[str]:
    """Return the sheets that match. A sheet that is named in full is read even if it is hidden."""
    if pattern in book.sheets:
        return [pattern]
    glob = _folded(pattern or "*")
    named = [sheet for sheet in book.sheets if _folded(sheet) == glob]
    if found := named[:1] or [
        s for s in _selectable_sheets(book, options) if fnmatchcase(_folded(s), glob)
    ]:
        return found
    message = f"It has no sheet '{pattern}'. Its sheets: {_listed(book.sheets)}."
    if book.hidden:
        message += " A glob takes hidden ones only with `hidden_sheets: true`."
    raise SourceError(message)


def _areas(book: Book, sheets: list[str], given: str | None) -> dict[str, Area]:
    if given is None:
        return dict.fromkeys(sheets, Area())
    if area := Area.parse(given):
        areas = [area if ":" in given else replace(area, bottom=LAST_ROW, right=LAST_COLUMN)]
    else:
        areas = _named_areas(book, given)
    chosen: dict[str, Area] = {}
    for sheet in sheets:
        if own := [area for area in areas if _folded(area.sheet or sheet) == _folded(sheet)]:
            chosen[sheet] = own[0]
    if not chosen:
        raise SourceError(
            f"`range` ({given}) is on the sheet '{areas[0].sheet}', but `table` names "
            f"{_listed(sheets)}."
        )
    return chosen


def _named_areas(book: Book, given: str) -> list[Area]:
    with translating_errors():
        names = book.names()
    found = [each.area for each in names if _folded(each.name) == _folded(given)]
    if not found:
        known = _listed(each.name for each in names if not each.name.startswith("_"))
        raise SourceError(
            f"`range` ({given}) is neither cells, such as B4:N, nor a named range or table. "
            f"The workbook's names: {known}."
        )
    if None in found:
        raise SourceError(f"The name '{given}' does not stand for one block of cells.")
    return [area for area in found if area]


def _warn_of_gaps(columns: dict[str, list[str]], request: ReadRequest) -> None:
    every = {name.lower(): name for names in columns.values() for name in names}
    for sheet, names in columns.items():
        own = set(map(str.lower, names))
        if lacking := [name for folded, name in every.items() if folded not in own]:
            request.warn(
                f"The sheet '{sheet}' has no column {_listed(lacking)}. See `aliases` and "
                "`exclude`."
            )
            return


def _folded(name: str) -> str:
    return name.strip().lower()


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "none"
