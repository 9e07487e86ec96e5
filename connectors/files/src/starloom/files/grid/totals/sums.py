"""Adds up a table's numbers, to find which candidates equal the sum of the rows above them."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import as_numbers, kernels as k
from starloom.files.grid.totals.shapes import BARE_LABEL, POINTS, SURE_LABEL, Columns

_FLOAT_ERROR = 1e-13
_MOST_ERROR = 1e-6
_ROUNDING = 0.02
_PIVOT_LEVELS = (2, 3)
_MOST_STARTS = 1000
_MOST_MISSES = 50

NumberColumn = tuple[int, str]
"""A column's position and a decimal mark. Both marks are tried, as the file's is not known yet."""
RowShape = tuple[int | None, int]
"""The position of a row's label, and the bit mask of its blank keys."""


@dataclass(slots=True)
class Candidate:
    """A row that may be a total, with the results of checking its numbers."""

    row: int
    cells: list[str]
    label: str
    details: list[str]
    """The cells that differ from the row above, other than the label and the amounts."""
    rows_above: int
    adds_up: bool = False
    sums: int = 0
    """How many of its numbers are sums of several rows, other than zero."""
    is_near: bool = False
    """Whether it equals the sums of its group or of all rows above, apart from rounding."""
    is_fraction: bool = False
    """Whether the rows above add up to a multiple of it, as happens in a pivot table."""
    heads_rows: bool = False
    """Whether it is the sum of the rows below it."""
    is_last: bool = False

    @property
    def has_bare_label(self) -> bool:
        return bool(BARE_LABEL.fullmatch(self.label))

    @property
    def has_sure_label(self) -> bool:
        return bool(SURE_LABEL.search(self.label))

    @property
    def has_own_words(self) -> bool:
        return any(_is_word(cell) and not any(map(str.isdigit, cell)) for cell in self.details)


@dataclass(frozen=True)
class _Checkpoint:
    """The count and the sums of the ordinary rows up to some place in the table."""

    rows: int
    sums: dict[NumberColumn, float]


