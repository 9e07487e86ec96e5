"""Makes up, at their first load, for the hidden rows that tables of format 1 lack."""

from __future__ import annotations

from sqlglot import exp

from starloom.compile.pairing import SOURCE
from starloom.run.changes import union
from starloom.run.context import RunContext
from starloom.run.load.contest import Contest
from starloom.run.load.incoming import Incoming
from starloom.run.load.reading import Reading
from starloom.run.load.stored import FILE, KEY_ONLY, StoredRows, both, matches, negated
from starloom.run.state import StagingState
from starloom.sql import trees


def forgotten_rivals(
    ctx: RunContext, reading: Reading, loaded: StagingState, incoming: Incoming
) -> exp.Table | None:
    """Stand-ins for the rows of files that are gone, which format 1 did not store.

    If a row of an unchanged file would win and was not staged, such a row had taken it out.
    """
    stored, spec = reading.stored, reading.spec
    if not (stored and reading.competes_by_file):
        return None
    gone = {piece.part for piece in reading.plan.kept_pieces}
    last = next((name for name in reversed(reading.order.names) if name in gone), None)
    identity, before = loaded.settings.identity, stored.relation(spec.name)
    is_comparable = all(
        before.find(name) == loaded.relation(spec.name).find(name)
        for name in (*identity.key, *identity.group)
    )
    leaves_no_trace = spec.filter_columns or len(identity.sets) == 2
    if not (last and leaves_no_trace) or FILE in identity.key:
        return None
    if not (is_comparable and stored.settings.filter == loaded.settings.filter):
        return None
    sizes, rows = {p.file: p.rows for p in stored.pieces}, StoredRows(ctx, spec.name, loaded)
    # A copy of the folder has other times, so a file counts as the same by its number of rows.
    same = [piece.file for piece in loaded.pieces if sizes.get(piece.file) == piece.rows]
    given = union(incoming.given(rows))
    winners = Contest(ctx.store, given, rows.names, identity, reading.order).winners()
    parts: list[exp.Query] = []
    for columns in identity.sets.values():
        own = list(dict.fromkeys([*columns, *[SOURCE] * (SOURCE in rows.names)]))
        was_out = both(rows.is_in_files(same), negated(matches(columns, before.table)))
        file = trees.named(trees.literal(last), FILE)
        rivals = trees.select([*own, file], winners.copy(), was_out).distinct()
        parts.append(rows.padded(rivals, [*own, FILE], KEY_ONLY))
    return ctx.store.hold(union(parts))[0]
