"""Finds histograms and candidate keys of rows in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from math import prod
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import DataType
from starloom.plugin.relation import Column

_BINS = 10
_MOST_KEYS = 5
_WIDEST_KEY = 4
_MOST_TRIES = 500


@dataclass(frozen=True)
class Bar:
    """One bin of a histogram."""

    least: Any
    """The least value in the bin, or None if the bin is empty."""
    greatest: Any
    """The greatest value in the bin, or None if the bin is empty."""
    count: int
    """How many values the bin has."""


def histogram(values: pa.ChunkedArray, type_: DataType) -> list[Bar]:
    """Bin numbers and times in equal ranges.

    With few values, or with any other type, each of the commonest values has a bin of its own.
    """
    counts = pa.Table.from_struct_array(pc.value_counts(values))
    is_scale = type_.is_number or type_.is_moment
    if len(counts) <= _BINS or not is_scale:
        order = [("values", "ascending")]
        if not is_scale:
            order.insert(0, ("counts", "descending"))
        return [
            Bar(e["values"], e["values"], e["counts"])
            for e in counts.sort_by(order)[:_BINS].to_pylist()
        ]
    numbers = values.cast(pa.timestamp("us")).cast(pa.int64()) if type_.is_moment else values
    numbers = numbers.cast(pa.float64(), safe=False)
    is_finite = pc.is_finite(numbers)
    values, numbers = values.filter(is_finite), numbers.filter(is_finite)
    least, greatest = pc.min_max(numbers).as_py().values()
    width = (greatest / _BINS - least / _BINS) or 1
    places = pc.min_element_wise(pc.floor(pc.divide(pc.subtract(numbers, least), width)), _BINS - 1)
    bars = []
    for place in range(_BINS):
        inside = values.filter(pc.equal(places, place))
        ends = pc.min_max(inside).as_py()
        bars.append(Bar(ends["min"], ends["max"], len(inside)))
    return bars


def candidate_keys(rows: pa.Table, columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """Return the minimal sets of columns that identify a row, narrowest and leftmost first."""
    sizes = {
        each.name: pc.count_distinct(rows[each.name]).as_py()
        for each in columns
        if each.type.kind not in ("float", "json", "binary") and not rows[each.name].null_count
    }
    keys: list[tuple[str, ...]] = []
    if len(rows) == 0:
        return keys
    for width in range(1, _WIDEST_KEY + 1):
        usable = [
            name for name, size in sizes.items() if (name,) not in keys and (size > 1 or width == 1)
        ]
        sets = (
            (*others, last)
            for end, last in enumerate(usable)
            for others in combinations(usable[:end], width - 1)
        )
        for each in islice(sets, None if width == 1 else _MOST_TRIES):
            has_too_few_values = prod(sizes[name] for name in each) < len(rows)
            if has_too_few_values or any(set(key) < set(each) for key in keys):
                continue
            if width == 1 or _count_distinct(rows.select(each)) == len(rows):
                keys.append(each)
            if width > 1 and len(keys) >= _MOST_KEYS:
                return keys
    return keys


def _count_distinct(rows: pa.Table) -> int:
    """The columns are numbered, as Arrow would take a name with a leading dot for a path."""
    numbered = rows.rename_columns([str(position) for position in range(rows.num_columns)])
    return len(numbered.group_by(numbered.column_names).aggregate([]))
