"""Reads the amounts of a ledger or a bank statement, and finds its running balance."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isclose

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import as_numbers
from starloom.files.grid.rows import count_true
from starloom.files.grid.totals.shapes import POINTS, Columns, shown

_BALANCE = re.compile(r"(?i)\b(?:bal(?:ance)?|sald[oi]|solde|kontostand|running)\b")
_ROWS_COMPARED = 200

Amounts = dict[int, float]
"""Maps the position of a column to its amount."""


@dataclass(frozen=True)
class Line:
    """One row of a ledger."""

    row: int
    cells: list[str]
    texts: list[int]
    """The positions of its filled cells that are not numbers."""
    amounts: Amounts
    """Its amounts, without those that are zero."""
    balance: float | None

    @property
    def text(self) -> str:
        return shown(self.cells)


@dataclass(frozen=True)
class Ledger:
    """The layout of a ledger: its columns, its decimal mark and its running balances."""

    columns: Columns
    """Running balances are left out of `columns.amounts`, because no total adds them up."""
    point: str
    running: list[int]

    @classmethod
    def of(cls, columns: Columns, head: list[pa.Array]) -> Ledger:
        # Numbers in the first column are keys.
        amounts = [n for n in columns.amounts if n] or columns.amounts
        first = [head[n][:_ROWS_COMPARED] for n in amounts]
        readings = {p: as_numbers(pa.concat_arrays(first), p, columns.amount_marks) for p in POINTS}
        point, size = min(POINTS, key=lambda each: readings[each].null_count), len(first[0])
        values = {n: readings[point][i * size :][:size].to_pylist() for i, n in enumerate(amounts)}
        running = [n for n in amounts if _is_running(n, columns.names[n], values)]
        running = running if len(running) < len(amounts) else []
        kept = [n for n in columns.amounts if n not in running]
        return cls(replace(columns, amounts=kept), point, running)

    def numbers(self, texts: pa.Array) -> pa.Array:
        return as_numbers(texts, self.point, self.columns.amount_marks)


class Page:
    """One batch of a ledger's rows."""

    def __init__(self, ledger: Ledger, cells: list[pa.Array], rows: pa.Array) -> None:
        self.cells, self.rows = cells, rows
        self._ledger = ledger
        amounts = [n for n in ledger.columns.amounts if n] or ledger.columns.amounts
        self.amounts = {n: pc.fill_null(ledger.numbers(cells[n]), 0.0) for n in amounts}
        self._balances = [ledger.numbers(cells[n]) for n in ledger.running]
        self._texts = [n for n in range(len(cells)) if n not in (*amounts, *ledger.running)]
        self.has_one_text = pc.equal(
            count_true([pa.repeat(False, len(rows)), *(self.is_filled(n) for n in self._texts)]), 1
        )
        self.has_amount = pc.greater(count_true(map(self.is_filled, amounts)), 0)

    def is_filled(self, position: int) -> pa.Array:
        return pc.not_equal(self.cells[position], "")

    def line(self, at: int) -> Line:
        cells = [column[at].as_py() for column in self.cells]
        return Line(
            self.rows[at].as_py(),
            cells,
            [n for n in self._texts if cells[n]],
            {n: value for n, column in self.amounts.items() if (value := column[at].as_py())},
            next((column[at].as_py() for column in self._balances), None),
        )


class RunningSums:
    """The running sums of a ledger's amounts, across all its pages."""

    def __init__(self) -> None:
        self._start: Amounts = {}
        self._running: dict[int, pa.Array] = {}

    def start_page(self, page: Page, counted: pa.Array) -> None:
        self._start = self.up_to(-1)
        self._running = {
            n: pc.cumulative_sum(pc.if_else(counted, each, 0.0)) for n, each in page.amounts.items()
        }

    def up_to(self, at: int) -> Amounts:
        return {n: self._start.get(n, 0) + each[at].as_py() for n, each in self._running.items()}

    def subtract(self, amounts: Amounts) -> None:
        for n, value in amounts.items():
            self._start[n] = self._start.get(n, 0) - value


def is_among(value: float, others: Iterable[float]) -> bool:
    """Test whether the value is one of the others, ignoring signs and float errors."""
    return any(is_same(abs(value), abs(other)) for other in others)


def is_same(one: float, other: float) -> bool:
    return isclose(one, other, rel_tol=1e-12, abs_tol=1e-4)


def _is_running(position: int, name: str, values: dict[int, list[float | None]]) -> bool:
    """Test whether a column changes from row to row by another column's amount. The oldest row may
    be first or last."""
    own, others = values[position], [each for n, each in values.items() if n != position]
    steps = {
        at: round(after - before, 6)
        for at, (before, after) in enumerate(pairwise(own))
        if before is not None and after is not None and before != after
    }
    for shift in (0, 1):
        explained = [
            step
            for at, step in steps.items()
            if is_among(step, (other[at + shift] or 0 for other in others))
        ]
        if _BALANCE.search(name) and explained:
            return True
        if len(set(explained)) > 2 and 3 * len(explained) > 2 * len(steps):
            return True
    return False
