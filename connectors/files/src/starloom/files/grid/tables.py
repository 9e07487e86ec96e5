"""Leaves the rows that are not data out of each table in a file."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import groupby

import pyarrow as pa

from starloom.files.grid.footer import without_notes
from starloom.files.grid.rows import sheet_prefix
from starloom.files.grid.totals.stream import without_totals
from starloom.files.options import LayoutOptions

Reread = Callable[[], Generator[pa.RecordBatch, None, None]]


def data_rows(
    batches: Iterable[pa.RecordBatch],
    read_again: Reread,
    layout: LayoutOptions,
    amount_marks: Mapping[str, int],
    warn: Callable[[str], None],
) -> Iterator[pa.RecordBatch]:
    given = layout.model_fields_set
    has_no_footer = "skip_footer" in given and not layout.skip_footer
    totals = "keep" if has_no_footer and "totals" not in given else layout.totals
    for sheet, own in _by_sheet(batches):
        if "skip_footer" not in given:
            own = without_notes(own, warn)
        if totals != "keep":
            again = partial(_only, sheet, read_again)
            own = without_totals(own, again, totals == "drop", amount_marks, warn)
        yield from own


def _by_sheet(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, Iterator[pa.RecordBatch]]]:
    latest = ""

    def sheet_of(batch: pa.RecordBatch) -> str:
        nonlocal latest
        # An empty batch does not show its sheet.
        latest = sheet_prefix(batch) or latest
        return latest

    return groupby(batches, sheet_of)


def _only(sheet: str, read_again: Reread) -> Generator[pa.RecordBatch, None, None]:
    with closing(read_again()) as batches:
        yield from next((own for name, own in _by_sheet(batches) if name == sheet), ())
