"""The tables that keep rows after their input has lost them: histories, and `add_only` results."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from starloom import names
from starloom.compile.plan import HISTORY, PipelinePlan
from starloom.model.model import Model
from starloom.plugin.durable import StoredTable
from starloom.plugin.relation import Relation
from starloom.run.context import RunContext
from starloom.run.orphans import step_type_of
from starloom.run.unload.tracing import Appearance, Tracer, appearances
from starloom.sql import trees


@dataclass
class Keeper:
    name: str
    rows: Relation
    """Its key is that of the rows which it has copies of."""
    appearances: list[Appearance] = field(default_factory=list)
    owner: PipelinePlan | None = None
    """The pipeline that fills it, if that is made from the unloaded one."""
    untraced: list[str] = field(default_factory=list)
    """The columns that the model no longer fills, so that their origin is unknown."""
    is_erasable: bool = True

    @property
    def is_history(self) -> bool:
        return self.rows.table.db == HISTORY


def erasable_key(model: Model, table: StoredTable) -> tuple[str, ...] | None:
    owner = step_type_of(model, table)
    return tuple(owner.erasable_by(table) or ()) if owner else None


def histories(ctx: RunContext, plans: list[PipelinePlan], tracer: Tracer) -> list[Keeper]:
    """`plans` are those that are made from the unloaded pipeline."""
    found = []
    for name, stored in ctx.state.stored_tables().items():
        table = trees.table(HISTORY, name)
        if not ctx.store.kind_of(table):
            continue
        key = erasable_key(ctx.model, stored)
        keeper = Keeper(name, Relation(table, stored.columns, key or ()), is_erasable=bool(key))
        keeper.owner = next((plan for plan in plans if _fills(plan, name, ctx)), None)
        if keeper.owner and keeper.owner.durable and (given := keeper.owner.durable_input):
            traced = tracer.of(table) or tracer.of(keeper.owner.durable.table.table)
            keeper.untraced = [each for each in keeper.rows.names if not given.find(each)]
        else:
            traced = tracer.of(table) or tracer.of(_namesake(name, plans))
            built = ctx.state.built.get(name)
            is_filled = built and built.is_durable
            known = [c for c, _ in traced] or (built.lineage if built and is_filled else [])
            keeper.untraced = [each for each in keeper.rows.names if not names.find(each, known)]
        keeper.appearances = appearances(traced, keeper.rows.names)
        found.append(keeper)
    return found


def add_only_results(ctx: RunContext, plans: list[PipelinePlan], tracer: Tracer) -> list[Keeper]:
    found = []
    for plan in plans:
        is_kept = (
            ctx.model.update_of(plan.name).default == "add_only" and not plan.why_not_patchable
        )
        rows = ctx.state.built[plan.name].relation()
        if is_kept and plan.is_table and rows.names == plan.result.names:
            found.append(
                Keeper(plan.name, rows, appearances(tracer.of(rows.table), rows.names), plan)
            )
    return found


def _fills(plan: PipelinePlan, history: str, ctx: RunContext) -> bool:
    kept, durable = ctx.state.kept, plan.durable
    own = durable and (names.find(plan.name, kept) or names.find(durable.takes_over or "", kept))
    return own == history


def _namesake(history: str, plans: list[PipelinePlan]) -> exp.Table:
    """A history whose step was removed has the columns of the pipeline that had the step."""
    for plan in plans:
        if names.find(plan.name, [history]):
            return plan.result.table
    return trees.table(HISTORY, history)
