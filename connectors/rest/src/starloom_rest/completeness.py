"""Counts the rows of a read, to find out whether any were left out or came twice."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from starloom import SourceError, SourceOffline
from starloom_rest.envelope import Signal

BY_POSITION = re.compile(
    r"(^|[\W_]|%24|%5B)(page|number|offset|skip|skiptoken|start(at|index)?)(%5D|\])?=\d+(&|$)",
    re.IGNORECASE,
)
"""Matches a parameter that names a page by its position. Such a page shifts when earlier rows are
added or deleted.
"""


class RowCounter:
    def __init__(self, key: Sequence[str], advice: Callable[[Signal], str]) -> None:
        """`advice` gives the hint for the error that a total was not reached."""
        self.rows = 0
        self._key, self._advice = key, advice
        self._totals: list[Signal] = []
        self._is_total_stable = self._is_by_position = self._has_ids = False
        self._hashes = array("q")
        """For each row, this holds a hash of its key, or of the whole row if it has no key."""
        self._pages: list[tuple[int, int, Callable[[], list[Any]]]] = []

    @property
    def is_reached(self) -> bool:
        return bool(self._totals) and self.rows == self._totals[-1].value

    @property
    def is_short(self) -> bool:
        return bool(self._totals) and self.rows < self._totals[-1].value

    def forget_totals(self) -> None:
        self._totals.clear()

    def add(
        self,
        records: list[Any],
        total: Signal | None,
        refetch: Callable[[], list[Any]],
        is_by_position: bool,
    ) -> None:
        """Count a page. `refetch` fetches the same page again."""
        # Some services count only the page's own rows, and some say 0 past the end.
        if total and (not self.rows or 0 < len(records) < total.value):
            self._totals.append(total)
        self._is_total_stable = bool(total) and self._totals[:1] == [total]
        self._is_by_position |= is_by_position
        hashes = self._hashes_of(records)
        if self._key and len(set(hashes)) < len(hashes):
            self._refuse_shared_keys(records, hashes)
        self._pages.append((self.rows, self.rows + len(records), refetch))
        self._hashes.extend(hashes)
        self.rows += len(records)

    def check(self) -> None:
        """Call this after the last page. Rows that were added during the read may be absent."""
        least = min(self._totals, key=lambda total: total.value, default=None)
        if least and self._is_by_position:
            if any(later.value < earlier.value for earlier, later in pairwise(self._totals)):
                raise _changed(f"{least} fell, so a row may have slipped to an earlier page")
            self._check_count(self._totals[-1])
        elif least:
            self._check_count(least)
        if len(self._pages) == 1 or not self.rows:
            return
        hashes = pa.Array.from_buffers(pa.int64(), self.rows, [None, pa.py_buffer(self._hashes)])
        counts = pc.value_counts(hashes)
        if len(counts) == self.rows:
            return
        if not self._key or (self._is_by_position and not least):
            repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
            self._check_repeats(set(repeated.to_pylist()))
        elif least and self._has_ids and len(counts) < least.value:
            raise _changed(
                f"{least} says that there are {least.value:,} rows, but only {len(counts):,} "
                "different keys came",
                "Check that `key` tells all rows apart. ",
            )

    def _check_count(self, total: Signal) -> None:
        """If the total changed during the read, raise an error that the core retries."""
        if self.rows < total.value:
            raise (SourceError if self._is_total_stable else SourceOffline)(
                f"Only {self.rows:,} of {total.value:,} rows came, going by {total}. "
                + self._advice(total)
            )

    def _check_repeats(self, repeated: set[int]) -> None:
        """Fail if a row came twice because the pages shifted.

        A table may hold identical rows. That is the case if the earlier page is unchanged when it
        is fetched again.
        """
        if not (self._is_by_position or self._has_ids):
            return
        later: set[int] = set()
        for start, end, refetch in reversed(self._pages):
            hashes = self._hashes[start:end].tolist()
            if not later.isdisjoint(hashes) and self._hashes_of(refetch()) != hashes:
                advice = "" if self._key else "Give the pipeline a `key`. "
                raise _changed("a row came on two pages", advice)
            later |= repeated.intersection(hashes)

    def _hashes_of(self, records: list[Any]) -> list[int]:
        names = self._key or ["id"]
        key_paths = [_key_path(records[0], name.lower()) for name in names] if records else [None]
        if None in key_paths:
            return [hash(repr(record)) for record in records]
        self._has_ids = True
        return [hash(repr([_value_at(each, keys or ()) for keys in key_paths])) for each in records]

    def _refuse_shared_keys(self, records: list[Any], hashes: list[int]) -> None:
        """The core takes a repeated key for a row that moved. Within one page, no row moves."""
        first: dict[int, int] = {}
        for position, row_hash in enumerate(hashes):
            earlier = first.setdefault(row_hash, position)
            if records[earlier] != records[position]:
                raise SourceError(
                    f"Rows {self.rows + earlier + 1:,} and {self.rows + position + 1:,} are in one "
                    f"page and differ, but have the same key ({', '.join(self._key)}). Correct "
                    "`key`, or set `unique_key: false`."
                )


def _key_path(record: Any, column: str) -> tuple[str, ...] | None:
    """Return the keys that lead to a column, which may be a flattened one."""
    if not isinstance(record, dict):
        return None
    for key, value in record.items():
        if column == key.lower():
            return (key,)
        rest = column.removeprefix(f"{key.lower()}_")
        if rest != column and (inner := _key_path(value, rest)):
            return key, *inner
    return None


def _value_at(record: Any, keys: tuple[str, ...]) -> Any:
    """Return the value at `keys`, or the whole record if it has none."""
    value = record
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return record if value is None else value


def _changed(problem: str, advice: str = "") -> SourceOffline:
    """Return an error on which the core restarts the read, up to `retries` times."""
    return SourceOffline(
        f"The rows changed between pages: {problem}. {advice}Ask the API for an order that does "
        "not change, such as by id, or run again when it is less busy."
    )
