"""Lets a step fill the table that it owns."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlglot import exp

from starloom import names
from starloom.compile.plan import HISTORY, PipelinePlan
from starloom.errors import EnvironmentFailure
from starloom.plugin.durable import Durable
from starloom.plugin.relation import Relation
from starloom.run.changes import differences, keys_of, union
from starloom.run.context import RunContext
from starloom.run.reshape import reshaped
from starloom.run.state import DurableState, StoredColumn
from starloom.sql import trees


@dataclass(frozen=True)
class Erased:
    """What an `unload` has done to one pipeline, so that only this is recorded."""

    input_before: exp.Table | None
    """The input that its durable table had at the start."""
    rows: exp.Table | None
    """The stored rows that were erased."""


def unfilled(ctx: RunContext, plan: PipelinePlan, durable: Durable) -> PipelinePlan:
    """A plan that reads a copy with the new columns, and so leaves the stored table as it is."""
    kept, table = ctx.state.kept, durable.table
    earlier = names.find(plan.name, kept) or names.find(durable.takes_over or plan.name, kept)
    if earlier is None:
        ctx.store.ingest(copy := ctx.store.temporary(), table.columns, iter([]))
    else:
        columns = tuple(each.column() for each in kept[earlier].columns)
        query, guards = reshaped(
            Relation(trees.table(HISTORY, earlier), columns), table.columns, durable.renames
        )
        ctx.enforce(guards, plan.sensitive)
        copy, _ = ctx.store.hold(query)
    return plan.with_table(table.table, copy)


def fill(ctx: RunContext, plan: PipelinePlan, durable: Durable, erased: Erased | None) -> None:
    kept, store, table = ctx.state.kept, ctx.store, durable.table
    earlier = names.find(plan.name, kept) or names.find(durable.takes_over or plan.name, kept)
    if earlier is None:
        store.ingest(table.table, table.columns, iter([]))
    else:
        columns = tuple(each.column() for each in kept.pop(earlier).columns)
        stored = Relation(trees.table(HISTORY, earlier), columns)
        if not store.kind_of(stored.table):
            raise EnvironmentFailure(
                f"The table {HISTORY}.{earlier} is gone. Restore a backup of it, or clear it to "
                "start anew."
            )
        if earlier != plan.name or [(c.name, c.type) for c in columns] != [
            (c.name, c.type) for c in table.columns
        ]:
            query, guards = reshaped(stored, table.columns, durable.renames)
            ctx.enforce(guards, plan.sensitive)
            held, _ = store.hold(query)
            store.drop(stored.table)
            store.create_table(table.table, trees.select(table.names, held))
    is_withheld = ctx.options.is_discarded and not durable.is_self_contained
    if is_withheld:
        ctx.mark_incomplete(plan.name)
    notes = (
        {} if is_withheld else durable.fill(_Workspace(ctx, plan, table, _only(ctx, plan, erased)))
    )
    kept[plan.name] = DurableState(
        [StoredColumn(each.name, str(each.type)) for each in table.columns], dict(notes)
    )


def _only(ctx: RunContext, plan: PipelinePlan, erased: Erased | None) -> exp.Table | None:
    before, rows = erased and erased.input_before, plan.durable_input
    if not (before and rows and rows.key):
        return None
    after, _ = ctx.store.hold(plan.complete(rows.select()))
    parts: list[exp.Query] = [keys_of(differences(before, after, rows.names), rows.key)]
    if erased and erased.rows:
        parts.append(trees.select(rows.key, erased.rows.copy()))
    return ctx.store.hold(union(parts))[0]


@dataclass
class _Workspace:
    ctx: RunContext
    plan: PipelinePlan
    table: Relation
    only: exp.Table | None

    @property
    def clock(self) -> datetime:
        return self.ctx.clock

    def hold(self, query: exp.Query) -> exp.Table:
        return self.ctx.store.hold(self.plan.complete(query))[0]

    def insert(self, rows: exp.Query) -> int:
        return self.ctx.store.insert(self.table.table, self.table.names, self.plan.complete(rows))

    def delete(self, where: exp.Expr) -> int:
        return self.ctx.store.delete(self.table.table, where)

    def rows(self, query: exp.Query) -> list[tuple[Any, ...]]:
        return self.ctx.store.session.rows(self.plan.complete(query))

    def check_shrink(self, closed: int, total: int) -> None:
        ctx, name = self.ctx, self.plan.name
        inputs = [ctx.model.pipelines[each] for each in ctx.model.with_upstream([name])]
        is_emptied = closed == total and any(each.allow_empty for each in inputs)
        if not (is_emptied or ctx.options.drop_missing):
            ctx.shrink_limit(name).check(closed, total, "close in history")
