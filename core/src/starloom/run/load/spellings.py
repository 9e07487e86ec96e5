"""Makes sure that two spellings of a key, which its source takes for equal, are one row."""

from __future__ import annotations

from sqlglot import exp

from starloom import names
from starloom.plugin.relation import Guard
from starloom.run.context import RunContext
from starloom.run.load.incoming import Incoming
from starloom.run.load.plan import LoadPlan
from starloom.run.load.reading import Reading
from starloom.run.load.stored import both, matches, negated
from starloom.run.state import StagingState
from starloom.sql import trees
from starloom.sql.trees import template


def check_keys(
    ctx: RunContext, reading: Reading, loaded: StagingState, incoming: Incoming
) -> LoadPlan | None:
    """A read of all rows, if only that can show that the source has no row in the old spelling."""
    spec, key, collations = reading.spec, loaded.key, loaded.collations
    if not (spec.mode == "incremental" and loaded.unique and collations.keys() & set(key)):
        return None
    ctx.enforce([_guard(reading, incoming)], spec.pipeline.sensitive)
    if reading.is_complete or spec.pipeline.key is None:  # The source enforces its own key.
        return None
    staging, read = loaded.relation(spec.name).table, incoming.rows.table
    is_respelt = both(matches(key, read, False, collations), negated(matches(key, read, False)))
    if ctx.store.has_rows(trees.select(key, staging, is_respelt)):
        return reading.plan.with_everything(spec, "a key is spelt otherwise")
    return None


def _guard(reading: Reading, incoming: Incoming) -> Guard:
    rows = incoming.rows
    key = [*map(rows.column, rows.key)]
    folded = [trees.named(c.folded(), f"starloom folded {n}") for n, c in enumerate(key)]
    spelt = rows.select([*rows.key, *folded], incoming.passes and incoming.passes.copy())
    groups = [trees.column(each.alias) for each in folded]
    count = exp.Window(this=exp.Count(this=exp.Star()), partition_by=groups)
    query = trees.select(rows.key, spelt).qualify(template(":count > 1", count=count), copy=False)
    return Guard(
        f"The key {names.listed(rows.key)} repeats, in spellings that its source takes for equal",
        query,
        "Correct the data. If they are different rows, read the key with `sql` that gives it a "
        "binary collation.",
        at=(*reading.spec.at, "key"),
    )
