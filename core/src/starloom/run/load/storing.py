"""Takes the rows that a load has read through all checks and into staging."""

from __future__ import annotations

from starloom import names
from starloom.plugin.events import Event
from starloom.run.changes import Changes, staging_log
from starloom.run.context import RunContext
from starloom.run.load import spellings
from starloom.run.load.columns import Columns
from starloom.run.load.deletions import SourceKeys
from starloom.run.load.drift import Drift, is_wider
from starloom.run.load.format_1 import forgotten_rivals
from starloom.run.load.incoming import Incoming
from starloom.run.load.keeping import Keeper, KeptRows, OtherTypes
from starloom.run.load.loader import Loader
from starloom.run.load.merge import Merge
from starloom.run.load.past import note_evidence
from starloom.run.load.plan import LoadPlan, plan_reload
from starloom.run.load.reaching import with_retries
from starloom.run.load.reading import Reader, Reading
from starloom.run.load.shrinkage import refuse_sudden_emptiness
from starloom.run.load.stored import StoredRows
from starloom.run.load.surveying import is_mended, survey_stored
from starloom.run.report import Outcome
from starloom.run.state import StagingState


class Storing:
    def __init__(self, ctx: RunContext, loader: Loader, reader: Reader) -> None:
        self._ctx, self._store, self._loader = ctx, ctx.store, loader
        self._reader, self._spec, self._stored = reader, reader.spec, reader.stored
        self._source_keys = SourceKeys(ctx, reader.spec)

    def store(self, reading: Reading) -> Outcome:
        """It may find that more has to be read, and then starts again with that."""
        assert reading.extraction
        survey_stored(self._ctx, reading, self._loader.table)
        plan, extraction, loaded = reading.plan, reading.extraction, reading.describe()
        if further := self._plan_for_new_columns(reading, loaded):
            return self._again(further)
        drift = Drift(self._spec, extraction.columns, extraction.rows)
        drift.check_vanished(reading.is_complete)
        incoming = Incoming(self._ctx, reading, loaded, self._loader.table)
        if not plan.is_reload:
            drift.check_changes()
            self._widen(reading, loaded)
        incoming.sift()
        if further := spellings.check_keys(self._ctx, reading, loaded, incoming):
            return self._again(further)
        remaining = self._source_keys.remaining(reading, loaded, incoming)
        if further := self._source_keys.plan_for_unloaded(reading, loaded, incoming):
            return self._again(further)
        kept = KeptRows()
        if plan.is_reload and self._stored:
            try:
                kept = Keeper(self._ctx, reading, loaded, incoming).keep()
            except OtherTypes:
                return self._again(plan, extraction.columns)
        if plan.is_reload:
            drift.check_changes()
        if not (kept.missing or (plan.looks_for_missing and self._spec.cursor)):
            refuse_sudden_emptiness(reading, loaded)
        if self._stored and self._stored.lacks_hidden_rows:
            incoming.stand_ins = forgotten_rivals(self._ctx, reading, loaded, incoming)
        incoming.save_cursors()
        if incoming.has_moved and self._stored:
            self._keep_bookmarks(loaded)
        changed = Merge(self._ctx, reading, loaded, incoming).apply(kept.rows, remaining)
        self._store_rejects(reading, loaded, incoming)
        self._store.drop(self._loader.table)
        note_evidence(loaded, extraction)
        self._ctx.state.loaded[self._spec.name] = loaded
        detail = "loaded" + (f" ({plan.reason})" if plan.reason else "")
        if kept.missing:
            detail += f"; kept {names.counted(kept.missing, 'row')} that the source no longer has"
        return Outcome(
            detail=detail,
            rows=extraction.rows.total(),
            rows_read=extraction.rows.total(),
            rows_written=changed,
            rows_rejected=len(extraction.rejects),
            rows_kept=kept.missing,
        )

    def _again(self, plan: LoadPlan, columns: Columns | None = None) -> Outcome:
        def attempt() -> Reading:
            return self._reader.carry_out(plan, self._loader.sink_for(plan), columns)

        return self.store(with_retries(self._spec, attempt))

    def _plan_for_new_columns(self, reading: Reading, loaded: StagingState) -> LoadPlan | None:
        """Stored values would now be read otherwise, or stored rows lack a column that the source
        has."""
        spec, plan = self._spec, reading.plan
        if self._stored is None or plan.is_reload:
            return None
        if reason := self._why_read_again(reading, loaded):
            return plan_reload(spec, self._stored, plan.present, reason)
        if reading.replaces_all:
            return None
        if loaded.collated != self._stored.collated:
            return plan_reload(spec, self._stored, plan.present, "its text is compared otherwise")
        before = [column.name for column in self._stored.columns]
        is_new = any(column.name not in before for column in loaded.columns)
        if is_new and spec.cursor and not (spec.source.sparse or reading.is_complete):
            return plan.with_everything(spec, "a column is new")
        return None

    def _why_read_again(self, reading: Reading, loaded: StagingState) -> str | None:
        assert reading.extraction
        assert self._stored
        spec, columns = self._spec, reading.extraction.columns
        if not _may_leave_rows(reading):
            return None
        before = {column.name: column for column in self._stored.columns}
        for new in loaded.columns:
            old = before.get(new.name)
            if old is None:
                continue
            if old.type == "text" and (new.type != "text" or is_mended(spec, old, new)):
                return "a column is no longer text"
            if not is_wider(new.column().type, old.column().type):
                return "a column has another type"
        if columns.read_otherwise() & {piece.id for piece in reading.plan.present}:
            return "other files show how its values are written"
        return None

    def _widen(self, reading: Reading, loaded: StagingState) -> None:
        """Give the stored rows the new columns and types, where any of them may stay."""
        stored, name = self._stored, self._spec.name
        assert stored
        if _may_leave_rows(reading) and not stored.is_like(loaded):
            former = StoredRows(self._ctx, name, stored)
            StoredRows(self._ctx, name, loaded).reshape_from(former)
            stored.columns = loaded.columns
            self._ctx.changes.append(Changes(staging_log(name)))

    def _store_rejects(self, reading: Reading, loaded: StagingState, incoming: Incoming) -> None:
        assert reading.extraction
        spec, rejects = self._spec, reading.extraction.rejects
        if incoming.rejected and loaded.unique:
            staging = loaded.relation(spec.name).table
            rejects.note_last_good(self._store, incoming.rejected, staging)
        rejects.store(self._store, reading.plan)
        if count := len(rejects):
            went = "would go" if self._ctx.options.is_discarded else "went"
            message = f"{names.counted(count, 'bad row')} {went} to _starloom.rejects."
            spec.diagnostics.warn(message, (*spec.at, "on_bad_row"), "data")
            event = Event("rejected", spec.name, "load", count, rejects=rejects.first_rows())
            self._ctx.reporter.emit(event)

    def _keep_bookmarks(self, loaded: StagingState) -> None:
        assert self._stored
        before = {piece.id: piece.bookmarks for piece in self._stored.pieces}
        for piece in loaded.pieces:
            piece.bookmarks = before.get(piece.id, {})


def _may_leave_rows(reading: Reading) -> bool:
    """Stored rows may also stay as the last good ones, or because a paged source moved."""
    assert reading.extraction
    return not reading.replaces_all or bool(reading.extraction.rejects) or reading.spec.source.paged
