"""Builds pipelines in memory, with the tasks of a first run. Nothing is kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

import pyarrow as pa

from starloom.compile.compiler import Compiler
from starloom.compile.inputs import visible_part
from starloom.compile.plan import PipelinePlan
from starloom.inspection.memory_session import MemorySession
from starloom.model.diagnostics import InvalidModel
from starloom.model.model import Model
from starloom.plugin.relation import Guard, Relation
from starloom.run.context import RunContext, Status, TaskOptions
from starloom.run.executor import Executor, Stopped
from starloom.run.failures import categorised, masked
from starloom.run.load.extract import ExtractResult
from starloom.run.plan import PipelineTask, Plan, Task
from starloom.run.report import Outcome, Reporter
from starloom.run.state import State
from starloom.run.tasks.load import DateRange, Load, ReadDateRange
from starloom.run.tasks.transform import Transform
from starloom.run.transform.steps import run_steps
from starloom.sql.trees import Node


@dataclass(frozen=True, kw_only=True)
class Insert(Task):
    """Makes a table of rows that are given, in place of a source's or a pipeline's."""

    place: Relation
    rows: Sequence[pa.Array]
    guards: Sequence[Guard] = ()

    def run(self, ctx: RunContext) -> Outcome:
        batch = pa.record_batch(self.rows, self.place.names)
        ctx.store.ingest(self.place.table, self.place.columns, iter([batch]))
        ctx.enforce(self.guards)
        return Outcome()


@dataclass(frozen=True, kw_only=True)
class PrepareSteps(PipelineTask):
    """Does what the steps need, and stores no result. Its value is the plan to query."""

    compiled: PipelinePlan
    only: Node | None = None

    def run(self, ctx: RunContext) -> Outcome:
        if Status.INCOMPLETE in ctx.status:
            ctx.mark_incomplete(self.pipeline)
        with masked(bool(self.compiled.sensitive)):
            return Outcome(value=run_steps(ctx, self.compiled, self.only))


class Sandbox:
    """Each method plans one task, has the executor run it, and raises its error."""

    def __init__(
        self, model: Model, clock: datetime, session: MemorySession, options: TaskOptions
    ) -> None:
        self.model, self.clock, self.session = model, clock, session
        self.diagnostics = model.new_diagnostics()
        self.compiler = Compiler(model, clock, {})
        self.sampled: dict[str, int] = {}
        """Pipeline → how many rows were read, for those whose source has more."""
        self._options, self._built = options, set[str]()
        reporter = Reporter(self.diagnostics, [])
        reporter.expect(model, model.uses)
        self._executor = Executor(model, clock, State(), session, reporter)

    @property
    def state(self) -> State:
        return self._executor.progress.state

    @property
    def incomplete(self) -> list[str]:
        return self._executor.progress.having(Status.INCOMPLETE)

    def load(self, name: str, rows: int | None = None) -> Relation:
        """The first rows of its source; by default as many as its `profile_rows`."""
        pipeline, source, dates = self.model.pipelines[name], self.model.source_of(name), None
        assert source
        if pipeline.date_filter:
            dates = cast(DateRange, self._run(ReadDateRange(needed_by=name)))
        load = Load(pipeline=name, date_range=dates, limit=rows or source.profile_rows)
        extract = cast(ExtractResult | None, self._run(load))
        if extract and extract.scan and extract.scan.is_limited:
            self.sampled[name] = extract.scan.rows.total()
            self._options = replace(self._options, is_sample=True)
        return visible_part(self.state.loaded[name].relation(name), pipeline)

    def put(self, place: Relation, rows: Sequence[pa.Array], guards: Sequence[Guard] = ()) -> None:
        self._run(Insert(place=place, rows=rows, guards=guards))

    def compile(self, name: str, staged: Relation | None) -> PipelinePlan:
        with categorised("pipelines", name):
            compilation = self.compiler.compile(name, staged)
        self.diagnostics.extend(compilation.problems)
        plan = compilation.plan
        if plan is None or self.diagnostics.errors:
            raise InvalidModel(self.diagnostics.problems)
        return plan

    def prepare(self, plan: PipelinePlan, only: Node | None = None) -> PipelinePlan:
        """Do what its steps need, so that the plan that is returned can be queried."""
        task = PrepareSteps(pipeline=plan.name, compiled=plan, only=only, after=self._inputs(plan))
        return cast(PipelinePlan, self._run(task))

    def build(self, plan: PipelinePlan) -> PipelinePlan:
        table, after = replace(plan, is_table=True), self._inputs(plan)
        self._built.add(plan.name)
        return cast(
            PipelinePlan, self._run(Transform(pipeline=plan.name, compiled=table, after=after))
        )

    def _inputs(self, plan: PipelinePlan) -> tuple[str, ...]:
        return tuple(Transform.id_of(n) for n in self.model.uses[plan.name] if n in self._built)

    def _run(self, task: Task) -> object:
        task = replace(task, options=self._options)
        try:
            self._executor.execute([lambda progress: Plan([task])])
        except Stopped as stop:
            raise stop.error or InvalidModel(self.diagnostics.problems) from None
        return self._executor.outcome(task).value


@contextmanager
def sandbox(
    model: Model, clock: datetime, is_strict: bool = False, calls_services: bool = False
) -> Iterator[Sandbox]:
    """Unless it `is_strict`, a broken rule is only a warning."""
    options = TaskOptions(
        is_discarded=not calls_services,
        calls_services=calls_services,
        enforces_guards=is_strict,
        shows_steps=False,
    )
    with closing(MemorySession(model.settings.timezone)) as session:
        yield Sandbox(replace(model, warehouse=None), clock, session, options)
