"""Follows `renamed_from`: a pipeline gets all that the warehouse has under its former name."""

from __future__ import annotations

from collections.abc import Iterable

from starloom import names
from starloom.compile.plan import HISTORY, STAGING
from starloom.errors import ModelError
from starloom.model.diagnostics import Diagnostics
from starloom.model.model import Model
from starloom.run.changes import Changes, staging_log
from starloom.run.context import RunContext
from starloom.run.durables import step_type_of
from starloom.run.load.conditions import is_in
from starloom.run.load.removal import refuse_to_lose
from starloom.run.load.staging import hidden_table
from starloom.run.state import State
from starloom.sql import trees


def renames(model: Model, state: State, diagnostics: Diagnostics) -> dict[str, str]:
    """Map each former name to the present one, for renames that are not yet in the warehouse."""
    stored = list({**state.loaded, **state.built, **state.kept})
    found: dict[str, str] = {}
    for name, pipeline in model.pipelines.items():
        # A name that has changed only in letter case needs no `renamed_from`.
        former = names.find(name, stored) if name not in stored else None
        with diagnostics.catching("pipelines", name, "renamed_from"):
            is_followed = name in stored and state.renamed.get(name) == pipeline.renamed_from
            if pipeline.renamed_from and not (former or is_followed):
                former = _former(model, name, pipeline.renamed_from, stored)
            if former in found:
                raise ModelError(f"'{found[former]}' is renamed from '{former}' too.")
            if former in state.kept and name in state.kept:
                step_type = step_type_of(model, state.stored_tables()[name])
                how = ""
                if step_type and step_type.durable_hints.clear_command:
                    how = f" with `{step_type.durable_hints.clear_command} '{name}'`"
                raise ModelError(
                    f"Both '{former}' and '{name}' have history. Remove `renamed_from`, or give "
                    f"up the newer{how}."
                )
            if former:
                found[former] = name
    return found


def rename_in(state: State, former: str, name: str) -> None:
    """Rename a pipeline in the state only. That is enough for commands that write nothing."""
    if former in state.loaded:
        state.loaded[name] = state.loaded.pop(former)
    if former in state.kept:
        state.kept[name] = state.kept.pop(former)
    if former in state.built:
        state.built[name] = state.built.pop(former)
        state.edit_result(name, rebuild_for="it was renamed", views=[])


def follow_renames(ctx: RunContext, protects_rows: bool) -> None:
    """Rename the tables, the rejected rows and the state of each renamed pipeline."""
    state, store = ctx.state, ctx.store
    found = renames(ctx.model, state, ctx.diagnostics)
    for former, name in found.items():
        tables = []
        if former in state.loaded:
            if name in state.loaded:  # A partial run has loaded it anew.
                if protects_rows:
                    refuse_to_lose(ctx, name, f"'{former}' would take the place of its rows")
                store.drop(hidden_table(name))
            tables.append((trees.table(STAGING, former), trees.table(STAGING, name)))
            tables.append((hidden_table(former), hidden_table(name)))
            _rename_rejects(ctx, former, name)
            ctx.changes.append(Changes(staging_log(name)))
        if former in state.kept:
            tables.append((trees.table(HISTORY, former), trees.table(HISTORY, name)))
        if former in state.built:
            for view in state.built[former].views:
                store.drop(trees.table(STAGING, view))
        for old, new in tables:
            if store.kind_of(old):
                # It takes two steps, because the names may differ only in letter case.
                aside = store.beside(new)
                store.rename(old, aside)
                store.rename(aside, new)
        rename_in(state, former, name)
    given = {name: each.renamed_from for name, each in ctx.model.pipelines.items()}
    state.renamed = {name: str(former) for name, former in given.items() if former}


def _former(model: Model, name: str, given: str, stored: Iterable[str]) -> str | None:
    """Return the stored pipeline that `renamed_from` refers to, or None if there is none."""
    former, is_new = names.find(given, stored), name not in stored
    unowned = [each for each in stored if not names.find(each, model.settings.pipelines)]
    if former in unowned:
        return former
    if former and is_new:
        raise ModelError(
            f"'{former}' is still a pipeline, so '{name}' cannot take its place. To use that name "
            "again, run the renamed pipeline first."
        )
    if is_new and (meant := names.nearest(given, unowned)):
        raise ModelError(f"The warehouse has no pipeline '{given}'. Did you mean '{meant}'?")
    return None


def _rename_rejects(ctx: RunContext, former: str, name: str) -> None:
    from starloom.run.load.rejects import COLUMNS, TABLE

    store, columns = ctx.store, [column.name for column in COLUMNS]
    if store.kind_of(TABLE):
        items = [trees.named(trees.literal(name), n) if n == "pipeline" else n for n in columns]
        rows, _ = store.hold(trees.select(items, TABLE.copy(), is_in("pipeline", [former])))
        store.delete(TABLE, is_in("pipeline", [former, name]))
        store.insert(TABLE, columns, trees.select(columns, rows))
