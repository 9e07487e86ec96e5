"""Does what a pipeline's steps need before their SQL can give the result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from starloom.compile.plan import Asking, PipelinePlan
from starloom.plugin.relation import Guard
from starloom.run.context import RunContext, Status
from starloom.run.external.answers import Answers
from starloom.run.transform.durable import Erased, fill, unfilled
from starloom.sql import trees
from starloom.sql.trees import Node


def run_steps(
    ctx: RunContext,
    plan: PipelinePlan,
    only: Node | None = None,
    renew: bool = True,
    erased: Erased | None = None,
) -> PipelinePlan:
    """Fill their tables and enforce their rules, for the input rows that meet `only`.

    Returns the plan to go on with. `renew` also asks again for answers that are due.
    """
    whole, renew = plan, renew and ctx.options.renews
    for step in plan.steps:
        if step.durable and not ctx.options.fills_durable:
            plan = whole = unfilled(ctx, plan, step.durable)
        elif step.durable:
            fill(ctx, plan, step.durable, erased)
        if step.asking:
            plan = _ask(ctx, whole, plan, step.asking, only, renew)
        enforce(ctx, plan, (replace(g, query=plan.complete(g.query, only)) for g in step.guards))
    return plan


def enforce(ctx: RunContext, plan: PipelinePlan, guards: Iterable[Guard | None]) -> None:
    if Status.INCOMPLETE not in ctx.status:
        ctx.enforce(filter(None, guards), plan.sensitive)


def _ask(
    ctx: RunContext,
    whole: PipelinePlan,
    plan: PipelinePlan,
    asking: Asking,
    only: Node | None,
    renew: bool,
) -> PipelinePlan:
    """The input is held, since computing it again need not give the very same text."""
    for layer in (asking.rows, asking.distinct):
        held, _ = ctx.store.hold(plan.complete(layer.select(), only))
        plan = plan.with_layer(layer.table.name, trees.select(layer.names, held))
    answers = Answers(ctx, plan, asking, held)
    if only is None:
        answers.prune(held)
    elif asking.is_private:  # It costs a pass over all rows, but answers may quote a deleted one.
        answers.prune(whole.complete(asking.distinct.select()))
    if not answers.complete(renew):
        ctx.mark_incomplete(plan.name, after=asking.position)
    return plan
