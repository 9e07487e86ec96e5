"""Loads one pipeline's staging table."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from starloom import names
from starloom.compile.plan import STAGING
from starloom.errors import SourceError
from starloom.run.context import RunContext
from starloom.run.load.plan import LoadPlan
from starloom.run.load.reading import Reader, Reading
from starloom.run.report import Outcome
from starloom.sql import trees

if TYPE_CHECKING:
    from starloom.run.load.extraction import Sink


class Loader:
    def __init__(self, ctx: RunContext, reader: Reader) -> None:
        self._ctx, self._store, self._reader = ctx, ctx.store, reader
        self._spec, self._stored = reader.spec, reader.stored
        self.table = ctx.store.temporary()
        if self._stored:  # The reader has a copy of its own, which the load brings up to date.
            ctx.state.loaded[self._spec.name] = self._stored

    def sink_for(self, plan: LoadPlan) -> Sink:
        """Rows that will become the whole of staging go beside it; others into a temporary
        table."""
        self._store.drop(self.table)
        beside = self._store.beside(trees.table(STAGING, self._spec.name))
        self.table = (
            beside if plan.is_reload or plan.replaces_every_file else self._store.temporary()
        )
        return partial(self._store.ingest, self.table)

    def discard(self) -> None:
        self._store.drop(self.table)

    def store(self, reading: Reading | None) -> Outcome:
        """Merge what was read, through `sink_for`, into staging."""
        if reading is None and self._stored is None:
            raise SourceError("Its source is offline, and there are no earlier rows to keep.")
        if reading is None or reading.extraction is None:
            if reading and self._stored:  # Not every setting makes a reload when it changes.
                self._stored.settings = self._spec.settings(self._stored.settings.identity)
                self._stored.columns = [
                    c.without_examples() if names.find(c.name, self._spec.pipeline.sensitive) else c
                    for c in self._stored.columns
                ]
            detail = f"skipped ({reading.plan.reason if reading else 'offline'})"
            return Outcome(detail=detail, rows_read=0, rows_written=0)
        from starloom.run.load.storing import Storing  # A run with nothing new needs none of it.

        return Storing(self._ctx, self, self._reader).store(reading)
