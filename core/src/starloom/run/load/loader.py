"""Loads one pipeline's staging table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from starloom import names
from starloom.compile.inputs import visible_part
from starloom.compile.plan import STAGING
from starloom.datatypes import TEXT
from starloom.errors import SourceError
from starloom.plugin.events import Event
from starloom.run.changes import staging_log
from starloom.run.load.deletions import SourceKeys
from starloom.run.load.format_1 import forgotten_rivals
from starloom.run.load.incoming import Incoming
from starloom.run.load.keeping import Keeper, Kept, OtherTypes
from starloom.run.load.merge import Merge
from starloom.run.load.plan import LoadPlan, plan_reload
from starloom.run.load.reading import Reader, Reading
from starloom.run.load.shrinkage import refuse_sudden_emptiness
from starloom.run.load.stored import StoredRows
from starloom.run.state import Loaded
from starloom.run.workbench import Workbench
from starloom.sql import trees

if TYPE_CHECKING:
    from starloom.run.load.columns import Columns
    from starloom.run.load.extraction import Sink


@dataclass
class Outcome:
    detail: str
    read: int | None = None
    """None if nothing was read."""
    changed: int = 0
    rejected: int = 0
    kept: int = 0


class Loader:
    def __init__(self, bench: Workbench, reader: Reader) -> None:
        self._bench, self._store, self._reader = bench, bench.store, reader
        self._job, self._stored = reader.job, reader.stored
        self._table = bench.store.temporary()
        self._source_keys = SourceKeys(bench, reader.job)

    def sink_for(self, plan: LoadPlan) -> Sink:
        """Rows that will become the whole of staging go beside it; others into a temporary
        table."""
        self._store.drop(self._table)
        beside = self._store.beside(trees.table(STAGING, self._job.name))
        self._table = (
            beside if plan.is_reload or plan.replaces_every_file else self._store.temporary()
        )
        return partial(self._store.ingest, self._table)

    def discard(self) -> None:
        self._store.drop(self._table)

    def store(self, reading: Reading | None) -> Outcome:
        """Merge what was read, through `sink_for`, into staging."""
        if reading is None and self._stored is None:
            raise SourceError("Its source is offline, and there are no earlier rows to keep.")
        if reading is None or reading.extraction is None:
            if reading and self._stored:  # Not every setting makes a reload when it changes.
                self._stored.settings = self._job.settings(self._stored.settings.identity)
            return Outcome(f"skipped ({reading.plan.reason if reading else 'offline'})")
        plan, extraction, loaded = reading.plan, reading.extraction, reading.describe()
        if further := self._plan_for_new_columns(reading, loaded):
            return self._again(further)
        extraction.columns.check_vanished(extraction.rows, reading.is_complete)
        incoming = Incoming(self._bench, reading, loaded, self._table)
        if not plan.is_reload:
            extraction.columns.check_drift(extraction.rows)
            self._widen(reading, loaded, incoming)
        incoming.sift()
        remaining = self._source_keys.remaining(reading, loaded, incoming)
        if further := self._source_keys.plan_for_unloaded(reading, loaded, incoming):
            return self._again(further)
        kept = Kept()
        if plan.is_reload:
            try:
                kept = (
                    Keeper(self._bench, reading, loaded, incoming).keep() if self._stored else kept
                )
            except OtherTypes:
                return self._again(plan, extraction.columns)
            extraction.columns.check_drift(extraction.rows)
        if not (kept.missing or (plan.looks_for_missing and self._job.cursor)):
            refuse_sudden_emptiness(reading, loaded)
        if self._stored and self._stored.lacks_hidden_rows:
            incoming.stand_ins = forgotten_rivals(self._bench, reading, loaded, incoming)
        incoming.save_cursors()
        if incoming.has_moved and self._stored:
            self._keep_bookmarks(loaded)
        changed = Merge(self._bench, reading, loaded, incoming).apply(kept.rows, remaining)
        self._store_rejects(reading, loaded, incoming)
        self._store.drop(self._table)
        self._bench.state.loaded[self._job.name] = loaded
        detail = "loaded" + (f" ({plan.reason})" if plan.reason else "")
        if kept.missing:
            detail += f"; kept {names.counted(kept.missing, 'row')} that the source no longer has"
        rejected = len(extraction.rejects)
        return Outcome(detail, extraction.rows.total(), changed, rejected, kept.missing)

    def _again(self, plan: LoadPlan, columns: Columns | None = None) -> Outcome:
        return self.store(self._reader.carry_out(plan, self.sink_for(plan), columns))

    def _plan_for_new_columns(self, reading: Reading, loaded: Loaded) -> LoadPlan | None:
        """Stored values have lost their spelling, or stored rows lack a column that the source
        has."""
        job, plan = self._job, reading.plan
        if self._stored is None or plan.is_reload or reading.replaces_all:
            return None
        before = {column.name: column.type for column in self._stored.columns}
        for column in loaded.columns:
            if column.type == str(TEXT) and before.get(column.name, "null") not in ("null", "text"):
                reload = plan_reload(job, self._stored, plan.present, "a column became text")
                return replace(reload, keeps_types=True)
        is_new = any(column.name not in before for column in loaded.columns)
        if is_new and job.cursor and not (job.source.sparse or reading.is_complete):
            return plan.with_everything(job, "a column is new")
        return None

    def _widen(self, reading: Reading, loaded: Loaded, incoming: Incoming) -> None:
        """Give the stored rows the new columns and types, where any of them may stay."""
        stored, name = self._stored, self._job.name
        assert stored
        may_stay = not reading.replaces_all or incoming.rejected or self._job.source.paged
        if may_stay and not stored.is_like(loaded):
            former = StoredRows(self._bench, name, stored)
            StoredRows(self._bench, name, loaded).reshape_from(former)
            stored.columns = loaded.columns
            self._bench.log.reset(staging_log(name))

    def _store_rejects(self, reading: Reading, loaded: Loaded, incoming: Incoming) -> None:
        assert reading.extraction
        job, rejects = self._job, reading.extraction.rejects
        if incoming.rejected and loaded.unique:
            staging = loaded.relation(job.name).table
            rejects.note_last_good(self._store, incoming.rejected, staging)
        rejects.store(self._store, reading.plan)
        if count := len(rejects):
            went = "would go" if self._bench.options.dry_run else "went"
            message = f"{names.counted(count, 'bad row')} {went} to _starloom.rejects."
            job.model.findings.warn(message, (*job.at, "on_bad_row"), "data")
            event = Event("rejected", job.name, "load", count, rejects=rejects.first_rows())
            self._bench.reporter.emit(event)

    def _keep_bookmarks(self, loaded: Loaded) -> None:
        assert self._stored
        before = {piece.id: piece.bookmarks for piece in self._stored.pieces}
        for piece in loaded.pieces:
            piece.bookmarks = before.get(piece.id, {})


def follow_visible_columns(bench: Workbench, name: str) -> None:
    """Changes to `_row` and the like are logged only while a step names them."""
    loaded = bench.state.loaded[name]
    visible = visible_part(loaded.relation(name), bench.model.pipelines[name]).names
    if visible != loaded.visible:
        bench.state.loaded[name] = replace(loaded, visible=visible)
        bench.log.reset(staging_log(name))
