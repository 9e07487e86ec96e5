"""Brings the results after an unloaded pipeline up to date, and does no other work that is due."""

from __future__ import annotations

from sqlglot import exp

from starloom.compile.plan import PipelinePlan
from starloom.run.changes import union
from starloom.run.state import ResultState
from starloom.run.transform.transformer import Outcome, Transformer
from starloom.sql import trees


class Follower(Transformer):
    def is_behind(self, name: str) -> bool:
        built = self._built[name]
        return bool(built.rebuild_for or self._behind(built))

    def _can_record(self, name: str) -> bool:
        """It records only what the removal changes, which a stale input does not spoil."""
        return True

    def _has_come(self, time: float | None) -> bool:
        return False

    def _catch_up(self, plan: PipelinePlan, built: ResultState, new: ResultState) -> Outcome:
        if plan.name not in self._ctx.refilled:
            return super()._catch_up(plan, built, new)
        if plan.durable:
            return self._rebuild(plan, built, new, "revisions were erased")
        if self._behind(built):
            return super()._catch_up(plan, built, new)
        return self._patch(plan, built, new, self._ctx.store.hold(self._erased(plan))[0], False)

    def _patch(
        self,
        plan: PipelinePlan,
        built: ResultState,
        new: ResultState,
        dirty: exp.Table | None,
        add_only: bool,
    ) -> Outcome:
        """An `add_only` result loses rows too, but only those that the removal reaches."""
        if dirty and plan.name in self._ctx.refilled:
            assert plan.input
            both = union([trees.select(plan.input.key, dirty.copy()), self._erased(plan)])
            dirty, _ = self._ctx.store.hold(both)
        return super()._patch(plan, built, new, dirty, add_only=False)

    def _erased(self, plan: PipelinePlan) -> exp.Query:
        assert plan.input
        items = map(trees.named, map(trees.column, plan.carried), plan.input.key)
        return trees.select(items, self._ctx.refilled[plan.name].copy())
