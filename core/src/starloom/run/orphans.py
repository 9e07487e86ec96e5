"""Points out history that no pipeline fills any more."""

from __future__ import annotations

from collections.abc import Mapping

from starloom import names
from starloom.compile.plan import PipelinePlan
from starloom.model.model import Model
from starloom.run.state import State


def warn_of_orphans(model: Model, state: State, plans: Mapping[str, PipelinePlan]) -> None:
    taken_over = [plan.durable.takes_over or "" for plan in plans.values() if plan.durable]
    for name in state.kept:
        owner = names.find(name, model.settings.pipelines)
        has_let_go = owner in plans and plans[owner].durable is None  # type: ignore[index]
        if (owner is None or has_let_go) and not names.find(name, taken_over):
            model.findings.warn(
                f"No pipeline owns the history '{name}'. It is kept, until it is cleared or a "
                "history step takes it over with `renamed_from`.",
                ("pipelines", owner) if owner else ("pipelines",),
            )
