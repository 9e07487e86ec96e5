"""Detects a total in the last row that has no known label and no blanks, by its numbers alone."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import as_numbers
from starloom.files.grid.totals.ledger import is_same
from starloom.files.grid.totals.shapes import POINTS, TOTAL_WORD

_NUMBER = re.compile(r"[^\w/:]*\d[\d.,'\s]*[^\w/:]*")
# A sum with fewer digits than the first, over fewer rows than the second, is often a coincidence.
SIGNIFICANT_DIGITS, SIGNIFICANT_ROWS = 3, 5
_FAR_ABOVE = 10


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def suspected_label(
    end: list[pa.Array], is_whole: bool, amount_marks: Mapping[str, int]
) -> str | None:
    """Return the only word in the last row, if that row may be a total. `end` has the last rows."""
    last = [column[-1].as_py() for column in end]
    words = [n for n, cell in enumerate(last) if not is_number(cell)]
    if len(words) != 1 or len(end[0]) < 3 or not any(map(str.isalpha, last[words[0]])):
        return None
    label: str = last.pop(words[0])
    if TOTAL_WORD.search(label):
        return None
    start = len(end[0]) - 1 - pc.index(end[words[0]][:-1][::-1], label).as_py()
    start = start if start < len(end[0]) else 0
    digits = sum(len(re.sub(r"\D", "", cell).strip("0")) for cell in last)
    if len(end[0]) - start < 3 or not digits:
        return None
    if digits < SIGNIFICANT_DIGITS and len(end[0]) - start <= SIGNIFICANT_ROWS:
        return None
    columns = (column[start:] for n, column in enumerate(end) if n != words[0])
    is_seen = is_whole or start > 0
    return label if all(_may_end_in_sum(c, is_seen, amount_marks) for c in columns) else None


def _may_end_in_sum(texts: pa.Array, is_seen: bool, amount_marks: Mapping[str, int]) -> bool:
    """Test whether the last number may be the sum of the others. Unless all of them are here
    (`is_seen`), we can only test that it is much larger."""
    try:
        readings = [texts.cast(pa.float64())]
    except pa.ArrowInvalid:
        readings = [as_numbers(texts, point, amount_marks) for point in POINTS]
    for values in readings:
        last, above = values[-1].as_py(), values[:-1]
        if last is None:
            continue
        if is_seen and is_same(last, pc.sum(above, min_count=0).as_py()):
            return True
        if not is_seen and abs(last) > _FAR_ABOVE * (pc.max(pc.abs(above)).as_py() or 0):
            return True
    return False
