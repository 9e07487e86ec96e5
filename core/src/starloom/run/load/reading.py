"""Plans a load and reads its rows. It touches no warehouse, so several can work at once."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from starloom import names
from starloom.compile.inputs import visible_part
from starloom.errors import located
from starloom.plugin.request import ReadRequest, Test
from starloom.run.load import cursor
from starloom.run.load.job import Job, Slice
from starloom.run.load.plan import LoadPlan, plan_load
from starloom.run.load.reaching import persistently
from starloom.run.state import Loaded, Piece, StoredColumn

if TYPE_CHECKING:
    from starloom.run.load.extraction import Extraction, Sink


@dataclass
class Reading:
    job: Job
    stored: Loaded | None
    plan: LoadPlan
    extraction: Extraction | None = None
    """None if there was nothing to read."""
    bounds: dict[tuple[str, str], Test] = field(default_factory=dict)
    """Code and table → the test of its cursor."""

    def describe(self) -> Loaded:
        """Staging as it will be, but for its number of rows and its cursors."""
        job, stored, extraction = self.job, self.stored, self.extraction
        assert extraction
        columns = [*extraction.columns.kept(), *map(StoredColumn.of, extraction.bookkeeping)]
        known = [column.name for column in columns]
        for option in ("columns", "replace_by"):
            with located(*job.at, option):
                for name in getattr(job.pipeline, option) or []:
                    names.resolve(name, known, "column")
        with located(*job.at, "key"):
            key = [names.resolve(name, known, "column") for name in job.key]
        earlier = stored if stored and not self.plan.is_reload else None
        loaded = Loaded(
            origin=job.origin,
            definition=job.definition,
            columns=columns,
            key=key,
            unique=bool(key) and job.pipeline.unique_key,
            date_range=job.date_range,
            codes=[
                c for c in job.codes if c not in job.offline or (earlier and c in earlier.codes)
            ],
            pieces=sorted(
                [*self.plan.kept_pieces, *map(self._piece, self.plan.slices)],
                key=lambda p: (p.code, p.table, p.part or ""),
            ),
            cursors=copy.deepcopy(earlier.cursors) if earlier else {},
        )
        loaded.visible = visible_part(loaded.relation(job.name), job.pipeline).names
        return loaded

    @property
    def resumes(self) -> bool:
        """Whether a source went on from its own bookmarks."""
        return self.plan.resumes and any(
            known and known.bookmarks for known in map(self.known, self.plan.slices)
        )

    @property
    def is_complete(self) -> bool:
        """Whether all that the sources have was read."""
        from_cursor = self.plan.resumes and self.job.cursor
        return len(self.plan.slices) == len(self.plan.present) and not (from_cursor or self.resumes)

    def known(self, piece: Slice) -> Piece | None:
        """The piece as it was last read, unless it is now read anew."""
        if self.stored is None or piece.code in self.plan.replaced_codes:
            return None
        return next((each for each in self.stored.pieces if each.id == piece.id), None)

    def request(self, piece: Slice) -> ReadRequest:
        job, known = self.job, self.known(piece)
        request = job.request(piece)
        if known and self.plan.resumes:
            request = replace(request, state=copy.deepcopy(known.bookmarks))
        if job.mode == "incremental" and (
            piece.code not in self.plan.replaced_codes or job.pipeline.replace_by
        ):
            request = replace(
                request, filter=None
            )  # A row that no longer passes must be seen to leave.
        if job.cursor:
            uses_saved = self.plan.resumes and piece.code not in self.plan.replaced_codes
            saved = (
                self.stored.cursors.get(piece.code, {}).get(piece.table)
                if self.stored and uses_saved
                else None
            )
            if bound := cursor.lower_bound(job.cursor, saved):
                test = job.test(job.cursor.column, *bound)
                self.bounds[piece.code, piece.table] = test
                if "cursor" in piece.source.pushes_down and not names.find(
                    test.column, job.pipeline.aliases
                ):
                    request = replace(request, cursor=test)
        return request

    def _piece(self, piece: Slice) -> Piece:
        assert self.extraction
        extraction, known = self.extraction, self.known(piece)
        rows, columns = extraction.good_rows(piece), list(extraction.columns.seen.get(piece, []))
        if known and piece.part is None:  # Only what is new may have been read.
            rows, columns = max(rows, known.rows), list(dict.fromkeys([*known.columns, *columns]))
        state = extraction.requests[piece].state if piece in extraction.requests else {}
        bookmarks = state if self.job.mode == "incremental" else {}
        return Piece(
            *piece.id, piece.part.version if piece.part else None, rows, columns, bookmarks
        )


@dataclass
class Reader:
    job: Job
    stored: Loaded | None
    full: bool = False
    on_progress: Callable[[int], None] = lambda rows: None

    def read(self, sink_for: Callable[[LoadPlan], Sink]) -> Reading | None:
        """None if no source can be reached, and the model allows that."""

        def attempt() -> Reading:
            plan = plan_load(self.job, self.stored, self.full)
            return (
                Reading(self.job, self.stored, plan)
                if plan.is_idle
                else self.carry_out(plan, sink_for(plan))
            )

        return persistently(self.job, attempt)

    def carry_out(self, plan: LoadPlan, sink: Sink) -> Reading:
        from starloom.run.load.columns import Columns
        from starloom.run.load.extraction import Extraction

        # Inferred types only widen, unless all is read anew and no history depends on them.
        keep_types = not plan.is_reload or bool(self.job.offline) or self.job.feeds_history
        reading = Reading(self.job, self.stored, plan)
        reading.extraction = Extraction(
            self.job, plan.slices, Columns(self.job, self.stored, keep_types), reading.request
        )
        reading.extraction.on_progress = self.on_progress
        reading.extraction.run(sink)
        return reading
