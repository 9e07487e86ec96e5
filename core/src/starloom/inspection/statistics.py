"""Histograms and candidate keys, of rows in memory."""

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

_BARS, _MOST_KEYS, _WIDEST_KEY, _MOST_TRIES = 10, 5, 4, 500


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
    """Equal ranges of numbers and times; else, or of few values, the commonest."""
    counts = pa.Table.from_struct_array(pc.value_counts(values))
    if len(counts) <= _BARS or not (type_.is_number or type_.is_moment):
        is_scale = type_.is_number or type_.is_moment
        order = [("counts", "descending")] * (not is_scale) + [("values", "ascending")]
        return [
            Bar(e["values"], e["values"], e["counts"])
            for e in counts.sort_by(order)[:_BARS].to_pylist()
        ]
    numbers = values.cast(pa.timestamp("us")).cast(pa.int64()) if type_.is_moment else values
    numbers = numbers.cast(pa.float64(), safe=False)
    is_finite = pc.is_finite(numbers)
    values, numbers = values.filter(is_finite), numbers.filter(is_finite)
    least, greatest = pc.min_max(numbers).as_py().values()
    width = (greatest / _BARS - least / _BARS) or 1
    places = pc.min_element_wise(pc.floor(pc.divide(pc.subtract(numbers, least), width)), _BARS - 1)
    bars = []
    for place in range(_BARS):
        inside = values.filter(pc.equal(places, place))
        ends = pc.min_max(inside).as_py()
        bars.append(Bar(ends["min"], ends["max"], len(inside)))
    return bars


def candidate_keys(rows: pa.Table, columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """No key holds another. Among those of one size, the ones further left come first."""
    sizes = {
        each.name: pc.count_distinct(rows[each.name]).as_py()
        for each in columns
        if each.type.kind not in ("float", "json", "binary") and not rows[each.name].null_count
    }
    keys: list[tuple[str, ...]] = []
    for width in range(1, _WIDEST_KEY + 1) if len(rows) else ():
        usable = [
            name for name, size in sizes.items() if (name,) not in keys and (size > 1 or width == 1)
        ]
        sets = (
            (*others, last)
            for end, last in enumerate(usable)
            for others in combinations(usable[:end], width - 1)
        )
        for each in islice(sets, None if width == 1 else _MOST_TRIES):
            if prod(sizes[name] for name in each) < len(rows) or any(
                set(k) < set(each) for k in keys
            ):
                continue
            if width == 1 or _count_distinct(rows.select(each)) == len(rows):
                keys.append(each)
            if width > 1 and len(keys) >= _MOST_KEYS:
                return keys
    return keys


def _count_distinct(rows: pa.Table) -> int:
    """Arrow would take a name that starts with a dot for a path."""
    numbered = rows.rename_columns([str(position) for position in range(rows.num_columns)])
    return len(numbered.group_by(numbered.column_names).aggregate([]))
