"""Checks a result's relationships, indexes and `checks`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from starloom.plugin.relation import Guard
from starloom.run.context import RunContext
from starloom.run.failures import categorised
from starloom.run.plan import PipelineTask
from starloom.run.report import Outcome


@dataclass(frozen=True, kw_only=True)
class Check(PipelineTask):
    """It reports every rule that is broken, and not only the first."""

    guards: Sequence[Guard]
    checked: str
    """The fingerprint to store if all of them pass."""

    def run(self, ctx: RunContext) -> Outcome:
        for guard in self.guards:
            with ctx.diagnostics.catching(), categorised(*self.at):
                ctx.enforce([guard])
        has_passed = not ctx.diagnostics.problems
        ctx.state.edit_result(self.pipeline, checked=self.checked if has_passed else "")
        return Outcome(action="check", reason=self.reason) if self.guards else Outcome()
