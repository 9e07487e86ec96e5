"""Cuts the table out of the rows below a grid's header."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from starloom import names
from starloom.errors import ModelError
from starloom.reading.cells import NOTES, PROBLEM, as_cells, is_cells, plain_text
from starloom.reading.header import Header
from starloom.reading.options import LayoutOptions


def lay_out(
    batches: Iterable[pa.RecordBatch], header: Header, layout: LayoutOptions
) -> Iterator[pa.RecordBatch]:
    """Drop blank rows, the footer and empty nameless columns at the end; apply `fill_down`.

    The batches have the header's columns first. A bad row keeps its place among the others, and as
    many of its cells as fit, since it may prove to be part of the footer.
    """
    batches = map(_without_blank_rows, batches)
    if layout.stop_at:
        batches = _until(batches, layout.stop_at)
    if layout.skip_footer:
        batches = _without_last(batches, layout.skip_footer)
    if header.named > 1:
        batches = (_refusing_headers(batch, header.names[: header.named]) for batch in batches)
    for column in layout.fill_down:
        if not (name := names.find(column, header.names)):
            hint = names.suggest(column, header.names)
            raise ModelError(f"`fill_down` names the column '{column}', which is not there. {hint}")
        batches = _filled_down(batches, name)
    for batch in batches:
        nameless = _data_names(batch)[header.named :]
        while nameless and not pc.any(pc.invert(_blank(batch[nameless[-1]]))).as_py():
            batch = batch.drop_columns([nameless.pop()])
        yield batch


def _data_names(batch: pa.RecordBatch) -> list[str]:
    return [name for name in batch.column_names if name not in NOTES]


def _blank(column: pa.Array) -> pa.Array:
    if pa.types.is_primitive(column.type):
        return pc.is_null(column)
    texts = plain_text(column)
    return pc.fill_null(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)), True)


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = pc.is_null(batch[PROBLEM]) if PROBLEM in batch.column_names else None
    for name in _data_names(batch):
        blank = _blank(batch[name]) if blank is None else pc.and_(blank, _blank(batch[name]))
        if not pc.any(blank).as_py():
            return batch
    return batch if blank is None else batch.filter(pc.invert(blank))


def _refusing_headers(batch: pa.RecordBatch, labels: list[str]) -> pa.RecordBatch:
    """Joined files and printed pages repeat the header, perhaps after a byte-order mark."""
    repeats = pa.scalar(True)
    for label in reversed(labels):
        if not is_cells(batch[label]):
            return batch
        texts = plain_text(batch[label])
        if label != labels[-1]:
            texts = pc.utf8_trim(texts, " \ufeff")
        repeats = pc.and_(repeats, pc.equal(texts, label))
        if not pc.any(repeats).as_py():
            return batch
    known = batch[PROBLEM] if PROBLEM in batch.column_names else pa.nulls(len(batch), pa.string())
    problems = pc.if_else(pc.fill_null(repeats, False), "It repeats the header.", known)
    others = [name for name in batch.column_names if name != PROBLEM]
    return batch.select(others).append_column(PROBLEM, problems)


def _until(batches: Iterable[pa.RecordBatch], marks: list[str]) -> Iterator[pa.RecordBatch]:
    wanted = pa.array([mark.strip().lower() for mark in marks])
    for batch in batches:
        values = [
            pc.if_else(_blank(batch[n]), None, plain_text(batch[n])) for n in _data_names(batch)
        ]
        first = pc.utf8_lower(pc.utf8_trim_whitespace(pc.coalesce(*values)))
        end = pc.index(pc.is_in(first, wanted), True).as_py()
        if end >= 0:
            yield batch.slice(0, end)
            return
        yield batch


def _without_last(batches: Iterable[pa.RecordBatch], count: int) -> Iterator[pa.RecordBatch]:
    held: deque[pa.RecordBatch] = deque()
    for batch in batches:
        held.append(batch)
        while sum(map(len, held)) - len(held[0]) >= count:
            yield held.popleft()
    if held:
        yield held[0].slice(0, max(sum(map(len, held)) - count, 0))


def _filled_down(batches: Iterable[pa.RecordBatch], name: str) -> Iterator[pa.RecordBatch]:
    above = as_cells(pa.nulls(1))
    for batch in batches:
        column = pa.concat_arrays([above, as_cells(batch[name])])
        positions = pc.if_else(_blank(column), None, pa.arange(0, len(column)))
        filled = column.take(pc.fill_null(pc.fill_null_forward(positions), 0))
        above = filled.slice(len(filled) - 1)
        yield batch.set_column(batch.schema.get_field_index(name), name, filled.slice(1))
