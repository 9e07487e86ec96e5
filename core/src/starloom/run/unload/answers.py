"""Erases the answers of external lookups.

The cache has only a digest of each question, and the erased rows' earlier values may be unknown. So
every answer goes that no remaining row needs.
"""

from __future__ import annotations

from collections.abc import Collection
from contextlib import closing

from starloom import names
from starloom.compile.plan import Asking, PipelinePlan
from starloom.plugin.external import ExternalLookup
from starloom.run.context import RunContext
from starloom.run.external.answers import Answers
from starloom.run.external.cache import Cache
from starloom.run.external.inquiry import questions_about, service_of
from starloom.run.unload.tracing import Tracer


def prune_answers(ctx: RunContext, plans: list[PipelinePlan]) -> None:
    for plan in plans:
        for asking in plan.askings:
            inputs = plan.complete(asking.distinct.select())
            Answers(ctx, plan, asking, asking.distinct.table).prune(inputs)


def erase_from_cache(
    ctx: RunContext,
    pipelines: Collection[str],
    tracer: Tracer,
) -> int:
    """From the services that `pipelines` ask about the rows, or have asked in the past."""
    model, count = ctx.model, 0
    asking = [
        name
        for name in model.uses
        if name in ctx.state.built
        and any(isinstance(step, ExternalLookup) for step in model.pipelines[name].steps)
    ]
    compiler = ctx.state.compiler(model, ctx.clock, ctx.diagnostics)
    plans = [compiler.compile(name, ctx.state.staged(model, name)) for name in asking]
    steps = [(plan, each) for plan in plans if plan for each in plan.askings]
    with closing(Cache(model.folder)) as cache:
        for entry in cache.entries():
            users = [(plan, each) for plan, each in steps if service_of(each) == entry.id]
            former = [n for n in entry.pipelines if all(plan.name != n for plan, _ in users)]
            was_asked = any(names.find(n, pipelines) or n not in model.pipelines for n in former)
            if was_asked or any(tracer.reaches(each) for _, each in users):
                unused = cache.questions(entry.id).difference(*(_needed(ctx, *u) for u in users))
                count += len(unused)
                if unused and not ctx.options.is_discarded:
                    cache.erase(entry.id, unused)
    return count


def _needed(ctx: RunContext, plan: PipelinePlan, asking: Asking) -> set[str]:
    inputs = plan.complete(asking.distinct.select(asking.distinct.names[1:]))
    return {
        digest
        for batch in ctx.store.session.fetch(inputs)
        for values in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        for digest, _ in questions_about(asking, values)
    }
