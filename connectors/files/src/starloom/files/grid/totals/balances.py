"""Finds the opening and closing balances among the rows of a statement."""

from __future__ import annotations

from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from starloom.files.grid.rows import count_true
from starloom.files.grid.totals.ledger import Amounts, Ledger, Line, Page, RunningSums, is_among
from starloom.files.grid.totals.shapes import BARE_LABEL, is_balance, is_label
from starloom.files.grid.totals.unlabelled import SIGNIFICANT_DIGITS

_ROWS_COUNTED = 5


class Balances:
    """Finds balance rows. One is proven if its only number is the running balance, or if the
    entries between it and another balance explain the difference."""

    def __init__(self, ledger: Ledger, head: list[pa.Array]) -> None:
        self.found: list[Line] = []
        self.proven: set[int] = set()
        self._texts = ledger.columns.texts
        # A balance may fill the columns that never vary, such as the account or the currency.
        self._constant = {
            n for n in self._texts if len(set(head[n].unique().to_pylist()) - {""}) < 2
        }
        # A column that counts 1, 2, 3 numbers the rows, and holds no amounts.
        self._counters = {n for n in ledger.columns.amounts if _counts_up(head[n])}
        self._running_sums = RunningSums()
        self._latest: Amounts = {}

    def add(self, page: Page) -> pa.Array:
        """Take the next page, and mark its rows that may be balances."""
        is_named = pc.greater(count_true(is_balance(page.cells[n]) for n in self._texts), 0)
        labels = count_true(is_label(page.cells[n]) for n in self._texts)
        is_total = pc.and_(pc.greater(labels, 0), page.has_one_text)
        self._running_sums.start_page(page, pc.invert(pc.and_not(is_total, is_named)))
        rows = []
        is_empty_total = pc.and_not(is_total, page.has_amount)
        for at in pc.indices_nonzero(pc.or_(is_named, is_empty_total)).to_pylist():
            line = page.line(at)
            has_name = is_named[at].as_py() or BARE_LABEL.fullmatch(line.cells[line.texts[0]])
            if has_name and self._has_shape(line):
                self._running_sums.subtract(line.amounts)
                self._check(line, self._running_sums.up_to(at))
                rows.append(line.row)
        return pc.is_in(page.rows, pa.array(rows, pa.int64()))

    def _has_shape(self, line: Line) -> bool:
        """Tell a balance from an entry that posts one. The entry has its own account or
        reference."""
        if self._counters & line.amounts.keys():
            return False
        if not line.amounts:
            return line.balance is not None
        own = [n for n in line.texts if n not in self._constant and not _is_date(line.cells[n])]
        return len(own) <= 1 and len(set(map(abs, line.amounts.values()))) == 1

    def _check(self, line: Line, sums: Amounts) -> None:
        if not line.amounts:
            self.proven.add(line.row)
        if self.found:
            start, moves = _value(self.found[-1]), [sums[n] - self._latest[n] for n in sums]
            moves += [a + sign * b for a, b in combinations(moves, 2) for sign in (1, -1)]
            ends = [start + sign * move for move in moves if move for sign in (1, -1)]
            digits = len(f"{abs(_value(line)):.2f}".replace(".", "").strip("0"))
            is_significant = digits >= SIGNIFICANT_DIGITS or line.row > self.found[-1].row + 2
            if is_significant and is_among(_value(line), ends):
                self.proven |= {self.found[-1].row, line.row}
        self.found.append(line)
        self._latest = sums


def _value(line: Line) -> float:
    return next(iter(line.amounts.values()), line.balance or 0)


def _counts_up(cells: pa.Array) -> bool:
    first: list[str] = cells[:_ROWS_COUNTED].to_pylist()
    return first == [str(number) for number in range(1, len(first) + 1)]


def _is_date(cell: str) -> bool:
    """Test for a date. Bare digits are an account number, unless there are eight, as in
    20250301."""
    is_number = cell.isdigit() and len(cell) != 8
    return cell[0].isdigit() and sum(map(str.isdigit, cell)) > 3 and not is_number
