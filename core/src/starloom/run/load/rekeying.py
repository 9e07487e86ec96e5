"""Checks that the rows which a reload keeps are still told apart, and still shown, by the key."""

from __future__ import annotations

from dataclasses import replace

import pyarrow.compute as pc
from sqlglot import exp

from starloom import names
from starloom.compile.keys import key_guard
from starloom.datatypes import TEXT
from starloom.errors import DataError
from starloom.plugin.relation import Column, Guard, Relation
from starloom.reading.cells import plain_text
from starloom.run.changes import union
from starloom.run.context import RunContext
from starloom.run.load import advice
from starloom.run.load.contest import Contest
from starloom.run.load.incoming import Incoming
from starloom.run.load.reading import Reading
from starloom.run.load.retyping import fetched, read_as
from starloom.run.load.stored import (
    FILE,
    FILTERED,
    KEY_ONLY,
    PASSING,
    ROW,
    STAGED,
    STATUS,
    StoredRows,
    both,
    either,
    has_status,
    matches,
)
from starloom.run.state import Identity, StagingState
from starloom.sql import trees
from starloom.sql.trees import Node, template


class KeyCheck:
    def __init__(
        self, ctx: RunContext, reading: Reading, loaded: StagingState, incoming: Incoming
    ) -> None:
        assert reading.stored
        assert reading.extraction
        self._ctx, self._store, self._spec = ctx, ctx.store, reading.spec
        self._reading, self._stored, self._loaded = reading, reading.stored, loaded
        self._incoming, self._new_names = incoming, reading.extraction.columns.new_names
        self._rows = StoredRows(ctx, self._spec.name, loaded)
        self._identity = loaded.settings.identity
        self._former = self._stored.settings.identity.renamed(self._new_names)

    def apply(self, kept: exp.Table) -> None:
        """Outside files, it also takes from `kept` the rows whose place the source's have taken."""
        identity, incoming = self._identity, self._incoming
        is_rekeyed = self._former.sets != identity.sets and bool(self._former.sets)
        if self._loaded.unique:
            self._enforce(self._key_guard(kept))
        if incoming.competes_by_file:
            displaced = self._displaced(kept) if is_rekeyed else 0
        else:
            sets = identity.sets.values() if is_rekeyed else [identity.key] * identity.unique
            collations = self._loaded.collations
            is_replaced = either(matches(s, incoming.rows.table, True, collations) for s in sets)
            displaced = self._store.delete(kept, both(is_replaced, has_status(STAGED, FILTERED)))
        if displaced and is_rekeyed and not self._ctx.options.allow_shrink:
            raise DataError(
                f"With this `key` and `replace_by`, other rows would take the place of "
                f"{names.counted(displaced, 'row')} that the source no longer has. Undo the edit, "
                "or add --allow-shrink if that is meant.",
                at=("key",),
            )

    def refuse_other_spellings(self) -> None:
        """As text, the stored key 7 would no longer be the source's 007."""
        spec, read, code = self._spec, self._incoming.rows, self._spec.codes[0]
        for stored in self._stored.columns:
            new, old = read.find(self._new_names[stored.name]), stored.column()
            is_key = new and new.name in (*self._identity.key, *self._identity.group)
            was_plain = stored.shape and old.type.kind == "integer"
            if not (new and is_key) or new.type.kind != "text" or was_plain:
                continue
            if old.type.kind in ("text", "null"):
                continue
            for batch in fetched(self._store, read.select([new.name]).distinct(), [new]):
                texts = batch[0]
                spelt = plain_text(read_as(spec, code, texts, old, stored.readings.get(code)))
                for text in texts.filter(pc.not_equal(texts, spelt))[:1].to_pylist():
                    shown = "***" if new.sensitive else text
                    raise DataError(
                        f"'{new.name}' identifies rows, and would become text. The source spells "
                        f"it like '{shown}', but the rows that it no longer has are stored as "
                        f"{old.type}, without their spelling. Keep that type in `types`, or put "
                        f"the rows back. {advice.or_drop(spec)}",
                        at=("types",),
                    )

    def _key_guard(self, kept: exp.Table) -> Guard:
        spec, competes = self._spec, self._incoming.competes_by_file
        columns = (*self._rows.columns, Column(STATUS, TEXT))
        rows = Relation(kept, columns, tuple(self._loaded.key))
        guard = key_guard(rows, (*spec.at, "key"), " in rows that the source no longer has")
        query = guard.query.where(has_status(*PASSING) if competes else has_status(STAGED))
        assert isinstance(query, exp.Select)
        return replace(
            guard,
            query=query.group_by(trees.column(FILE)) if competes else query,
            cure=f"Choose a key that tells them apart. {advice.or_drop(spec)}",
        )

    def _displaced(self, kept: exp.Table) -> int:
        """How many staged rows lose under the new key, and would not have under the former."""
        rows = self._rows
        given = union([*self._incoming.given(rows), rows.of(kept)])
        self._refuse_to_revive(given)

        def staged(under: Identity) -> int:
            winners: Node = rows.of(kept)
            if {*under.key, *under.group} <= set(rows.names):
                order = self._reading.order
                winners = Contest(self._store, given, rows.names, under, order).winners()
            return self._store.count(trees.select([STATUS], winners, has_status(STAGED)))

        return max(staged(self._former) - staged(self._identity), 0)

    def _refuse_to_revive(self, given: exp.Query) -> None:
        """A row that `where` left out is known only by its former key, and may hide an older."""
        former, identity, rows = self._former, self._identity, self._rows
        known = [*former.key, *former.group]
        lacking = [name for name in (*identity.key, *identity.group) if name not in known]
        if not lacking or not set(known) <= set(rows.names):
            return
        is_unknown = [template(":value IS NULL", value=trees.column(name)) for name in lacking]
        left_out = rows.of(given, both(has_status(KEY_ONLY), *is_unknown))
        is_rival = either(matches(each, left_out) for each in former.sets.values())
        shown = dict.fromkeys([*known, FILE, ROW])
        guard = Guard(
            "A file that is gone had other versions of these rows. `where` left those out, so "
            f"their {names.listed(lacking)} is not known",
            trees.select(shown, given.copy(), both(has_status(*PASSING), is_rival)),
            f"Put the file back, or undo the edit. {advice.or_drop(self._spec)}",
            at=(*self._spec.at, "key"),
        )
        self._enforce(guard)

    def _enforce(self, guard: Guard) -> None:
        self._ctx.enforce([guard], self._spec.pipeline.sensitive)
