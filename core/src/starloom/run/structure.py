"""`publish`: brings the warehouse to the model's structure, and loads no row."""

from __future__ import annotations

from starloom.run.context import RunContext
from starloom.run.course import Course
from starloom.run.failures import categorised
from starloom.run.load.restructuring import restructure
from starloom.run.load.spec import LoadSpec


class Restructuring(Course):
    """Changed pipelines, and those after them, are built from the rows that are there."""

    def __init__(self, ctx: RunContext, chosen: list[str]) -> None:
        super().__init__(ctx, chosen)
        self._changed: set[str] = set()

    @property
    def _covered(self) -> list[str]:
        return list(self._model.uses)

    def _load(self, pipelines: list[str]) -> None:
        ctx = self._ctx
        for name in (name for name in pipelines if name in self._model.origins):
            spec, stored = (
                LoadSpec(self._model, name, ctx.clock, ctx.diagnostics),
                ctx.state.loaded.get(name),
            )
            if not stored or stored.definition != spec.definition:
                with categorised(*spec.at):
                    if restructure(ctx, spec):
                        self._changed.add(name)
                self._transformer.stale.add(name)

    def _is_chosen(self, name: str) -> bool:
        with categorised("pipelines", name):
            follows = self._changed.intersection(self._model.uses[name])
            if name in self._changed or follows or self._transformer.is_redefined(name):
                self._changed.add(name)
        return name in self._changed

    def _unchecked(self, wanted: list[str]) -> set[str]:
        """Those that lack rows, revisions or answers which only a run brings."""
        ctx = self._ctx
        for name in (name for name in wanted if name in self._changed):
            plan = self._transformer.plan(name)
            is_lacking = name in self._awaiting or (plan and (plan.durable or plan.askings))
            if is_lacking or ctx.provisional.intersection(self._model.uses[name]):
                ctx.withhold(name)
        return ctx.provisional
