"""Lets steps and plugins erase what they have made from the erased rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import cast

from starloom.compile.plan import PipelinePlan
from starloom.plugin.preparation import ErasureRequest, PreparedStep
from starloom.plugin.results import Removal
from starloom.run.context import RunContext
from starloom.run.transform.steps import workspaces
from starloom.run.unload.tracing import Tracer


def erase_from_step_tables(ctx: RunContext, plans: Iterable[PipelinePlan]) -> None:
    for plan in plans:
        for preparation, workspace in workspaces(ctx, plan):
            if ctx.store.kind_of(preparation.table.table):
                preparation.erase(workspace)


def erase_from_plugins(ctx: RunContext, affected: Collection[str], tracer: Tracer) -> list[Removal]:
    """Call each plugin's `starloom_erase`. A plugin may have copies from a step that is gone."""
    model, steps = ctx.model, list(_prepared_steps(ctx, tracer))
    request = ErasureRequest(
        model.folder, ctx.options.is_discarded, affected, list(model.pipelines), steps
    )
    removals = []
    for _, erase in model.registry.implementations("starloom_erase"):
        counts = cast(Mapping[str, int], erase(request))
        removals += [Removal(place, count) for place, count in counts.items()]
    return removals


def _prepared_steps(ctx: RunContext, tracer: Tracer) -> Iterator[PreparedStep]:
    model, state = ctx.model, ctx.state
    compiler = state.compiler(model, ctx.clock)
    for name in model.uses:
        built = state.built.get(name)
        calls_service = any(step.calls_service for step in model.pipelines[name].steps)
        if not (built and (built.answers or calls_service)):
            continue
        compilation = compiler.compile(name, state.staged(model, name))
        ctx.diagnostics.extend(compilation.problems)
        if compilation.plan is None:
            continue
        for preparation, workspace in workspaces(ctx, compilation.plan):
            if workspace.step.staging_table:
                yield PreparedStep(preparation, workspace, tracer.reaches(preparation.table))
