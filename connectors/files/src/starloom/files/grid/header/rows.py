"""The first rows of a grid, and tests of whether they hold names or values."""

from __future__ import annotations

import re
from dataclasses import dataclass

MOST_TITLES = 30
_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/'+TZ-]*[%)]?|true|false", re.IGNORECASE)
NO_VALUE = re.compile(
    r"\W*|#.*|n[./]?[ad]\.?|nan|null|none|nil|unknown|missing|tb[acd]", re.IGNORECASE
)
PERIOD = re.compile(
    r"(19|20)\d\d([-/]?\d\d?([-/]\d\d?)?( 00:00:00)?)?|\d\d?[./-](\d\d?[./-])?\d{4}"
)


@dataclass(frozen=True)
class TopRow:
    number: int
    cells: list[str]
    indented: bool = False
    """Whether a cell after the first starts with a space, as prose does after a comma."""

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def extent(self) -> int:
        """The position of its last non-empty cell, counted from 1."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1]:
            extent -= 1
        return extent


def is_value(text: str) -> bool:
    """Return whether a text looks like a number, a date or a boolean, and so not like a name."""
    return bool(_VALUE.fullmatch(text))


def is_word(cell: str) -> bool:
    return not (is_value(cell) or NO_VALUE.fullmatch(cell))


def is_incomplete(row: TopRow) -> bool:
    """Test whether the row leaves a column without a name, or repeats a name."""
    return len(set(row.filled)) < row.extent


def could_be_header(row: TopRow, apart: bool) -> bool:
    """Test whether the row's only values are periods or column numbers. `apart` says that a blank
    row is above it."""
    values = [cell for cell in row.filled if is_value(cell)]
    if len(values) == len(row.filled) and row.cells[0]:
        return False
    counts_up = values == [str(number) for number in range(1, len(values) + 1)]
    are_periods = all(map(PERIOD.fullmatch, values))
    if len(values) == 1:
        return apart and are_periods and values[0] != row.cells[0]
    return counts_up or are_periods


def heads_values(rows: list[TopRow], position: int) -> bool:
    """Test whether the row has text above numbers or dates, or years above other numbers."""
    return any(
        (is_value(below) and label and not is_value(label))
        or (is_value(below) and PERIOD.fullmatch(label) and not PERIOD.fullmatch(below))
        for row in rows[position + 1 : position + 6]
        for label, below in zip(rows[position].cells, row.cells, strict=False)
    )
