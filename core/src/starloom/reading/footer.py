"""Notices totals and notes below a table, which would otherwise be loaded as rows unseen."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

import pyarrow as pa

from starloom import names
from starloom.reading.cells import NOTES, ROW, SHEET, plain_text
from starloom.reading.header import is_value

_LAST_ROWS = 20
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt(summe)?|totaal|totale)\b:?", re.I
)


def watching_footers(
    batches: Iterable[pa.RecordBatch], warn: Callable[[str], None]
) -> Iterator[pa.RecordBatch]:
    """Passes a file's batches on, then warns of the first sheet whose end is in doubt."""
    ends: dict[str, pa.RecordBatch] = {}
    for batch in batches:
        if len(batch):
            where = f"sheet {batch[SHEET][0]}: " if SHEET in batch.column_names else ""
            ends[where] = batch.take(pa.arange(max(len(batch) - _LAST_ROWS, 0), len(batch)))
        yield batch
    for where, end in ends.items():
        if doubt := _doubt(end):
            warn(where + doubt)
            return


def _doubt(end: pa.RecordBatch) -> str | None:
    columns = [plain_text(end[name]).to_pylist() for name in end.column_names if name not in NOTES]
    rows = [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]
    count = len(list(takewhile(_could_be_note, reversed(rows))))
    table, notes = rows[: len(rows) - count], rows[len(rows) - count :]
    if not table:
        return None
    if notes:
        numbers = end[ROW].to_pylist() if ROW in end.column_names else range(len(rows))
        is_apart = numbers[len(table)] > numbers[len(table) - 1] + 1
        if not (is_apart or any(_stands_below_values(note, table[-1]) for note in notes)):
            return None
    if count := count + _is_total(table[-1]):
        subject = f"{names.counted(count, 'row')} look" if count > 1 else "row looks"
        return (
            f"Its last {subject} like {'a footer' if notes else 'a total'}. Set `skip_footer` to "
            f"{count} to leave that out, or to 0 if it is data."
        )
    return None


def _could_be_note(row: list[str]) -> bool:
    filled = list(filter(None, row))
    return 3 * len(filled) <= len(row) and not any(map(is_value, filled))


def _stands_below_values(note: list[str], above: list[str]) -> bool:
    return any(text and is_value(value) for text, value in zip(note, above, strict=True))


def _is_total(row: list[str]) -> bool:
    """`Total Energies` starts a full row; `Total for March` starts one with gaps."""
    first = next(filter(None, row), "")
    return bool(_TOTAL.fullmatch(first) or (_TOTAL.match(first) and not all(row)))
