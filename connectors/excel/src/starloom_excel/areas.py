"""Rectangles of cells. Rows and columns count from 1."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import reduce

LAST_ROW, LAST_COLUMN = 2**31, 16_384
_CORNER = r"\$?([A-Z]{0,3})\$?([1-9]\d{0,8})?"
_AREA = re.compile(rf"(?:('.+'|[^'!,():]+)!)?{_CORNER}(:{_CORNER})?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Area:
    top: int = 1
    left: int = 1
    bottom: int = LAST_ROW
    right: int = LAST_COLUMN
    sheet: str | None = None
    labels: tuple[str, ...] | None = None
    """For an Excel table, its column names. The area then covers only its data."""

    @classmethod
    def parse(cls, text: str) -> Area | None:
        """Parse `B4:N20`, `B4:N`, `B:N`, `4:20` or `B4`, with an optional `Sheet!` before it."""
        if not (match := _AREA.fullmatch(text.strip().removeprefix("="))):
            return None
        sheet, left, top, to, right, bottom = match.groups()
        if not to:
            right, bottom = left, top
        if not ((left or top) and (right or bottom)) or not (to or (left and top)):
            return None
        area = cls(
            int(top or 1),
            column_number(left or "A"),
            int(bottom or LAST_ROW),
            column_number(right or "XFD"),
            sheet and re.sub("^'|'$", "", sheet).replace("''", "'"),
        )
        return area if area.top <= area.bottom and area.left <= area.right <= LAST_COLUMN else None


def column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - 64, letters.upper(), 0)
