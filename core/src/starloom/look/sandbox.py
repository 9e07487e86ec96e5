"""Builds pipelines in memory, as a first run would. No service is called."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from starloom.compile.inputs import visible_part
from starloom.compile.plan import PipelinePlan
from starloom.look.memory import MemorySession
from starloom.model.diagnostics import InvalidModel
from starloom.model.model import Model
from starloom.plugin.relation import Guard, Relation
from starloom.run.context import RunContext, RunOptions
from starloom.run.failures import categorised, masked
from starloom.run.load.loader import Loader
from starloom.run.load.loading import spec_for
from starloom.run.load.reading import Reader
from starloom.run.report import Reporter
from starloom.run.transform.steps import enforce, run_steps


class Sandbox(RunContext):
    def __init__(
        self, model: Model, clock: datetime, session: MemorySession, is_strict: bool
    ) -> None:
        """Unless it `is_strict`, a broken rule is only a warning."""
        reporter = Reporter(model.new_diagnostics(), [])
        reporter.expect(model, model.uses)
        super().__init__(model, clock, RunOptions(dry_run=True), session, reporter)
        self.sampled: dict[str, int] = {}
        """Pipeline → how many rows were read, for those whose source has more."""
        self._is_strict = is_strict

    def load(self, name: str, rows: int | None = None) -> Relation:
        """The first rows of its source; by default as many as its `profile_rows`."""
        with categorised("pipelines", name):
            spec = spec_for(self, name)
            spec.limit = rows or spec.source.profile_rows
            loader = Loader(self, reader := Reader(spec, None))
            loader.store(reading := reader.read(loader.sink_for))
        if reading and reading.extraction and reading.extraction.is_cut:
            self.sampled[name] = reading.extraction.rows.total()
        return visible_part(self.state.loaded[name].relation(name), self.model.pipelines[name])

    def put(self, place: Relation, rows: Sequence[pa.Array]) -> None:
        self.store.ingest(place.table, place.columns, iter([pa.record_batch(rows, place.names)]))

    def compile(self, name: str, staged: Relation | None) -> PipelinePlan:
        with categorised("pipelines", name):
            plan = self.compiler.compile(name, staged)
        if plan is None or self.diagnostics.errors:
            raise InvalidModel(self.diagnostics.problems)
        return plan

    def prepare(self, plan: PipelinePlan) -> PipelinePlan:
        """Do what its steps need, so that the plan that is returned can be queried."""
        if self.provisional.intersection(self.model.uses[plan.name]):
            self.withhold(plan.name)
        with categorised("pipelines", plan.name), masked(bool(plan.sensitive)):
            return run_steps(self, plan)

    def build(self, plan: PipelinePlan) -> PipelinePlan:
        plan = self.prepare(plan)
        with categorised("pipelines", plan.name), masked(bool(plan.sensitive)):
            self.store.create_table(plan.result.table, plan.query())
            enforce(self, plan, [plan.key_guard])
        return plan

    def enforce(self, rules: Iterable[Guard], sensitive: Collection[str] = ()) -> None:
        for guard in rules:
            if not (self.sampled and guard.needs_all_rows):
                lenient = guard if self._is_strict else replace(guard, severity="warning")
                super().enforce([lenient], sensitive)


@contextmanager
def sandbox(model: Model, clock: datetime, is_strict: bool = False) -> Iterator[Sandbox]:
    """Its model has no warehouse."""
    own = replace(model, warehouse=None)
    with closing(MemorySession(model.settings.timezone)) as session:
        yield Sandbox(own, clock, session, is_strict)
