"""Keeps the stored sums and counts of an aggregate, from which its rows are computed."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from starloom.compile.plan import PartialSums, PipelinePlan
from starloom.plugin.relation import Column, Relation
from starloom.run.changes import among, union
from starloom.run.store import Store
from starloom.sql import trees
from starloom.sql.trees import Node, template


def computing(plan: PipelinePlan) -> PipelinePlan:
    """Return a plan that computes the partial sums from the rows, if it has any."""
    return replace(plan, steps=plan.stored_steps) if plan.stored_steps else plan


def reading_stored(plan: PipelinePlan) -> PipelinePlan:
    """Return a plan that reads the stored partial sums, if it has any."""
    sums = plan.partial_sums
    return computing(plan).with_cte(sums.cte, sums.table.select()) if sums else plan


def rebuild(store: Store, plan: PipelinePlan, sums: PartialSums) -> None:
    query = trees.select(sums.table.names, trees.table(None, sums.cte))
    store.create_table(sums.table.table, computing(plan).complete(query))


def add(store: Store, sums: PartialSums, old: exp.Table, new: exp.Table) -> exp.Table:
    """Subtract the sums of the old rows and add those of the new. Return the changed groups."""
    table, groups = sums.table, sums.table.key
    totals = [column for column in table.columns if column.name not in groups]
    negated = [trees.named(exp.Neg(this=column.ref()), column.name) for column in totals]
    both = union([trees.select(table.names, new), trees.select([*groups, *negated], old)])
    differs = trees.any_of(template(":total <> 0", total=column.ref()) for column in totals)
    delta, count = store.hold(trees.select(table.names, _summed(table, totals, both), differs))
    if count:
        is_changed = among(table.table.name, groups, delta, nullable=store.has_nulls(delta, groups))
        both = union(
            [table.select(where=is_changed.copy()), trees.select(table.names, delta.copy())]
        )
        has_rows = template(":rows > 0", rows=totals[0].ref())
        merged, _ = store.hold(trees.select(table.names, _summed(table, totals, both), has_rows))
        store.delete(table.table, is_changed)
        store.insert(table.table, table.names, trees.select(table.names, merged))
    return delta


def _summed(table: Relation, totals: list[Column], rows: exp.Query) -> exp.Select:
    items = (trees.named(trees.cast(exp.Sum(this=c.ref()), c.type), c.name) for c in totals)
    groups: list[Node] = [*map(trees.column, table.key)] or [exp.Tuple()]
    return trees.select([*table.key, *items], rows).group_by(*groups, copy=False)
