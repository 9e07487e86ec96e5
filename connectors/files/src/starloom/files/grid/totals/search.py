"""Goes through a table once, to find the rows that are not data."""

from __future__ import annotations

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import kernels as k
from starloom.files.grid.totals.balances import Balances
from starloom.files.grid.totals.classification import Classification
from starloom.files.grid.totals.headings import Groups, Headings
from starloom.files.grid.totals.ledger import Ledger, Page
from starloom.files.grid.totals.shapes import Columns, is_summary, shown, starts_with_heading
from starloom.files.grid.totals.sums import Candidate, Sums

_CHANCE, _NO_SUM = "may add up by chance", "the numbers do not add up"
_PIVOT = (
    "the rows above add up to a multiple of it. They seem to include subtotals without a label, "
    "which are loaded either way, so save a pivot table in tabular form"
)


@dataclass(frozen=True, order=True)
class Finding:
    """A row that is, or may be, a total, a balance or a heading."""

    row: int
    text: str
    kind: str
    doubt: str | None = None
    """Why it is not proven, or None if it is."""


@dataclass(frozen=True)
class Findings:
    rows: list[Finding] = field(default_factory=list)
    groups: Groups | None = None


class Search:
    def __init__(self, columns: Columns, head: list[pa.Array], is_thorough: bool) -> None:
        """Balances and headings are slow to find. Unless the search `is_thorough`, we look for them
        only if the first rows, `head`, show a sign of one."""
        self._ledger = None
        if columns.texts and (is_thorough or _may_be_ledger(columns, head)):
            self._ledger = Ledger.of(columns, head)
            self._balances, self._headings = Balances(self._ledger, head), Headings(self._ledger)
            columns = self._ledger.columns
        self._sums, self._suspected = Sums(columns), columns.suspected

    def add(self, cells: list[pa.Array], rows: pa.Array, is_all: bool = False) -> None:
        if self._ledger:
            page = Page(self._ledger, cells, rows)
            is_balance = self._balances.add(page)
            is_left = pc.invert(pc.or_(is_balance, self._headings.add(page, is_balance)))
            cells, rows = [column.filter(is_left) for column in cells], rows.filter(is_left)
            for position in self._ledger.running:
                cells[position] = pa.repeat("", len(rows))
        if len(rows):
            self._sums.add(cells, rows, is_all)

    def findings(self, has_ended: bool) -> Findings:
        if has_ended:
            self._sums.close()
        classification = Classification.of(self._sums)
        found = [_total(each, is_proven=False) for each in classification.doubts]
        found += [_total(each, each.label != self._suspected) for each in classification.totals]
        if not self._ledger:
            return Findings(sorted(found))
        balances, headings = self._balances, self._headings
        last_total = max((each.row for each in classification.totals), default=0)
        found = [
            *(Finding(each.row, each.text, "total", _NO_SUM) for each in headings.misses),
            *(
                Finding(r.row, r.text, "total", _CHANCE)
                for r in headings.results
                if r.row > last_total
            ),
            *found,
            *(Finding(each.row, each.text, "total") for each in headings.totals),
            *(Finding(each.row, each.text, "heading") for each in headings.proven),
        ]
        for each in balances.found:
            doubt = None if each.row in balances.proven else "may be meant to count"
            found.append(Finding(each.row, each.text, "balance", doubt))
        return Findings(sorted({each.row: each for each in found}.values()), headings.groups())


def _may_be_ledger(columns: Columns, head: list[pa.Array]) -> bool:
    texts = pa.concat_arrays([head[n] for n in columns.texts])
    return starts_with_heading(head) or k.some(is_summary(texts))


def _total(candidate: Candidate, is_proven: bool) -> Finding:
    miss = _PIVOT if candidate.is_fraction else _NO_SUM
    doubt = _CHANCE if candidate.adds_up or candidate.heads_rows else miss
    return Finding(candidate.row, shown(candidate.cells), "total", None if is_proven else doubt)
