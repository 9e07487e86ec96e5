"""Fingerprints that tell whether a pipeline must be compiled, and whether it must be rebuilt."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path

from starloom.compile.compiler import Compiler
from starloom.compile.plan import PipelinePlan
from starloom.model.model import Model
from starloom.plugin.collation import Collation
from starloom.plugin.options import PluginType, walk
from starloom.plugin.relation import Relation
from starloom.run.state import fingerprint
from starloom.sql import trees


def input_fingerprint(compiler: Compiler, name: str, staged: Relation | None) -> str | None:
    """Hash all that compiling depends on except the clock. Return None if an input is unknown."""
    model = compiler.model
    if not all(used in compiler.results for used in model.uses[name]):
        return None
    inputs = [*filter(None, [staged]), *(compiler.results[used] for used in model.uses[name])]
    pipeline, source = model.pipelines[name], model.source_of(name)
    reached = [model.pipelines[used] for used in model.uses[name]]
    types = {type(value) for _, value in walk(pipeline.steps) if isinstance(value, PluginType)}
    return fingerprint(
        [pipeline, model.unified_layer(name)],
        model.update_of(name).default,
        [(each.relationships, each.unknown_member, each.unified_layer) for each in reached],
        [model.overrides, model.parameters, source and source.parameters, model.settings.timezone],
        [each.parameters for each in model.sources.values()],
        [signature(rows) for rows in inputs],
        [column.type.strays for rows in inputs for column in rows.columns if column.type.strays],
        sorted(_modified_time(each.__module__) for each in types),
        sorted((plugin.distribution, plugin.version) for plugin in model.registry.plugins.values()),
        *model.secrets.slow_fingerprints(
            lambda at: at[0] != "pipelines" or at[1] in (name, *model.uses[name])
        ),
    )


def sql_fingerprint(model: Model, plan: PipelinePlan) -> str:
    """Hash all that a result's rows and guards depend on, except the data."""
    steps = model.pipelines[plan.name].steps
    ctes = [trees.render(cte) for step in plan.steps for cte in step.ctes.values()]
    guards = [(trees.render(g.query), g.severity) for step in plan.steps for g in step.guards]
    return fingerprint(
        ctes,
        guards,
        [signature(plan.result), plan.input and signature(plan.input), plan.is_table],
        [model.settings.timezone, model.update_of(plan.name).default],
        steps if plan.durable else None,
        *model.secrets.slow_fingerprints_in("\n".join([*ctes, *(sql for sql, _ in guards)])),
    )


def signature(rows: Relation) -> list[object]:
    columns = [
        (column.name, str(column.type), *([_digest(column.collation)] if column.collation else []))
        for column in rows.columns
    ]
    return [
        rows.table.db,
        rows.table.name,
        columns,
        rows.key,
        rows.nullable_key,
        rows.unique,
        rows.revisions,
    ]


@cache
def _digest(collation: Collation) -> str:
    return fingerprint(str(collation))


@cache
def _modified_time(module: str) -> int:
    """A plugin that is being written changes without a new version."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).stat().st_mtime_ns if file else 0
