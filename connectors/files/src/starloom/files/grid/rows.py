"""Helpers that test the rows of a grid, a whole column at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from starloom.batches import NOTES, ROW, SHEET, kernels as k, plain_text

_MOST_LISTED = 10


def data_names(batch: pa.RecordBatch) -> list[str]:
    return [name for name in batch.column_names if name not in NOTES]


def blank(column: pa.Array) -> pa.Array:
    """Mark the cells that are NULL, empty or only white space."""
    if pa.types.is_primitive(column.type):
        return pc.is_null(column)
    texts = plain_text(column)
    is_blank = pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts))
    return pc.fill_null(is_blank, True) if texts.null_count else is_blank


def empty(column: pa.Array) -> pa.Array:
    """Mark the cells that are NULL or empty. This is quicker than `blank`."""
    if pa.types.is_primitive(column.type):
        return pc.is_null(column)
    return pc.fill_null(
        pc.equal(pc.binary_length(plain_text(column)), pa.scalar(0, pa.int32())), True
    )


def has_empty(column: pa.Array) -> bool:
    if pa.types.is_primitive(column.type):
        return bool(column.null_count)
    texts = plain_text(column)
    return bool(texts.null_count) or k.has_empty(texts)


def trimmed(column: pa.Array) -> pa.Array:
    """Return the values as trimmed text, with "" for NULL."""
    texts = plain_text(column)
    return pc.utf8_trim_whitespace(pc.fill_null(texts, "") if texts.null_count else texts)


def count_true(masks: Iterable[pa.Array]) -> pa.Array:
    """Count, for each row, the masks that are true."""
    return reduce(pc.add, (mask.cast(pa.int32()) for mask in masks))


def row_numbers(batch: pa.RecordBatch, before: int = 0) -> pa.Array:
    """Return the rows' numbers. If the reader gave none, count on from the `before` earlier
    rows."""
    if ROW in batch.column_names:
        return batch[ROW]
    return pa.arange(before + 1, before + len(batch) + 1)


def sheet_prefix(batch: pa.RecordBatch) -> str:
    """Return the start of a message about these rows, which names their sheet if they have one."""
    return f"sheet {batch[SHEET][0]}: " if len(batch) and SHEET in batch.column_names else ""


def listed(numbers: Sequence[int], count: int | None = None) -> str:
    """List row numbers for a message, as in `rows 4, 9`. `count` is the total, if only some are
    given."""
    count, shown = count or len(numbers), numbers[:_MOST_LISTED]
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    noun = "rows" if count > 1 else "row"
    return f"{noun} {', '.join(map(str, shown))}{more}"
