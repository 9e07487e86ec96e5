"""Points out history that no pipeline fills any more."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from starloom import names
from starloom.compile.plan import PipelinePlan
from starloom.errors import Problem, StarloomError
from starloom.model.model import Model
from starloom.plugin.durable import StoredTable
from starloom.plugin.step import Step
from starloom.run.state import State


def step_type_of(model: Model, table: StoredTable) -> type[Step] | None:
    """Return the type of step that filled a durable table, which may have outlived its step."""
    for offer in model.registry.offers("step"):
        with suppress(StarloomError):
            step_type: type[Step] = model.registry.get("step", offer.name)
            if step_type.erasable_by(table):
                return step_type
    return None


def refuse_restarts(model: Model, state: State, plans: Mapping[str, PipelinePlan]) -> list[Problem]:
    """A history that starts just as a like one loses its pipeline was most likely renamed."""
    diagnostics = model.new_diagnostics()
    left = {
        frozenset(names.fold(column.name) for column in kept.columns): name
        for name, kept in state.kept.items()
        if name in state.built and not names.find(name, model.settings.pipelines)
    }
    for name, plan in plans.items():
        if plan.durable and not plan.durable.takes_over and not names.find(name, state.kept):
            former = left.get(frozenset(map(names.fold, plan.durable.table.names)))
            if former:
                diagnostics.error(
                    f"Its history would start anew, while that of '{former}' loses its pipeline. "
                    f"If it was renamed, give it `renamed_from: {former}`. If not, remove "
                    f"'{former}' in a run of its own first.",
                    ("pipelines", name),
                )
    return diagnostics.problems


def warn_of_orphans(model: Model, state: State, plans: Mapping[str, PipelinePlan]) -> list[Problem]:
    diagnostics = model.new_diagnostics()
    taken_over = [plan.durable.takes_over or "" for plan in plans.values() if plan.durable]
    is_durable = {name: built.is_durable for name, built in state.built.items()}
    is_durable |= {name: plan.durable is not None for name, plan in plans.items()}
    for name in state.kept:
        owner = names.find(name, model.settings.pipelines)
        is_owned = owner is not None and is_durable.get(owner, True)
        if not is_owned and not names.find(name, taken_over):
            step_type, how = step_type_of(model, state.stored_tables()[name]), "step takes it over"
            if step_type and step_type.durable_hints.take_over_option:
                how = f"{step_type.type} {how} with `{step_type.durable_hints.take_over_option}`"
            diagnostics.warn(
                f"No pipeline owns the history '{name}'. It is kept, until it is cleared or a "
                f"{how}.",
                ("pipelines", owner) if owner else ("pipelines",),
            )
    return diagnostics.problems
