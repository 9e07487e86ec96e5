"""What a reload keeps of the stored rows: those that the source cannot give again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom import names
from starloom.compile.keys import key_guard
from starloom.compile.pairing import SOURCE
from starloom.datatypes import TEXT
from starloom.errors import DataError
from starloom.plugin.relation import Column, Guard, Relation
from starloom.run.changes import union
from starloom.run.load import advice
from starloom.run.load.contest import Contest
from starloom.run.load.incoming import Incoming, is_wanted
from starloom.run.load.missing import Missing, goes_by_files, in_files
from starloom.run.load.plan import is_unchanged
from starloom.run.load.reading import Reading
from starloom.run.load.stored import (
    FILE,
    FILTERED,
    KEY_ONLY,
    PASSING,
    ROW,
    STAGED,
    STATUS,
    SUPERSEDED,
    WITH_VALUES,
    StoredRows,
    both,
    either,
    has_status,
    is_in,
    matches,
    negated,
    null,
)
from starloom.run.state import Identity, Loaded, Piece
from starloom.run.workbench import Workbench
from starloom.sql import trees
from starloom.sql.trees import Node, template

if TYPE_CHECKING:
    from starloom.run.load.carrying import Carrier


class OtherTypes(Exception):
    """The kept rows need other columns or types, so the source has to be read again."""


@dataclass
class Kept:
    rows: exp.Table | None = None
    """With the new stored columns, and a status."""
    missing: int = 0
    """How many of them the source no longer has, earlier versions aside."""


class Keeper:
    def __init__(
        self, bench: Workbench, reading: Reading, loaded: Loaded, incoming: Incoming
    ) -> None:
        assert reading.stored
        assert reading.extraction
        self._bench, self._store, self._reading = bench, bench.store, reading
        self._job, self._plan, self._stored = reading.job, reading.plan, reading.stored
        self._loaded, self._incoming = loaded, incoming
        self._columns = reading.extraction.columns
        self._missing = Missing(
            bench, self._job, self._plan, incoming.rows, self._columns.new_names
        )

    def keep(self) -> Kept:
        from starloom.run.load.carrying import IS_MISSING, Carrier

        missing, job = self._missing, self._job
        is_offline = is_in(SOURCE, sorted(job.offline))
        is_missing = self._is_missing()
        # The rest of what stays can be read again, once its source is back or is corrected.
        others = both(negated(is_missing), either([is_offline, self._is_last_good()]))
        parts = [
            missing.select([exp.Star(), trees.named(trees.literal(flag), IS_MISSING)], where)
            for flag, where in ((True, is_missing), (False, others))
            if where != exp.false()
        ]
        if not parts:
            return Kept()
        rows, count = self._store.hold(union(parts))
        if not count:
            return Kept()
        only_copies = both(trees.column(IS_MISSING), has_status(STAGED, FILTERED))
        total = self._store.count(trees.select([STATUS], rows.copy(), only_copies))
        self._refuse_to_drop(rows, only_copies, total)
        carrier = Carrier(self._store, job, self._stored, self._columns, rows)
        carried = self._carried(carrier)
        self._loaded.columns = self._reading.staged_columns()
        self._loaded.retired = carrier.retired(self._loaded.columns)
        kept, _ = self._store.hold(self._sorted(carrier, carried, total))
        self._check_key(kept)
        return Kept(self._without_rivals(kept), total)

    def _is_missing(self) -> Node:
        """A read that moved between its pages may have passed over any row."""
        if not (self._plan.looks_for_missing or self._incoming.has_moved):
            return exp.false()
        if goes_by_files(self._stored, self._plan):
            self._refuse_other_files()
        is_missing = self._missing.condition()
        if self._job.keeps_missing:
            return either([is_missing, is_in(SOURCE, sorted(self._job.offline))])
        return both(is_missing, negated(is_in(SOURCE, sorted(self._job.offline))))

    def _is_last_good(self) -> Node:
        """Whether the source has the row only as a bad one."""
        key = self._missing.stored_names(self._loaded.key)
        if not (key and self._incoming.rejected):
            return exp.false()
        key += [FILE] * self._incoming.competes_by_file
        is_rejected = self._missing.is_read(key, self._incoming.rejected)
        statuses = has_status(*WITH_VALUES, KEY_ONLY)
        return both(statuses, is_rejected, negated(self._missing.is_read(key)))

    def _refuse_other_files(self) -> None:
        """Another folder may have other files of the same names, which replace no rows."""
        known = {piece.file: piece for piece in self._stored.pieces}
        namesakes = [piece for piece in self._plan.slices if piece.file in known]
        is_same_folder = self._stored.settings.place == self._loaded.settings.place or any(
            is_unchanged(piece, known[piece.file]) for piece in namesakes
        )
        if is_same_folder or not namesakes or self._bench.options.allow_shrink:
            return
        changed = [piece.file for piece in namesakes]
        missing, is_theirs = self._missing, in_files(changed)
        is_read = either(missing.is_read([*each, FILE]) for each in missing.identities())
        if (count := missing.count(is_theirs)) and not missing.count(both(is_theirs, is_read)):
            raise DataError(
                f"Its source has changed, and {changed[0][1]} there has none of the rows that were "
                f"loaded from a file of that name. {advice.only_copy(count)} To keep them, make "
                "`path` the folder above, and list both folders in `table`. To let the new files "
                "replace them, add --allow-shrink."
            )

    def _refuse_to_drop(self, rows: exp.Table, only_copies: Node, total: int) -> None:
        job = self._job
        if (
            total
            and not (job.keeps_missing and job.mode != "once")
            and not self._incoming.has_moved
        ):
            raise DataError(
                f"The source no longer has {names.counted(total, 'stored row')}, and a reload "
                f"with `load: {job.mode}` would drop them. Undo the edit (a step can rename and "
                f"retype columns too). {advice.or_drop(job)}",
                at=("load",),
            )
        is_foreign = both(only_copies, negated(is_in(SOURCE, job.codes)))
        guard = Guard(
            "The warehouse has rows of a code that its source no longer has",
            trees.select([SOURCE, FILE, ROW], rows.copy(), is_foreign),
            f"Give the source that code again. {advice.or_drop(job)}",
            at=job.at,
        )
        self._bench.enforce([guard])

    def _carried(self, carrier: Carrier) -> Relation:
        from starloom.run.load.carrying import IS_MISSING, PROBLEM

        job = self._job
        if unplaced := carrier.unplaced():
            if not job.source.sparse:
                raise DataError(advice.lost_columns(job, unplaced, self._columns.readers))
            self._columns.add_stored(unplaced)
            raise OtherTypes
        carried = carrier.carry()
        if carried is None:
            raise OtherTypes
        has_problem = template(":problem IS NOT NULL", problem=trees.column(PROBLEM))
        guard = Guard(
            "Rows that the source no longer has do not fit the model",
            carried.select(
                [*self._places(), trees.named(trees.column(PROBLEM), "reason")],
                both(trees.column(IS_MISSING), has_problem),
            ),
            f"Undo the edit, or choose `types` and `null_values` that fit. {advice.or_drop(job)}",
            at=job.at,
        )
        self._bench.enforce([guard], job.pipeline.sensitive)
        self._store.delete(carried.table, has_problem)
        return carried

    def _places(self) -> list[str]:
        staged = self._loaded.relation(self._job.name)
        return list(dict.fromkeys(filter(staged.find, [*self._loaded.key, FILE, ROW])))

    def _sorted(self, carrier: Carrier, carried: Relation, total: int) -> exp.Select:
        """The rows with their new columns, and with the status that `where` gives them now."""
        items: list[Node | str] = []
        for column in StoredRows(self._bench, self._job.name, self._loaded).columns:
            is_there = carried.find(column.name)
            items.append(
                self._file()
                if column.name == FILE
                else column.name
                if is_there
                else null(column.name, column)
            )
        new_status: Node = trees.column(STATUS)
        if passes := self._passes(carrier, carried, total):
            new_status = template(
                "CASE WHEN NOT :has_values THEN :status WHEN NOT coalesce(:passes, FALSE) "
                "THEN :filtered WHEN :status = :filtered THEN :shown ELSE :status END",
                has_values=has_status(*WITH_VALUES),
                passes=passes,
                status=trees.column(STATUS),
                filtered=FILTERED,
                shown=SUPERSEDED if self._incoming.competes_by_file else STAGED,
            )
        self._warn_of_gaps(carrier, carried, total)
        return trees.select([*items, trees.named(new_status, STATUS)], carried.table.copy())

    def _file(self) -> Node:
        """Without its cursor, a file that changes would take its purged rows with it."""
        is_at_risk = self._stored.settings.has_cursor and not self._job.cursor
        files = [piece.part.name for piece in self._plan.present if piece.part and is_at_risk]
        if not files:
            return trees.column(FILE)
        self._loaded.pieces[:0] = [Piece(code, self._job.tables[0]) for code in self._job.codes]
        return trees.named(
            template(
                "CASE WHEN NOT :is_present THEN :file END",
                is_present=is_in(FILE, files),
                file=trees.column(FILE),
            ),
            FILE,
        )

    def _passes(self, carrier: Carrier, carried: Relation, total: int) -> Node | None:
        """None if the rows are to stay as they were judged."""
        job, scope = self._job, self._bench.compiler.scope(self._job.name)
        judged = [
            *job.filter_columns,
            *([job.cursor.column] if job.cursor and job.cursor.start else []),
        ]
        unknown = [name for name in judged if not carrier.has_column(name)]
        if unknown and not self._stored.settings.has_all_columns:
            is_same = self._stored.settings.filter == self._loaded.settings.filter
            if not total or (is_same and self._stored.date_range == job.date_range):
                return None
            raise DataError(
                f"The source no longer has {names.counted(total, 'stored row')}, and `where` "
                f"cannot judge them, as their column {names.listed(unknown)} was never loaded. "
                f"Undo the edit. {advice.or_drop(job)}",
                at=("where",),
            )
        return is_wanted(job, carried, scope)

    def _warn_of_gaps(self, carrier: Carrier, carried: Relation, total: int) -> None:
        """What was never loaded cannot be got from a source that no longer has it."""
        job, settings = self._job, self._stored.settings
        added = [each.name for each in self._loaded.columns if not carrier.has_column(each.name)]
        if added and total and not settings.has_all_columns:
            message = (
                f"The column {names.listed(added)} is NULL in {names.counted(total, 'row')} that "
                "the source no longer has, as it was not loaded then."
            )
            job.model.findings.warn(message, (*job.at, "columns"), "source")
        if settings.filter != self._loaded.settings.filter:
            left_out = trees.select([STATUS], carried.table.copy(), has_status(KEY_ONLY))
            if count := self._store.count(left_out):
                message = (
                    f"An earlier `where` left out {names.counted(count, 'row')} of files that are "
                    "gone. To have them judged again, put those files back."
                )
                job.model.findings.warn(message, (*job.at, "where"), "source")

    def _check_key(self, kept: exp.Table) -> None:
        loaded, job = self._loaded, self._job
        if not loaded.unique:
            return
        competes = self._incoming.competes_by_file
        columns = (*loaded.relation(job.name).columns, Column(STATUS, TEXT))
        rows = Relation(kept, columns, tuple(loaded.key))
        guard = key_guard(rows, (*job.at, "key"), " in rows that the source no longer has")
        query = guard.query.where(has_status(*PASSING) if competes else has_status(STAGED))
        assert isinstance(query, exp.Select)
        cure = f"Choose a key that tells them apart. {advice.or_drop(job)}"
        guard = replace(
            guard, query=query.group_by(trees.column(FILE)) if competes else query, cure=cure
        )
        self._bench.enforce([guard], job.pipeline.sensitive)

    def _without_rivals(self, kept: exp.Table) -> exp.Table:
        """Under another key, a row of the source may take the place of one that it has lost."""
        identity, incoming = self._loaded.settings.identity, self._incoming
        former = self._stored.settings.identity.renamed(self._columns.new_names)
        is_rekeyed = former.sets != identity.sets and bool(former.sets)
        if incoming.competes_by_file:
            displaced = self._displaced(kept, former, identity) if is_rekeyed else 0
        else:
            sets = identity.sets.values() if is_rekeyed else [identity.key] * identity.unique
            is_replaced = either(matches(each, incoming.rows.table) for each in sets)
            displaced = self._store.delete(kept, both(is_replaced, has_status(STAGED, FILTERED)))
        if displaced and is_rekeyed and not self._bench.options.allow_shrink:
            raise DataError(
                f"With this `key` and `replace_by`, other rows would take the place of "
                f"{names.counted(displaced, 'row')} that the source no longer has. Undo the edit, "
                "or add --allow-shrink if that is meant.",
                at=("key",),
            )
        return kept

    def _refuse_to_revive(
        self, rows: StoredRows, given: exp.Query, former: Identity, identity: Identity
    ) -> None:
        """A row that `where` left out is known only by its former key, and may hide an older."""
        known = [*former.key, *former.group]
        if {*identity.key, *identity.group} <= set(known) or not set(known) <= set(rows.names):
            return
        lacking = [name for name in (*identity.key, *identity.group) if name not in known]
        is_unknown = [template(":value IS NULL", value=trees.column(name)) for name in lacking]
        left_out = rows.of(given, both(has_status(KEY_ONLY), *is_unknown))
        is_rival = either(matches(each, left_out) for each in former.sets.values())
        guard = Guard(
            "A file that is gone had other versions of these rows. `where` left those out, so "
            f"their {names.listed(lacking)} is not known",
            trees.select(self._places(), given.copy(), both(has_status(*PASSING), is_rival)),
            f"Put the file back, or undo the edit. {advice.or_drop(self._job)}",
            at=(*self._job.at, "key"),
        )
        self._bench.enforce([guard], self._job.pipeline.sensitive)

    def _displaced(self, kept: exp.Table, former: Identity, identity: Identity) -> int:
        rows = StoredRows(self._bench, self._job.name, self._loaded)
        given = union([*self._incoming.given(rows), rows.of(kept)])

        self._refuse_to_revive(rows, given, former, identity)

        def staged(under: Identity) -> int:
            winners: Node = rows.of(kept)
            if all(name in rows.names for each in under.sets.values() for name in each):
                order = self._reading.order
                winners = Contest(self._store, given, rows.names, under, order).winners()
            return self._store.count(trees.select([STATUS], winners, has_status(STAGED)))

        return max(staged(former) - staged(identity), 0)