class Sums:
    """Keeps running sums of a table, and checks each candidate against them."""

    def __init__(self, columns: Columns) -> None:
        self.candidates: dict[RowShape, list[Candidate]] = defaultdict(list)
        self.gaps: Counter[int] = Counter()
        """For each mask of blank keys, the number of unlabelled rows that have it."""
        self.common: set[RowShape] = set()
        """The shapes that failed to add up so often that they are no longer checked."""
        self._columns = columns
        self._number_columns = [(n, point) for n in columns.amounts for point in POINTS]
        self._refuted: set[NumberColumn] = set()
        self._scale = dict.fromkeys(self._number_columns, 0.0)
        self._end = _Checkpoint(0, dict.fromkeys(self._number_columns, 0.0))
        self._starts = [self._end]
        self._hits: Counter[RowShape] = Counter()
        self._misses: Counter[RowShape] = Counter()
        self._previous = self._above = [""] * len(columns.names)
        self._last: Candidate | None = None
        self._heading: tuple[Candidate, RowShape, dict[NumberColumn, float], _Checkpoint] | None = (
            None
        )

    def add(self, cells: list[pa.Array], rows: pa.Array, is_all: bool = False) -> None:
        """Take the next rows. `is_all` says that no more follow, so without a candidate we can skip
        them."""
        marks = self._columns.marks(cells, self._previous)
        for each in pc.value_counts(marks.gaps.filter(pc.is_null(marks.label))).to_pylist():
            self.gaps[each["values"]] += each["counts"]
        found = pc.indices_nonzero(marks.is_candidate)
        if is_all and not len(found):
            return
        values = self._values(cells)
        running = {r: pc.cumulative_sum(pc.fill_null(v, 0.0)) for r, v in values.items()}
        is_amount = pc.is_valid(pc.coalesce(*values.values()))
        last = len(rows) - 1 - pc.index(is_amount[::-1], True).as_py()
        if k.some(is_amount):
            self._last = None
        start, summary = self._end, -1
        shapes = zip(
            *(each.take(found).to_pylist() for each in (marks.label, marks.gaps)), strict=True
        )
        for at, shape in zip(found.to_pylist(), shapes, strict=True):
            if shape in self.common and at != last:
                continue
            if at - 1 > summary:
                self._above = _row(cells, at - 1)
            own = {r: value for r, v in values.items() if (value := v[at].as_py()) is not None}
            sums = {r: start.sums[r] + s[at].as_py() - own.get(r, 0) for r, s in running.items()}
            here = _Checkpoint(start.rows + at, sums)
            candidate = self._check(rows[at].as_py(), _row(cells, at), shape, own, here)
            if at == last:
                self._last = candidate
            if candidate and self._starts[-1] is here:
                less = {r: total - own.get(r, 0) for r, total in start.sums.items()}
                start, summary = _Checkpoint(start.rows - 1, less), at
        self._previous = _row(cells, len(rows) - 1)
        if summary < len(rows) - 1:
            self._above = self._previous
        sums = {r: start.sums[r] + s[-1].as_py() for r, s in running.items()}
        self._end = _Checkpoint(start.rows + len(rows), sums)

    def close(self) -> None:
        """Finish the checks at the end of the table."""
        self._end_heading(self._end)
        if self._last:
            self._last.is_last = True

    def _values(self, cells: list[pa.Array]) -> dict[NumberColumn, pa.Array]:
        marks = self._columns.amount_marks
        values = {
            (n, point): as_numbers(cells[n], point, marks) for n, point in self._number_columns
        }
        for (n, point), own in values.items():
            self._scale[n, point] += pc.sum(pc.abs(own), min_count=0).as_py()
            if pc.coalesce(*(values[n, each] for each in POINTS)).null_count < own.null_count:
                self._refuted.add((n, point))
        return values

    def _check(
        self,
        number: int,
        row: list[str],
        shape: RowShape,
        own: dict[NumberColumn, float],
        here: _Checkpoint,
    ) -> Candidate | None:
        """Check whether a row is a sum of rows above it. If so, the next group starts at `here`."""
        label, above = shape[0], self._above
        # Numbers on the left of the label, or in the first column, say what a row is about.
        if label is None or label < self._columns.amounts[-1]:
            own = {r: value for r, value in own.items() if r[0] > (label or 0)}
        amounts = {n for n, _ in own}
        details = [
            cell
            for n, cell in enumerate(row)
            if n != label and n not in amounts and cell != above[n] and _is_detail(cell)
        ]
        is_named = label is None and len(details) == 1 and _is_word(details[0])
        if not own or (label is None and details and not is_named):
            self._miss(shape)
            return None
        name = "" if label is None else row[label]
        if is_named:
            name = details.pop()
        candidate = Candidate(number, row, name, details, here.rows)
        self.candidates[shape].append(candidate)
        # A number that repeats the row above, such as a year or a balance, need not add up.
        carried = {n for n in amounts if row[n] == above[n]}
        first = self._starts[0]
        candidate.is_near = any(
            here.rows - start.rows > 1 and self._matches(own, start, here, _ROUNDING) == amounts
            for start in (first, self._starts[-1])
        )
        candidate.is_fraction = any(own.values()) and any(
            self._matches({r: levels * v for r, v in own.items()}, first, here) == amounts
            for levels in _PIVOT_LEVELS
        )
        count = len(self._starts)
        for depth in chain(range(count - 1, max(count - _MOST_STARTS, 0), -1), [0]):
            start = self._starts[depth]
            matched = self._matches(own, start, here)
            significant = {r[0] for r, value in own.items() if value and r[0] in matched - carried}
            sums = len(significant) if here.rows - start.rows > 1 else 0
            if matched and matched | carried == amounts and (sums or matched == amounts):
                candidate.adds_up, candidate.sums = True, sums
                break
            if label is not None and depth in (0, count - 1):
                candidate.sums = max(candidate.sums, sums)
        if label is not None:
            self._end_heading(here)
        is_named_alone = is_named and not candidate.sums
        if candidate.adds_up and not (candidate.has_own_words or is_named_alone):
            self._starts[depth + 1 :] = [here]
            self._hits[shape] += 1
            return candidate
        if label is not None:
            after = _Checkpoint(here.rows + 1, {r: s + own.get(r, 0) for r, s in here.sums.items()})
            self._heading = candidate, shape, own, after
            self._starts.append(after)
        if not (candidate.has_sure_label or candidate.sums):
            self._miss(shape)
        return candidate

    def _end_heading(self, here: _Checkpoint) -> None:
        if self._heading:
            (candidate, shape, own, start), self._heading = self._heading, None
            if here.rows - start.rows > 1 and any(own.values()):
                slack = _ROUNDING if candidate.has_bare_label and not candidate.details else 0
                matched = self._matches(own, start, here, slack)
                candidate.heads_rows = matched == {n for n, _ in own}
                self._hits[shape] += candidate.heads_rows

    def _miss(self, shape: RowShape) -> None:
        label, gaps = shape
        if label is None or not gaps or self.gaps[gaps] > _MOST_MISSES:
            self._misses[shape] += 1
            if self._misses[shape] > _MOST_MISSES + 10 * self._hits[shape]:
                self.common.add(shape)

    def _matches(
        self, own: dict[NumberColumn, float], start: _Checkpoint, end: _Checkpoint, slack: float = 0
    ) -> set[int]:
        """Return the columns in which a row equals the sum of the rows from `start` to `end`."""
        return {
            r[0]
            for r, value in own.items()
            if r not in self._refuted
            and abs(end.sums[r] - start.sums[r] - value)
            <= self._error(r, value) + slack * abs(value)
        }

    def _error(self, column: NumberColumn, value: float) -> float:
        """Return the tolerance for adding floats. It is capped, so that one huge number in a column
        does not make all small ones match."""
        error = _FLOAT_ERROR * self._scale[column]
        return min(error, _MOST_ERROR * abs(value)) if value else error


def _row(cells: list[pa.Array], position: int) -> list[str]:
    return [column[position].as_py() for column in cells]


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _is_detail(cell: str) -> bool:
    return any(map(str.isalnum, cell)) and cell.lower() != "all" and not BARE_LABEL.fullmatch(cell)
