"""Finds the headings of a report's groups, and the totals that name them."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from starloom import names
from starloom.batches import kernels as k, text_cells
from starloom.files.grid.rows import count_true, data_names
from starloom.files.grid.totals.ledger import (
    Amounts,
    Ledger,
    Line,
    Page,
    RunningSums,
    is_among,
    is_same,
)
from starloom.files.grid.totals.shapes import TOTAL_WORD, is_label

_DATE = r"(?:\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|\pL{3,9} \d\d?, \d{4})(?:[ T]\d.*)?"
_AROUND_A_NAME = re.compile(r"^\W*(?:(?:for|für|pour|voor|less|plus) )?|(?: with sub.*)?[\s:]*$")
_MOST_COMBINED = 6


@dataclass
class _Heading:
    row: int
    column: int
    text: str
    sums: Amounts
    entries: int
    """The number of ordinary rows above it."""
    end: int | None = None
    """The row of the last total that names it."""


@dataclass(frozen=True)
class Groups:
    """Says which heading each row stands under. The headings' own rows are dropped, so their text
    is put into a column."""

    column: str | None
    """The column that takes the headings, or None if a new one is needed."""
    starts: list[int]
    texts: list[str]

    def put_into(self, batch: pa.RecordBatch, rows: pa.Array) -> pa.RecordBatch:
        first = bisect_right(self.starts, rows[0].as_py()) - 1
        changes = pc.index_in(rows, pa.array(self.starts, pa.int64()))
        texts = pa.array(self.texts).take(pc.fill_null(pc.fill_null_forward(changes), first))
        if self.column:
            return batch.set_column(
                batch.schema.get_field_index(self.column), self.column, text_cells(texts)
            )
        [name] = names.distinct(["heading"], reserved=data_names(batch))
        return batch.add_column(0, name, text_cells(texts))


class Headings:
    """Finds the rows that are headings of groups.

    A row with one text and no amount is a heading if a total names it, as `Total Rent` names
    `Rent`. All such rows are headings if one of them starts the table, and other rows have only
    dates or blanks in that column.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.totals: list[Line] = []
        """The totals that name a heading and add up."""
        self.misses: list[Line] = []
        """The totals that name a heading but do not add up."""
        self._results: list[Line] = []
        self._columns = ledger.columns
        self._all: list[_Heading] = []
        self._by_name: dict[str, _Heading] = {}
        self._outer: list[Line] = []
        self._running_sums = RunningSums()
        self._first_row: int | None = None
        self._entries = 0
        self._follows_total = False
        self._first_has_dates = self._first_has_headings = self._first_has_others = False

    def add(self, page: Page, is_balance: pa.Array) -> pa.Array:
        """Take the next page. Mark its rows that need no further check: totals that add up, and
        possible headings."""
        self._first_row = self._first_row or page.rows[0].as_py()
        self._running_sums.start_page(page, pc.invert(is_balance))
        is_short = pc.and_not(page.has_one_text, is_balance)
        has_label = pc.greater(count_true(is_label(page.cells[n]) for n in self._columns.texts), 0)
        is_odd = pc.and_(is_short, pc.or_(has_label, pc.invert(page.has_amount)))
        is_entry = pc.invert(pc.or_(is_odd, is_balance))
        entries = pc.cumulative_sum(is_entry.cast(pa.int64()), start=self._entries)
        self._entries = entries[-1].as_py()
        settled = []
        self._look_for_results(page, 0, pc.and_not(is_short, is_odd))
        for at in pc.indices_nonzero(is_odd).to_pylist():
            line = page.line(at)
            text = line.cells[line.texts[0]]
            if not has_label[at].as_py():
                if any(map(str.isalpha, text)):
                    above = self._running_sums.up_to(at), entries[at].as_py()
                    self._all.append(_Heading(line.row, line.texts[0], text, *above))
                    self._by_name[_name(text)] = self._all[-1]
                    settled.append(line.row)
            elif heading := self._by_name.get(_name(TOTAL_WORD.sub("", text, count=1))):
                if self._close(heading, line, at):
                    settled.append(line.row)
                self._look_for_results(page, at + 1, pc.and_not(is_short, is_odd))
        self._note_first_cells(page.cells[0].filter(is_entry))
        return pc.is_in(page.rows, pa.array(settled, pa.int64()))

    @property
    def proven(self) -> list[_Heading]:
        """The headings to drop. One with no rows below it stays unless a total names it, since its
        text would be lost."""
        heading_rows = {each.row for each in self._with_rows(self._standing_out)}
        return [each for each in self._all if each.end or each.row in heading_rows]

    @property
    def _standing_out(self) -> list[_Heading]:
        first = [each for each in self._all if each.column == 0]
        starts_table = bool(first) and first[0].row == self._first_row
        # Unless a total names one, a text that other rows have too is an ordinary value.
        is_value = self._first_has_headings and not any(each.end for each in first)
        is_apart = not (self._first_has_others or is_value) and len(self._columns.names) > 2
        return first if starts_table and is_apart and len(self._with_rows(first)) > 1 else []

    def _with_rows(self, headings: list[_Heading]) -> list[_Heading]:
        ends = [*(each.entries for each in headings[1:]), self._entries]
        return [each for each, end in zip(headings, ends, strict=False) if end > each.entries]

    @property
    def results(self) -> list[Line]:
        """The rows outside every group that add or subtract totals, as a gross profit does."""
        spans = [(each.row, each.end) for each in self._all if each.end]
        return [line for line in self._results if not any(a < line.row < b for a, b in spans)]

    def groups(self) -> Groups | None:
        if not (headings := self.proven):
            return None
        changes: dict[int, _Heading | None] = {h.row: h for h in headings + self._standing_out}
        changes |= {each.end: None for each in headings if each.end}
        starts, texts = [0], [""]
        open_: list[_Heading] = []
        for row, heading in sorted(changes.items()):
            open_ = [each for each in open_ if (each.end or 0) > row]
            open_ += [heading] if heading else []
            starts.append(row)
            texts.append(" / ".join(each.text for each in open_))
        is_free = not (self._first_has_dates or self._first_has_others)
        is_free &= all(each.row in changes for each in self._all if each.column == 0)
        return Groups(self._columns.names[0] if is_free else None, starts, texts)

    def _close(self, heading: _Heading, line: Line, at: int) -> bool:
        heading.end = line.row
        sums = self._running_sums.up_to(at)
        adds_up = all(is_same(sums[n] - heading.sums[n] - v, v) for n, v in line.amounts.items())
        (self.totals if adds_up else self.misses).append(line)
        self._running_sums.subtract(line.amounts)
        while self._outer and self._outer[-1].row > heading.row:
            self._outer.pop()
        self._outer.append(line)
        self._follows_total = True
        return adds_up

    def _look_for_results(self, page: Page, start: int, could_be: pa.Array) -> None:
        for at in range(start, len(page.rows)):
            self._follows_total = self._follows_total and could_be[at].as_py()
            if not self._follows_total:
                return
            line = page.line(at)
            if line.amounts and all(
                is_among(v, self._combined(n)) for n, v in line.amounts.items()
            ):
                self._results.append(line)
            else:
                self._follows_total = False

    def _combined(self, column: int) -> list[float]:
        values = [line.amounts.get(column, 0) for line in self._outer[-_MOST_COMBINED:]]
        return [sum(each) for each in product(*((value, 0, -value) for value in values))]

    def _note_first_cells(self, cells: pa.Array) -> None:
        """Note what ordinary rows have in the first column. `fill_down` may have put the heading
        there."""
        headings = pa.array([each.text for each in self._by_name.values()], pa.string())
        is_heading, is_date = pc.is_in(cells, headings), k.matches(cells, _DATE)
        is_blank = pc.or_(is_heading, pc.equal(cells, ""))
        self._first_has_headings |= k.some(is_heading)
        self._first_has_dates |= k.some(is_date)
        self._first_has_others |= not k.every(pc.or_(is_blank, is_date))


def _name(text: str) -> str:
    return _AROUND_A_NAME.sub("", text.casefold())
