"""Stops a run that would drop a pipeline's rows where its source cannot give them again."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from starloom import names
from starloom.compile.inputs import BOOKKEEPING
from starloom.errors import DataError, ModelError, StarloomError
from starloom.run.context import RunContext
from starloom.run.load.plan import plan_load
from starloom.run.load.spec import LoadSpec
from starloom.run.load.staging import FILTERED, STAGED, StoredRows, has_status


def refuse_to_drop_removed(ctx: RunContext) -> None:
    """Check each pipeline that the model no longer loads, before its tables are dropped."""
    model, state = ctx.model, ctx.state
    for name in [name for name in state.loaded if name not in model.origins]:
        new = [each for each in model.origins if each not in state.loaded]
        meant = names.nearest(name, new) or (new[0] if len(new) == 1 else None)
        whom = f"'{meant}'" if meant else "the new pipeline"
        refuse_to_lose(
            ctx,
            name,
            f"The model no longer loads '{name}', so its rows would be dropped",
            f"If it was renamed, give {whom} `renamed_from: {name}`. If it is still wanted, put it "
            "back.",
        )


def refuse_to_lose(ctx: RunContext, name: str, danger: str, cure: str = "") -> None:
    stored = ctx.state.loaded[name]
    if not stored.settings.keeps_missing:
        return
    rows = StoredRows(ctx, name, stored)
    total = ctx.store.count(rows.of(rows.select(), has_status(STAGED, FILTERED)))
    try:
        count = _count_missing(ctx, name) if total else 0
        finding = f"Its source no longer has {count:,} of the {total:,}."
    except StarloomError as error:
        count = total
        finding = f"Whether its source still has all {total:,} cannot be told: {error.message}"
    if count:
        raise DataError(
            f"{danger}. {finding} {cure} To give the rows up, first run "
            f"`starloom unload {names.command(name)} --where true`."
        )


def _count_missing(ctx: RunContext, name: str) -> int:
    """Count the stored rows that the source, as the published model describes it, has lost."""
    from starloom.run.load.deletions import read_columns
    from starloom.run.load.missing import MissingRows, is_tracked_by_file

    model, stored = ctx.published_model(), ctx.state.loaded[name]
    if name not in model.origins:
        raise ModelError("The published model does not say where it is.")
    if model.has_error_in("pipelines", name):
        raise ModelError("The published model lacks some of its options.")
    with model.secrets.hidden():
        spec = LoadSpec(model, name, ctx.clock, model.new_diagnostics())
        plan = plan_load(spec, replace(stored, definition=""), full=True)
        columns = [each.name for each in stored.columns if each.name not in BOOKKEEPING]
        read = None
        if not is_tracked_by_file(stored, plan):
            identity = stored.settings.identity
            wanted = columns if spec.mode == "once" else [*identity.key, *identity.group]
            if stored.settings.cursor:
                wanted = [*wanted, stored.settings.cursor]
            read, _ = read_columns(ctx.store, spec, stored, plan, wanted)
        missing = MissingRows(ctx, spec, plan, read, {each: each for each in columns})
        return missing.count(missing.condition() if plan.looks_for_missing else exp.false())
