"""Leaves a file's totals out of its batches.

A short table is judged in memory. A long one is read a second time, and only if its first rows,
its last rows or a gap in a column that was always filled show a candidate.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from starloom.errors import DataError
from starloom.reading.rows import (
    count_true,
    data_names,
    has_empty,
    listed,
    row_numbers,
    sheet_prefix,
)
from starloom.reading.totals.shapes import Columns, cells_of, is_label
from starloom.reading.totals.sums import Candidate, Sums
from starloom.reading.totals.verdict import Verdict
from starloom.reading.values import kernels as k

_FIRST_ROWS = 2000
_LAST_ROWS = 20
_MOST_SHOWN = 3


def without_totals(
    batches: Iterable[pa.RecordBatch],
    read_again: Callable[[], Generator[pa.RecordBatch, None, None]],
    drops_doubts: bool,
    amount_marks: Mapping[str, int],
    warn: Callable[[str], None],
) -> Iterator[pa.RecordBatch]:
    """The batches are those of one table, and `read_again` gives them once more."""
    batches = iter(batches)
    head: list[pa.RecordBatch] = []
    while sum(map(len, head)) <= _FIRST_ROWS and (batch := next(batches, None)) is not None:
        head.append(batch)
    if (
        not any(map(len, head))
        or not (table := _Table(head, drops_doubts, amount_marks)).can_have_totals
    ):
        yield from chain(head, batches)
        return
    before = latest = 0
    for batch, is_last in _telling_last(chain(head, batches)):
        if not table.is_judged and table.is_suspect(batch, is_last):
            with closing(read_again()) as again:
                table.judge(again, passed=latest)
        if len(batch):
            numbers = row_numbers(batch, before)
            before, latest = before + len(batch), numbers[-1].as_py()
            if len(table.left_out):
                batch = batch.filter(pc.invert(pc.is_in(numbers, table.left_out)))
        yield batch
    if len(table.left_out):
        kind = "totals" if len(table.left_out) > 1 else "a total"
        warn(f"{table.where}Left out {listed(table.left_out.to_pylist())}: {kind} of other rows.")


class _Table:
    def __init__(
        self, head: list[pa.RecordBatch], drops_doubts: bool, amount_marks: Mapping[str, int]
    ) -> None:
        head = [batch for batch in head if len(batch)]
        self.where = sheet_prefix(head[0])
        self.left_out = pa.array([], pa.int64())
        self.is_judged = sum(map(len, head)) <= _FIRST_ROWS
        self._drops_doubts = drops_doubts
        names = data_names(head[0])
        pieces = [cells_of(batch[:_FIRST_ROWS], names) for batch in head]
        cells = [pa.concat_arrays(column)[:_FIRST_ROWS] for column in zip(*pieces, strict=True)]
        has_marks = _has_marks(cells)
        self.can_have_totals = len(names) > 1 and (has_marks or not self.is_judged)
        self._names, self._head, self._amount_marks = names, cells, amount_marks
        self._starts_with_totals = drops_doubts
        if not (self.can_have_totals and has_marks):
            return
        self.can_have_totals = bool(self._columns.amounts)
        if not self.can_have_totals:
            return
        sums = Sums(self._columns)
        rows = pa.concat_arrays([numbers[:_FIRST_ROWS] for _, numbers in _numbered(head)])
        sums.add(cells, rows[:_FIRST_ROWS], is_all=True)
        if self.is_judged:
            self._settle(sums, passed=0)
        self._starts_with_totals = drops_doubts or Verdict.of(sums) != Verdict()

    @cached_property
    def _columns(self) -> Columns:
        """Finding them is slow, and a clean file never needs them."""
        return Columns.of(self._names, self._head, self._amount_marks)

    @cached_property
    def _full(self) -> list[str]:
        return [self._names[n] for n in self._columns.keys if not has_empty(self._head[n])]

    def is_suspect(self, batch: pa.RecordBatch, is_last: bool) -> bool:
        has_sign = (
            self._starts_with_totals
            or self._has_odd_gap(batch)
            or (is_last and self._ends_oddly(batch))
        )
        return has_sign and bool(self._columns.amounts)

    def judge(self, batches: Iterable[pa.RecordBatch], passed: int) -> None:
        """The rows up to the number `passed` have been handed on already."""
        sums = Sums(self._columns)
        for batch, numbers in _numbered(batches):
            sums.add(self._columns.cells(batch), numbers)
        self._settle(sums, passed)

    def _settle(self, sums: Sums, passed: int) -> None:
        sums.close()
        verdict = Verdict.of(sums)
        doubts = verdict.doubts + [each for each in verdict.totals if each.row <= passed]
        if doubts and not self._drops_doubts:
            raise DataError(self.where + _question(sorted(doubts, key=lambda each: each.row)))
        rows = sorted(each.row for each in verdict.totals + verdict.doubts)
        self.left_out, self.is_judged = pa.array(rows, pa.int64()), True

    def _has_odd_gap(self, batch: pa.RecordBatch) -> bool:
        gapped = [n for n in self._names if n in batch.column_names and has_empty(batch[n])]
        names = [name for name in gapped if name in self._full]
        if not names:
            return False
        gaps = count_true(pc.equal(column, "") for column in cells_of(batch, names))
        texts = [self._columns.names[n] for n in self._columns.texts]
        cells = pa.concat_arrays(cells_of(batch.filter(pc.greater(gaps, 0)), texts))
        return k.some(is_label(cells)) or k.some(pc.equal(gaps, len(self._columns.keys)))

    def _ends_oddly(self, batch: pa.RecordBatch) -> bool:
        cells = cells_of(batch[-_LAST_ROWS:], self._names)
        if not (_has_marks(cells) and self._columns.amounts):
            return False
        has_amount = count_true(pc.not_equal(cells[n], "") for n in self._columns.amounts)
        marks = self._columns.marks(cells, [""] * len(cells))
        return k.some(marks.is_candidate.filter(pc.greater(has_amount, 0))[-1:])


def _has_marks(cells: list[pa.Array]) -> bool:
    every = pa.concat_arrays(cells)
    return has_empty(every) or k.some(is_label(every))


def _numbered(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
    before = 0
    for batch in filter(len, batches):
        yield batch, row_numbers(batch, before)
        before += len(batch)


def _telling_last(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, bool]]:
    """Those that have rows, each with whether it is the last."""
    filled = filter(len, batches)
    held = next(filled)
    for batch in filled:
        yield held, False
        held = batch
    yield held, True


def _question(doubts: list[Candidate]) -> str:
    shown = "; ".join(each.text for each in doubts[:_MOST_SHOWN])
    one = len(doubts) == 1
    adds_up = all(each.adds_up or each.heads_rows for each in doubts)
    return (
        f"R{listed([each.row for each in doubts])[1:]} ({shown}) "
        f"{'looks like a total' if one else 'look like totals'}, but "
        f"{'may add up by chance' if adds_up else 'the numbers do not add up'}. "
        "Set `totals: drop` to leave such rows out, or `totals: keep` to load every row."
    )
