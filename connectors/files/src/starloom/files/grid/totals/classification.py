"""Sorts the candidates into proven totals, doubtful ones and ordinary rows.

Rows that have their label and their blanks in the same columns are judged together.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from starloom.files.grid.totals.shapes import HINT, TOTAL_WORD
from starloom.files.grid.totals.sums import Candidate, RowShape, Sums
from starloom.files.grid.totals.unlabelled import SIGNIFICANT_ROWS


@dataclass
class Classification:
    totals: list[Candidate] = field(default_factory=list)
    doubts: list[Candidate] = field(default_factory=list)

    @classmethod
    def of(cls, sums: Sums) -> Classification:
        classification = cls()
        hints: dict[RowShape, list[Candidate]] = defaultdict(list)
        for (label, gaps), rows in sums.candidates.items():
            closing = sum(row.adds_up for row in sums.candidates.get((None, gaps), []))
            is_odd = bool(gaps) and sums.gaps[gaps] == closing
            if label is None:
                classification._by_gaps(rows, gaps.bit_count(), is_odd, alike=sums.gaps[gaps])
                continue
            others = []
            for row in rows:
                if HINT.fullmatch(row.label):
                    hints[label, gaps].append(row)
                elif row.has_sure_label or (is_odd and (row.has_bare_label or not row.details)):
                    classification._add([row], is_proven=row.adds_up and not row.details)
                else:
                    others.append(row)
            classification._by_label(others)
        classification._by_hint(list(hints.values()))
        return classification

    def _by_hint(self, shapes: list[list[Candidate]]) -> None:
        """Judge rows with a word such as All. It is an ordinary value unless every such row adds
        up."""
        closing = [row for rows in shapes if all(map(_is_plain_sum, rows)) for row in rows]
        if significant := sum(row.sums > 0 for row in closing):
            self._add(closing, is_proven=significant > 1)
        for rows in shapes:
            if len(rows) > 1 and all(row.heads_rows and not row.adds_up for row in rows):
                self.doubts += rows

    def _by_label(self, rows: list[Candidate]) -> None:
        """Judge rows that have a label but are otherwise ordinary. A supplier may be called
        Total."""
        if not rows:
            return
        if len(rows) > 1 and all(map(_is_plain_sum, rows)) and any(row.sums for row in rows):
            self.totals += rows
            return
        *rest, last = rows
        significant = [row for row in rows if _is_significant(row)]
        ends_table = last.is_last and last.rows_above and last.has_bare_label and not last.details
        if ends_table and significant in ([], [last]) and (significant or not rest):
            self._add([last], is_proven=last.adds_up)
        elif 4 * len(significant) >= len(rows):
            self.doubts += [row for row in rows if row.heads_rows or not row.has_own_words]
        elif last.is_last and last in significant:
            self.doubts.append(last)

    def _by_gaps(self, rows: list[Candidate], gaps: int, is_odd: bool, alike: int) -> None:
        """Judge rows without a known label. A single sum beside a name or one blank may be a
        coincidence."""
        sums, last = sum(row.sums for row in rows), rows[-1]
        is_nameless = not any(row.label for row in rows)
        is_last_and_bare = last.is_last and not last.label and not last.cells[0]
        may_be_off = last.rows_above > 1 and (gaps > 1 or last.is_near)
        significant = sum(row.sums > 0 for row in rows)
        if is_odd and sums:
            # If prices are equal, a quantity that adds up by chance makes its amount add up too.
            is_chance = significant == 1 and not is_nameless and last.rows_above < SIGNIFICANT_ROWS
            is_plain_end = is_nameless and gaps > 1 and last.is_last
            self._add(rows, is_proven=(sums > 1 and not is_chance) or is_plain_end)
        elif 2 * significant >= alike and (significant > 1 or is_nameless):
            self.doubts += rows
        elif is_last_and_bare and (last.sums or (alike == 1 and may_be_off)):
            self.doubts.append(last)

    def _add(self, rows: list[Candidate], is_proven: bool) -> None:
        (self.totals if is_proven else self.doubts).extend(rows)


def _is_significant(row: Candidate) -> bool:
    is_rounded = row.is_near and not row.details and TOTAL_WORD.search(row.label)
    return bool(row.heads_rows or (row.sums and not row.has_own_words) or is_rounded)


def _is_plain_sum(row: Candidate) -> bool:
    return row.adds_up and not row.details
