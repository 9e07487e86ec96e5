"""Moves the revisions that are dated in the future to the present, in the same order."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from starloom import DataType, StoredTable
from starloom_history.notes import END, START, Notes

_MOMENT = DataType("timestamptz").arrow()


def redated(table: StoredTable, rows: pa.Table, now: datetime) -> tuple[StoredTable, pa.Table]:
    rows = rows.cast(pa.schema([(column.name, column.type.arrow()) for column in table.columns]))
    times = pa.chunked_array([*rows[START].chunks, *rows[END].chunks], _MOMENT)
    future = pc.unique(times.filter(pc.greater(times, pa.scalar(now, _MOMENT)))).sort()
    steps = reversed(range(len(future)))
    present = pa.array([now - timedelta(microseconds=step) for step in steps], _MOMENT)
    for name in (START, END):
        moved = pc.coalesce(present.take(pc.index_in(rows[name], future)), rows[name])
        rows = rows.set_column(rows.column_names.index(name), name, moved)
    notes = Notes.model_validate(table.notes).model_copy(update={"last_revision": now})
    return replace(table, notes=notes.model_dump(mode="json")), rows
