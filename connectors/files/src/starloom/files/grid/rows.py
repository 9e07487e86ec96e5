"""Small questions about the rows of a grid, asked a column at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import NOTES, ROW, SHEET, plain_text

_MOST_LISTED = 10


def data_names(batch: pa.RecordBatch) -> list[str]:
    return [name for name in batch.column_names if name not in NOTES]


def blank(column: pa.Array) -> pa.Array:
    if pa.types.is_primitive(column.type):
        return pc.is_null(column)
    texts = plain_text(column)
    return pc.fill_null(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)), True)


def empty(column: pa.Array) -> pa.Array:
    """Quicker than `blank`, as it takes spaces for a value."""
    if pa.types.is_primitive(column.type):
        return pc.is_null(column)
    return pc.fill_null(
        pc.equal(pc.binary_length(plain_text(column)), pa.scalar(0, pa.int32())), True
    )


def has_empty(column: pa.Array) -> bool:
    if pa.types.is_primitive(column.type):
        return bool(column.null_count)
    texts = plain_text(column)
    return bool(texts.null_count) or pc.min(pc.binary_length(texts)).as_py() == 0


def trimmed(column: pa.Array) -> pa.Array:
    """Its values as text, with "" for a blank."""
    return pc.utf8_trim_whitespace(pc.fill_null(plain_text(column), ""))


def count_true(masks: Iterable[pa.Array]) -> pa.Array:
    """For each row, in how many of the masks it is true."""
    return reduce(pc.add, (mask.cast(pa.int32()) for mask in masks))


def row_numbers(batch: pa.RecordBatch, before: int = 0) -> pa.Array:
    """Where the reader gave none, the rows are counted on from those `before`."""
    if ROW in batch.column_names:
        return batch[ROW]
    return pa.arange(before + 1, before + len(batch) + 1)


def sheet_prefix(batch: pa.RecordBatch) -> str:
    """How a message about its rows starts."""
    return f"sheet {batch[SHEET][0]}: " if len(batch) and SHEET in batch.column_names else ""


def listed(numbers: Sequence[int], count: int | None = None) -> str:
    """Such as `rows 4, 9`. There may be a greater `count` of them than are given."""
    count, shown = count or len(numbers), numbers[:_MOST_LISTED]
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return f"row{'s' * (count > 1)} {', '.join(map(str, shown))}{more}"
