"""Learns a source's columns from its first rows, and stores nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from starloom.compile.scope import Scope
from starloom.plugin.relation import Relation
from starloom.run.load import cursor
from starloom.run.load.incoming import row_filter
from starloom.run.load.plan import plan_load
from starloom.run.load.reading import Reader, Reading
from starloom.run.load.spec import LoadSpec
from starloom.run.state import StagingState

if TYPE_CHECKING:
    import pyarrow as pa


def sample(spec: LoadSpec, stored: StagingState | None, scope: Scope) -> Reading:
    """Errors in `where` and in the cursor go to the diagnostics."""
    from starloom.run.load.surveying import survey_sample

    spec.limit = spec.source.profile_rows
    plan = plan_load(spec, stored and replace(stored, definition=""), full=True)
    plan.keeps_types = True  # A sample must not narrow the types that are known.
    batches: list[pa.RecordBatch] = []

    def sink(columns: object, given: Iterator[pa.RecordBatch]) -> None:
        batches[:] = given

    reading = Reader(spec, stored).carry_out(plan, sink)
    assert reading.extraction
    survey_sample(reading, batches)
    table = reading.describe().relation(spec.name).table
    rows = Relation(table, tuple(reading.extraction.layout))
    with spec.diagnostics.catching(*spec.at):
        row_filter(spec, rows, scope)
        if spec.cursor:
            cursor.last_value(spec.cursor, rows, scope)
    return reading
