"""Matches the rows of one table with those of another."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from starloom_wizard.table import Table


def related_rows(table: Table, parent: Table, match: dict[str, str]) -> pa.Array:
    """Return the position of each row's related row, or NULL."""
    return pc.index_in(_joined(table, match), _joined(parent, match.values()), skip_nulls=True)


def overlap(table: Table, parent: Table, match: dict[str, str]) -> tuple[int, int, int]:
    """Count the rows with a value, those of them with a match, and the distinct rows matched."""
    found = related_rows(table, parent, match).drop_null()
    return len(_joined(table, match).drop_null()), len(found), len(found.unique())


def repeated_value(table: Table, columns: Iterable[str]) -> str | None:
    """Return a value that several rows share, formatted for a message, or None."""
    counts = _joined(table, columns).drop_null().value_counts()
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if not len(repeated):
        return None
    value: bytes = repeated[0].as_py()
    return value.replace(b"\0", b", ").decode(errors="replace")


def _joined(table: Table, columns: Iterable[str]) -> pa.Array:
    parts = [
        (each if pa.types.is_binary(each.type) else each.cast(pa.string())).cast(pa.binary())
        for each in map(table.rows.column, columns)
    ]
    return pc.binary_join_element_wise(*parts, b"\0").combine_chunks()
