"""The interface to a workbook, which is the same for every format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from starloom.batches import ErrorCell
from starloom_excel.areas import Area

Row = tuple[int, list[Any]]
"""A row's number, and its values from column A on. An empty cell is ""."""
Corrections = dict[int, dict[int, Any]]
"""The true values of the cells that the library reads wrongly, by row and then by column."""

USUAL_EPOCH, EPOCH_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)
NO_RESULT = ErrorCell("a formula with no stored result")


@dataclass
class Grid:
    read: Callable[[], Iterator[Row]]
    corrections: Corrections = field(default_factory=dict)
    merged: list[Area] | None = None
    """The merged areas, or None if this format does not report them."""

    def rows(self) -> Iterator[Row]:
        return self._corrected() if self.corrections else self.read()

    def _corrected(self) -> Iterator[Row]:
        blanks: list[Row] = [(number, []) for number in sorted(self.corrections)]
        number_of = itemgetter(0)
        for number, alike in groupby(merge(self.read(), blanks, key=number_of), number_of):
            _, values = next(alike)
            for column, value in self.corrections.get(number, {}).items():
                put(values, column, value)
            yield number, values


@dataclass(frozen=True)
class Name:
    """A named range or an Excel table. It has no area if it stands for a formula."""

    name: str
    area: Area | None


class Book(ABC):
    epoch: datetime
    """The day whose serial number is 0."""

    def __init__(self, data: bytes, workbook: CalamineWorkbook) -> None:
        self.data, self.workbook = data, workbook
        sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        self.sheets = [each.name for each in sheets]
        self.hidden = {each.name for each in sheets if each.visible != SheetVisibleEnum.Visible}

    @abstractmethod
    def names(self) -> list[Name]:
        """Return its named ranges and tables."""

    @abstractmethod
    def grid(self, sheet: str) -> Grid:
        """Return the cells of a sheet."""


def calamine_rows(sheet: CalamineSheet) -> Iterator[Row]:
    if not sheet.start:
        return iter(())
    rows: Iterator[list[Any]] = sheet.iter_rows()
    margin = [""] * sheet.start[1]
    return enumerate((margin + values for values in rows) if margin else rows, 1)


def put(values: list[Any], column: int, value: Any) -> None:
    values.extend([""] * (column - len(values)))
    values[column - 1] = value
