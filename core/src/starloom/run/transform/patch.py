"""Recomputes only the rows that the logged changes can affect."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from starloom.compile.plan import PipelinePlan
from starloom.run.changes import SIGN, Changes, among, differences, keys_of, result_log, union
from starloom.run.context import RunContext
from starloom.run.transform.steps import enforce, run_steps
from starloom.sql import trees
from starloom.sql.trees import Node, template


@dataclass
class Patch:
    count: int
    """How many of the result's rows were written or deleted."""
    growth: int
    is_complete: bool = True
    """False if rows that differ were left as they are."""


def dirty_keys(
    plan: PipelinePlan, changed: Mapping[str | None, exp.Query], others: Sequence[exp.Query]
) -> exp.Query:
    """The input keys to recompute. `changed` has the keys of related pipelines, and under None the
    input's; `others` give more."""
    assert plan.input
    key = plan.input.key
    parts: list[exp.Query] = [trees.select(key, changed[None].copy())] if None in changed else []
    for pipeline, traces in plan.reads.traces.items():
        parts += [
            trace.affected(changed[pipeline].copy(), key) for trace in traces if pipeline in changed
        ]
    return plan.complete(trees.select(key, union([*parts, *others])).distinct(copy=False))


def apply_patch(
    ctx: RunContext, plan: PipelinePlan, dirty: exp.Table | None, add_only: bool
) -> Patch:
    """Without `dirty`, every row is recomputed."""
    assert plan.input
    store, result, nullable = ctx.store, plan.result, plan.input.nullable_key
    only = dirty and among(plan.input.table.name, plan.input.key, dirty, nullable=nullable)
    new, _ = store.hold(run_steps(ctx, plan, only, renew=not add_only).query(only))
    if plan.key_guard:
        enforce(ctx, plan, [replace(plan.key_guard, query=_over(plan.key_guard.query, new))])
    was = dirty and among(result.table.name, plan.input_key, dirty, plan.input.key, nullable)
    old = trees.select(result.names, result.table.copy(), was)
    changed, differing = store.hold(differences(old, new, result.names))
    count = differing
    if add_only and count:
        is_stored = among(changed.name, result.key, result.table, nullable=result.nullable_key)
        changed, count = store.hold(
            trees.select([exp.Star()], changed.copy(), exp.Not(this=is_stored))
        )
    is_complete, growth = count == differing, 0
    if count:
        if not add_only:
            growth -= store.delete(result.table, _is_changed(result.table, plan, changed))
        is_new = template(":sign > 0", sign=trees.column(SIGN))
        growth += store.insert(
            result.table, result.names, trees.select(result.names, changed.copy(), is_new)
        )
        ctx.changes.append(Changes(result_log(plan.name), changed, result.key))
        count = store.count(keys_of(changed, result.key))
    store.drop(new)
    return Patch(count, growth, is_complete)


def _is_changed(table: exp.Table, plan: PipelinePlan, changed: exp.Table) -> Node:
    return among(table.name, plan.result.key, changed, nullable=plan.result.nullable_key)


def _over(query: exp.Query, table: exp.Table) -> exp.Query:
    """Return a copy of a one-table query that reads `table` instead."""
    query = query.copy()
    for old in list(query.find_all(exp.Table)):
        old.replace(table.copy())
    return query
