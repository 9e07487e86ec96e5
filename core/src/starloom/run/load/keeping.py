"""What a reload keeps of the stored rows: those that the source cannot give again."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.compile.pairing import SOURCE
from starloom.errors import DataError
from starloom.plugin.relation import Relation
from starloom.run.changes import union
from starloom.run.context import RunContext
from starloom.run.load import advice
from starloom.run.load.carrying import IS_MISSING, Carrier
from starloom.run.load.incoming import Incoming, is_wanted
from starloom.run.load.missing import Missing, goes_by_files, in_files
from starloom.run.load.plan import is_unchanged
from starloom.run.load.reading import Reading
from starloom.run.load.rekeying import KeyCheck
from starloom.run.load.stored import (
    FILE,
    FILTERED,
    KEY_ONLY,
    STAGED,
    STATUS,
    SUPERSEDED,
    WITH_VALUES,
    StoredRows,
    both,
    either,
    has_status,
    is_in,
    negated,
    null,
)
from starloom.run.state import PartState, StagingState
from starloom.sql import trees
from starloom.sql.trees import Node, template


class OtherTypes(Exception):
    """The kept rows need other columns or types, so the source has to be read again."""


@dataclass
class KeptRows:
    rows: exp.Table | None = None
    """With the new stored columns, and a status."""
    missing: int = 0
    """How many of them the source no longer has, earlier versions aside."""


class Keeper:
    def __init__(
        self, ctx: RunContext, reading: Reading, loaded: StagingState, incoming: Incoming
    ) -> None:
        assert reading.stored
        assert reading.extraction
        self._ctx, self._store, self._reading = ctx, ctx.store, reading
        self._spec, self._plan, self._stored = reading.spec, reading.plan, reading.stored
        self._loaded, self._incoming = loaded, incoming
        self._columns = reading.extraction.columns
        self._missing = Missing(ctx, self._spec, self._plan, incoming.rows, self._columns.new_names)

    def keep(self) -> KeptRows:
        missing, spec = self._missing, self._spec
        is_offline = is_in(SOURCE, sorted(spec.offline))
        is_missing = self._is_missing()
        # The rest of what stays can be read again, once its source is back or is corrected.
        others = both(negated(is_missing), either([is_offline, self._is_last_good()]))
        parts = [
            missing.select([exp.Star(), trees.named(trees.literal(flag), IS_MISSING)], where)
            for flag, where in ((True, is_missing), (False, others))
            if where != exp.false()
        ]
        if not parts:
            return KeptRows()
        rows, count = self._store.hold(union(parts))
        if not count:
            return KeptRows()
        only_copies = both(trees.column(IS_MISSING), has_status(STAGED, FILTERED))
        total = self._store.count(trees.select([STATUS], rows.copy(), only_copies))
        self._refuse_to_drop(total)
        carrier = Carrier(self._ctx, spec, self._stored, self._columns, rows)
        carried = self._carried(carrier)
        self._loaded.columns = self._reading.staged_columns()
        self._loaded.retired = carrier.retired(self._loaded.columns)
        self._warn_of_gaps(carrier, carried, total)
        kept, _ = self._store.hold(self._judged(carrier, carried, total))
        keys = KeyCheck(self._ctx, self._reading, self._loaded, self._incoming)
        if self._store.has_rows(trees.select([STATUS], rows.copy(), trees.column(IS_MISSING))):
            keys.refuse_other_spellings()
        keys.apply(kept)
        return KeptRows(kept, total)

    def _is_missing(self) -> Node:
        """A read that moved between its pages may have passed over any row."""
        if not (self._plan.looks_for_missing or self._incoming.has_moved):
            return exp.false()
        if goes_by_files(self._stored, self._plan):
            self._refuse_other_files()
        is_missing = both(self._missing.condition(), negated(self._is_truncated()))
        if self._spec.keeps_missing:
            return either([is_missing, is_in(SOURCE, sorted(self._spec.offline))])
        return both(is_missing, negated(is_in(SOURCE, sorted(self._spec.offline))))

    def _is_truncated(self) -> Node:
        """After an edit of the source, the table that started anew may be another one."""
        was, now = self._stored.settings, self._loaded.settings
        is_same = (was.place, was.options) == (now.place, now.options)
        codes = self._reading.truncated_codes if is_same and was.mode == "incremental" else ()
        return is_in(SOURCE, sorted(codes))

    def _is_last_good(self) -> Node:
        """Whether the source has the row only as a bad one."""
        key = self._missing.stored_names(self._loaded.key)
        if not (key and self._incoming.rejected):
            return exp.false()
        key += [FILE] * self._incoming.competes_by_file
        # The types are so far those of the good rows, and need not hold the key of a bad one.
        extraction = self._reading.extraction
        assert extraction
        rejected = extraction.rejects.keys(self._store, extraction, self._loaded.key, as_text=True)
        is_rejected = self._missing.is_read(key, rejected)
        statuses = has_status(*WITH_VALUES, KEY_ONLY)
        return both(statuses, is_rejected, negated(self._missing.is_read(key)))

    def _refuse_other_files(self) -> None:
        """Another folder may have other files of the same names, which replace no rows."""
        known = {piece.file: piece for piece in self._stored.pieces}
        namesakes = [piece for piece in self._plan.splits if piece.file in known]
        is_same_folder = self._stored.settings.place == self._loaded.settings.place or any(
            is_unchanged(piece, known[piece.file]) for piece in namesakes
        )
        if is_same_folder or not namesakes or self._ctx.options.allow_shrink:
            return
        changed = [piece.file for piece in namesakes]
        missing, is_theirs = self._missing, in_files(changed)
        is_read = either(missing.is_read([*each, FILE]) for each in missing.identities())
        had, left = missing.count(is_theirs), missing.count(both(is_theirs, is_read))
        if (had and not left) or self._ctx.shrink_limit(self._spec.name).is_exceeded(
            had - left, had
        ):
            raise DataError(
                f"Its source has changed, and files such as {changed[0][1]} there lack "
                f"{had - left:,} of the {had:,} rows that were loaded under their names. If they "
                "are other files, make `path` the folder above, and list both folders in `table`. "
                "To let them replace those rows, add --allow-shrink."
            )

    def _refuse_to_drop(self, total: int) -> None:
        spec = self._spec
        if total and not (spec.mode == "incremental" or self._incoming.has_moved):
            raise DataError(
                f"The source no longer has {names.counted(total, 'stored row')}, and a reload "
                f"with `load: {spec.mode}` would drop them. Undo the edit (a step can rename and "
                f"retype columns too). {advice.or_drop(spec)}",
                at=("load",),
            )

    def _carried(self, carrier: Carrier) -> Relation:
        if unplaced := carrier.unplaced():
            if not self._spec.source.sparse:
                raise DataError(advice.lost_columns(self._spec, unplaced, self._columns.readers))
            self._columns.add_stored(unplaced)
            raise OtherTypes
        cure = "Undo the edit, or choose `types` and `null_values` that fit."
        if carried := carrier.carry(self._loaded.key, cure):
            return carried
        raise OtherTypes

    def _judged(self, carrier: Carrier, carried: Relation, total: int) -> exp.Select:
        """The rows with their new columns, and with the status that `where` gives them now."""
        columns = StoredRows(self._ctx, self._spec.name, self._loaded).columns
        items: dict[str, Node] = {
            c.name: c.ref() if carried.find(c.name) else null(c.name, c) for c in columns
        }
        if FILE in items and self._stored.settings.cursor and not self._spec.cursor:
            # Without its cursor, a file that changes would take its purged rows with it.
            is_present = is_in(FILE, [piece.file[1] for piece in self._plan.present])
            file = template(
                "CASE WHEN NOT :present THEN :file END", present=is_present, file=items[FILE]
            )
            items[FILE] = trees.named(file, FILE)
            self._loaded.pieces[:0] = [
                PartState(code, self._spec.tables[0]) for code in self._spec.codes
            ]
        status: Node = trees.column(STATUS)
        if passes := self._passes(carrier, carried, total):
            status = template(
                "CASE WHEN NOT :has_values THEN :status WHEN NOT coalesce(:passes, FALSE) "
                "THEN :filtered WHEN :status = :filtered THEN :shown ELSE :status END",
                has_values=has_status(*WITH_VALUES),
                passes=passes,
                status=status,
                filtered=FILTERED,
                shown=SUPERSEDED if self._incoming.competes_by_file else STAGED,
            )
        return trees.select([*items.values(), trees.named(status, STATUS)], carried.table.copy())

    def _passes(self, carrier: Carrier, carried: Relation, total: int) -> Node | None:
        """None if the rows are to stay as they were judged."""
        spec, scope = self._spec, self._ctx.scope(self._spec.name)
        judged = [
            *spec.filter_columns,
            *([spec.cursor.column] if spec.cursor and spec.cursor.start else []),
        ]
        unknown = [name for name in judged if not carrier.has_column(name)]
        if unknown and not self._stored.settings.has_all_columns:
            is_same = self._stored.settings.filter == self._loaded.settings.filter
            if not total or (is_same and self._stored.date_range == spec.date_range):
                return None
            raise DataError(
                f"The source no longer has {names.counted(total, 'stored row')}, and `where` "
                f"cannot judge them, as their column {names.listed(unknown)} was never loaded. "
                f"Undo the edit. {advice.or_drop(spec)}",
                at=("where",),
            )
        return is_wanted(spec, carried, scope)

    def _warn_of_gaps(self, carrier: Carrier, carried: Relation, total: int) -> None:
        """What was never loaded cannot be got from a source that no longer has it."""
        spec, settings = self._spec, self._stored.settings
        added = [each.name for each in self._loaded.columns if not carrier.has_column(each.name)]
        if added and total and not settings.has_all_columns:
            message = (
                f"The column {names.listed(added)} is NULL in {names.counted(total, 'row')} that "
                "the source no longer has, as it was not loaded then."
            )
            spec.diagnostics.warn(message, (*spec.at, "columns"), "source")
        if settings.filter != self._loaded.settings.filter:
            left_out = trees.select([STATUS], carried.table.copy(), has_status(KEY_ONLY))
            if count := self._store.count(left_out):
                message = (
                    f"An earlier `where` left out {names.counted(count, 'row')} of files that are "
                    "gone. To have them judged again, put those files back."
                )
                spec.diagnostics.warn(message, (*spec.at, "where"), "source")
