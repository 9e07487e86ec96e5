"""Runs the model's scripts, and sees that whatever they change is followed."""

from __future__ import annotations

from collections.abc import Collection

from starloom.compile.keys import key_guard
from starloom.compile.plan import WAREHOUSE
from starloom.compile.scripts import statements_of
from starloom.errors import StarloomError
from starloom.model.operating import Moment, Script
from starloom.run.changes import staging_log
from starloom.run.context import RunContext
from starloom.run.failures import categorised, masked


def run_scripts(ctx: RunContext, moment: Moment, pipelines: Collection[str]) -> None:
    model = ctx.model
    for name, script in model.settings.scripts.items() if not ctx.options.is_trial else ():
        used = [model.pipeline_name(each) for each in script.uses]
        if script.when == moment and (not used or any(each in pipelines for each in used)):
            with categorised("scripts", name), ctx.reporter.script(name):
                try:
                    with masked(any(each.sensitive for each in model.pipelines.values())):
                        _run(ctx, script)
                except StarloomError as error:
                    error.message = f"The script '{name}' failed. {error.message}"
                    raise


def _run(ctx: RunContext, script: Script) -> None:
    for statement in statements_of(ctx.model, script):
        rows = ctx.store.session.run_script(statement.sql)
        for schema, pipeline in statement.changes if rows != 0 or not statement.counts_rows else ():
            _follow(ctx, schema, pipeline)


def _follow(ctx: RunContext, schema: str, pipeline: str) -> None:
    built, loaded = ctx.state.built.get(pipeline), ctx.state.loaded.get(pipeline)
    if schema == WAREHOUSE and built and built.is_table:
        built.rebuild_for = "a script changed it"
    elif loaded:  # Some warehouses let a view be changed, and with it the rows that it shows.
        ctx.log.reset(staging_log(pipeline))
        if loaded.unique:
            guard = key_guard(loaded.relation(pipeline), (), f" in staging.{pipeline}")
            ctx.enforce([guard], ctx.model.pipelines[pipeline].sensitive)
