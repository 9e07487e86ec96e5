"""For `publish`: gives staging the columns that it is to have, and reads only a sample."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from starloom.compile.inputs import BOOKKEEPING
from starloom.compile.keys import key_guard
from starloom.run.changes import Changes, staging_log
from starloom.run.context import RunContext
from starloom.run.load.carrying import IS_MISSING, Carrier
from starloom.run.load.reading import Reading
from starloom.run.load.sampling import sample
from starloom.run.load.spec import LoadSpec
from starloom.run.load.stored import STAGED, STATUS, StoredRows, has_status, negated, null
from starloom.run.reshape import reshaped
from starloom.run.state import StagingState
from starloom.sql import trees

_CURE = "A run loads them anew; `publish` does not."
_RUN_INSTEAD = "Use `run`, which reads again the rows that the source still has."


def restructure(ctx: RunContext, spec: LoadSpec) -> None:
    """The next run reloads a table that this has changed."""
    name, stored = spec.name, ctx.state.loaded.get(spec.name)
    reading = sample(spec, stored, ctx.scope(name))
    wanted = reading.describe()
    if stored and _shape(stored) == _shape(wanted):
        return
    rows = wanted.relation(name)
    if stored and (stored.settings.keeps_missing or spec.keeps_missing):
        wanted = _carry_all(ctx, reading, stored, wanted)
    else:
        if stored and stored.key == wanted.key:
            query, guards = reshaped(stored.relation(name), rows.columns)
            ctx.enforce([replace(each, cure=_CURE) for each in guards], spec.pipeline.sensitive)
            wanted.rows = ctx.store.replace(rows.table, query)
        else:
            ctx.store.ingest(rows.table, rows.columns, iter([]))
        ctx.store.drop(StoredRows(ctx, name, wanted).hidden)
        wanted.pieces, wanted.evidence = (stored.pieces, stored.evidence) if stored else ([], [])
    ctx.state.loaded[name] = replace(wanted, origin="", definition="", is_awaited=True)
    ctx.changes.append(Changes(staging_log(name)))


def _carry_all(
    ctx: RunContext, reading: Reading, stored: StagingState, wanted: StagingState
) -> StagingState:
    """Only a run can tell which rows the source still has, so all of them are kept whole."""
    assert reading.extraction
    assert reading.stored
    spec, store, columns = reading.spec, ctx.store, reading.extraction.columns
    moved = reading.plan.move.rows(StoredRows(ctx, spec.name, stored), stored)
    held, _ = store.hold(trees.select([exp.Star(), trees.named(exp.true(), IS_MISSING)], moved))
    carrier, carried = Carrier(ctx, spec, stored, columns, held), None
    while carried is None:  # Each try widens a type.
        carried = carrier.carry(wanted.key, _RUN_INSTEAD)
    staged, new_names = reading.staged_columns(), columns.new_names
    loaded = replace(
        wanted,
        columns=staged,
        retired=carrier.retired(staged),
        codes=reading.stored.codes,
        date_range=stored.date_range,
        pieces=[piece.renamed(new_names) for piece in reading.stored.pieces],
        evidence=stored.evidence,
        settings=replace(stored.settings, identity=stored.settings.identity.renamed(new_names)),
    )
    rows = StoredRows(ctx, spec.name, loaded)
    items = [c.name if carried.find(c.name) else null(c.name, c) for c in rows.columns]
    loaded.rows = store.create_table(
        rows.staging, trees.select(items, carried.table.copy(), has_status(STAGED))
    )
    store.drop(rows.hidden)
    rows.hide(trees.select([*items, STATUS], carried.table.copy(), negated(has_status(STAGED))))
    if loaded.unique:
        guard = key_guard(loaded.relation(spec.name), (*spec.at, "key"), " in the stored rows")
        ctx.enforce([replace(guard, cure=_RUN_INSTEAD)], spec.pipeline.sensitive)
    return loaded


def _shape(loaded: StagingState) -> object:
    return [(c.name, c.type) for c in loaded.columns if c.name not in BOOKKEEPING], loaded.key
