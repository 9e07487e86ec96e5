"""Plans a load and reads its rows. It touches no warehouse, so several can work at once."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from starloom import names
from starloom.compile.inputs import visible_part
from starloom.compile.pairing import SOURCE
from starloom.errors import SourceError, located
from starloom.plugin import waits
from starloom.plugin.loading import Cursor
from starloom.plugin.request import ReadRequest, Test
from starloom.run.load import cursor
from starloom.run.load.plan import LoadPlan, plan_load
from starloom.run.load.reaching import persistently
from starloom.run.load.spec import LoadSpec, ReadSplit
from starloom.run.state import Identity, PartState, StagingState, StoredColumn

if TYPE_CHECKING:
    from starloom.plugin.parts import PartOrder
    from starloom.run.load.columns import Columns
    from starloom.run.load.extraction import Extraction, Sink


@dataclass
class Reading:
    spec: LoadSpec
    stored: StagingState | None
    """With the names that its codes and files have now."""
    plan: LoadPlan
    extraction: Extraction | None = None
    """None if there was nothing to read."""
    bounds: dict[tuple[str, str], Test] = field(default_factory=dict)
    """Code and table → the test of its saved cursor."""
    truncated: dict[ReadSplit, int] = field(default_factory=dict)
    """The tables that started anew → how many of the rows that were read came before that."""

    def staged_columns(self) -> list[StoredColumn]:
        assert self.extraction
        return [*self.extraction.columns.kept(), *map(StoredColumn.of, self.extraction.bookkeeping)]

    def describe(self) -> StagingState:
        """Staging as it will be, but for its number of rows and its cursors."""
        spec, stored, columns = self.spec, self.stored, self.staged_columns()
        known, resolved = [column.name for column in columns], {}
        named = {"columns": spec.pipeline.columns or [], "replace_by": spec.pipeline.replace_by}
        for option, given in (named | {"key": spec.key}).items():
            with located(*spec.at, option):
                resolved[option] = [names.resolve(name, known, "column") for name in given]
        key, group = resolved["key"], resolved["replace_by"]
        group = list(dict.fromkeys([SOURCE, *group])) if group and spec.is_merged else group
        identity = Identity(key, group, bool(key) and spec.pipeline.unique_key)
        earlier = stored if stored and not self.plan.is_reload else None
        left_out = stored.left_out if stored else None
        loaded = StagingState(
            origin=spec.origin,
            definition=spec.definition,
            columns=columns,
            key=key,
            unique=identity.unique,
            date_range=spec.date_range,
            codes=[
                c for c in spec.codes if c not in spec.offline or (earlier and c in earlier.codes)
            ],
            pieces=self._pieces(),
            cursors={
                code: {
                    t: value for t, value in each.items() if not cursor.is_ahead(value, spec.now)
                }
                for code, each in (earlier.cursors if earlier else {}).items()
            },
            retired=earlier.retired if earlier else [],
            settings=spec.settings(identity),
            collated=self.extraction.columns.collations.deciding if self.extraction else "",
            left_out=self.extraction.columns.left_out if self.extraction else left_out,
        )
        loaded.visible = visible_part(loaded.relation(spec.name), spec.pipeline).names
        return loaded

    @cached_property
    def order(self) -> PartOrder:
        """Of the files that will have rows in the warehouse."""
        return self.spec.order_of([*self.plan.kept_pieces, *self.plan.splits])

    @cached_property
    def is_reordered(self) -> bool:
        """Whether a new name has shown that the dates in the stored ones are written otherwise."""
        stored = dict.fromkeys(piece.part for piece in self.stored.pieces) if self.stored else {}
        now = [name for name in self.order.names if name in stored]
        return now != [name for name in stored if name in self._ranks]

    @property
    def competes_by_file(self) -> bool:
        has_files = all(piece.part for piece in self.plan.present)
        return self.spec.mode == "incremental" and has_files

    @property
    def replaces_all(self) -> bool:
        """Whether no stored row is left beside those that are read."""
        spec, plan = self.spec, self.plan
        is_all_new = (spec.mode == "full" and not plan.kept_pieces) or plan.replaces_every_file
        return (is_all_new and not spec.offline) or plan.replaced_codes == set(spec.codes)

    @property
    def resumes(self) -> bool:
        """Whether a source went on from its own bookmarks."""
        return self.plan.resumes and any(
            known and known.bookmarks for known in map(self.known, self.plan.splits)
        )

    @property
    def is_complete(self) -> bool:
        """Whether all that the sources have was read."""
        from_cursor = self.plan.resumes and self.spec.cursor
        return len(self.plan.splits) == len(self.plan.present) and not (from_cursor or self.resumes)

    @property
    def truncated_codes(self) -> set[str]:
        """The sources all of whose tables started anew."""
        others = {piece.code for piece in self.plan.present if piece not in self.truncated}
        return {piece.code for piece in self.truncated} - others

    def known(self, piece: ReadSplit) -> PartState | None:
        """The piece as it was last read, unless it is now read anew."""
        is_anew = piece.code in self.plan.replaced_codes
        return None if is_anew else self._stored_pieces.get(piece.id)

    def request(self, piece: ReadSplit) -> ReadRequest:
        spec, plan, known = self.spec, self.plan, self.known(piece)
        self.truncated.pop(piece, None)
        request = replace(spec.request(piece), truncate=partial(self.truncated.__setitem__, piece))
        if known and plan.resumes:
            request = replace(request, state=copy.deepcopy(known.bookmarks))
        is_anew = piece.code in plan.replaced_codes
        must_see_all = not is_anew or piece.part or spec.pipeline.replace_by
        if plan.looks_for_missing or (spec.mode == "incremental" and must_see_all):
            # A row that no longer passes must be seen to leave.
            request = replace(request, filter=None)
        if spec.cursor and (bound := self._lower_bound(piece, spec.cursor)):
            test = spec.test(spec.cursor.column, *bound)
            if bound[1] != spec.cursor.start:
                self.bounds[piece.code, piece.table] = test
            is_renamed = names.find(test.column, spec.pipeline.aliases)
            if "cursor" in piece.source.pushes_down and not is_renamed:
                request = replace(request, cursor=test)
        return request

    def follow_truncations(self) -> None:
        """Once all is read. Rows do not say which table of a source they came from."""
        for piece, rows in self.truncated.items():
            tables = [each for each in self.plan.present if each.code == piece.code]
            is_partial = self.plan.resumes and piece.code not in self.truncated_codes
            if len(tables) > 1 and (rows or is_partial):
                raise SourceError(
                    f"{piece} has started anew, but its earlier rows cannot be told from those of "
                    "the other tables. Give it a pipeline of its own.",
                    at=("table",),
                )
        if self.plan.resumes and (codes := self.truncated_codes):
            self.plan = replace(self.plan, replaced_codes=self.plan.replaced_codes | codes)
            self.bounds = {at: test for at, test in self.bounds.items() if at[0] not in codes}

    def _lower_bound(self, piece: ReadSplit, given: Cursor) -> tuple[str, str] | None:
        plan, saved = self.plan, None
        if self.stored and plan.resumes and piece.code not in plan.replaced_codes:
            saved = self.stored.cursors.get(piece.code, {}).get(piece.table)
        if saved is None or cursor.is_ahead(saved, self.spec.now):
            return cursor.lower_bound(given, None)
        if earlier := plan.earlier_cursors.get((piece.code, piece.table)):
            return ">=", earlier
        return cursor.lower_bound(given, saved)

    @cached_property
    def _stored_pieces(self) -> dict[tuple[str, str, str | None], PartState]:
        return {piece.id: piece for piece in self.stored.pieces} if self.stored else {}

    @cached_property
    def _ranks(self) -> dict[str | None, int]:
        return {name: rank for rank, name in enumerate(self.order.names, 1)}

    def _pieces(self) -> list[PartState]:
        """In the order of their files."""
        assert self.extraction
        new_names = self.extraction.columns.new_names
        kept = [piece.renamed(new_names) for piece in self.plan.kept_pieces]
        pieces = [*kept, *map(self._piece, self.plan.splits)]
        return sorted(pieces, key=lambda p: (self._ranks.get(p.part, 0), p.code, p.table))

    def _piece(self, piece: ReadSplit) -> PartState:
        assert self.extraction
        extraction, known = self.extraction, self.known(piece)
        rows, columns = extraction.good_rows(piece), list(extraction.columns.seen.get(piece, []))
        if known and piece.part is None:  # Only what is new may have been read.
            rows, columns = max(rows, known.rows), list(dict.fromkeys([*known.columns, *columns]))
        state = extraction.requests[piece].state if piece in extraction.requests else {}
        bookmarks = state if self.spec.mode == "incremental" else {}
        return PartState(*piece.id, piece.version, rows, columns, bookmarks)


@dataclass
class Reader:
    spec: LoadSpec
    stored: StagingState | None
    full: bool = False
    on_progress: Callable[[int | None, str], None] = lambda rows, message: None

    def read(self, sink_for: Callable[[LoadPlan], Sink]) -> Reading | None:
        """None if no source can be reached, and the model allows that."""

        def attempt() -> Reading:
            plan = plan_load(self.spec, self.stored, self.full)
            return (
                Reading(self.spec, self.stored, plan)
                if plan.is_idle
                else self.carry_out(plan, sink_for(plan))
            )

        with waits.shown_by(partial(self.on_progress, None)):
            return persistently(self.spec, attempt)

    def carry_out(self, plan: LoadPlan, sink: Sink, columns: Columns | None = None) -> Reading:
        """`columns` are those of an earlier try, with all that it has learnt of their types."""
        from starloom.run.load.columns import Columns
        from starloom.run.load.extraction import Extraction

        stored = plan.move.state(self.stored) if self.stored and plan.is_reload else self.stored
        reading = Reading(self.spec, stored, plan)
        columns = columns or Columns(self.spec, stored, plan)
        reading.extraction = Extraction(self.spec, plan.splits, columns, reading.request)
        reading.extraction.on_progress = self.on_progress
        reading.extraction.run(sink)
        reading.follow_truncations()
        return reading
