"""Builds pipelines in memory, with the executor and the tasks of a first run."""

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
from starloom.run.transform.workspace import Narrowing
from starloom.sql import trees
from starloom.sql.trees import Node


@dataclass(frozen=True, kw_only=True)
class Insert(Task):
    """Makes a table from given rows, in place of a source's table or a pipeline's result."""

    place: Relation
    rows: Sequence[pa.Array]
    guards: Sequence[Guard] = ()

    def run(self, ctx: RunContext) -> Outcome:
        batch = pa.record_batch(self.rows, self.place.names)
        ctx.store.ingest(self.place.table, self.place.columns, iter([batch]))
        ctx.enforce(self.guards)
        return Outcome()


@dataclass(frozen=True, kw_only=True)
class Filter(Task):
    """Keeps only those of a table's rows that meet a condition."""

    place: Relation
    condition: Node

    def run(self, ctx: RunContext) -> Outcome:
        fails = trees.template("NOT coalesce(:condition, FALSE)", condition=self.condition)
        ctx.store.delete(self.place.table, fails)
        return Outcome()


@dataclass(frozen=True, kw_only=True)
class PrepareSteps(PipelineTask):
    """Runs the steps' preparations, but stores no result. Its value is the plan to query."""

    compiled: PipelinePlan
    only: Node | None = None

    def run(self, ctx: RunContext) -> Outcome:
        if Status.INCOMPLETE in ctx.status:
            ctx.mark_incomplete()
        with masked(bool(self.compiled.sensitive)):
            narrowing = Narrowing(self.only, self.compiled) if self.only else None
            return Outcome(value=run_steps(ctx, self.compiled, narrowing))


class Sandbox:
    """Has the executor run tasks in memory, and raises the error of a task that fails.

    Each plan has one task, because a pipeline can be compiled only once its input is loaded.
    """

    def __init__(
        self, model: Model, clock: datetime, session: MemorySession, options: TaskOptions
    ) -> None:
        self.model, self.clock, self.session = model, clock, session
        self.diagnostics = model.new_diagnostics()
        self.compiler = Compiler(model, clock, {})
        self.sampled: dict[str, int] = {}
        """The number of rows that were read for each pipeline whose source has more."""
        self._options = options
        self._built: set[str] = set()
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
        """Load the first rows of a pipeline's source. The default number is `profile_rows`."""
        pipeline, source = self.model.pipelines[name], self.model.source_of(name)
        assert source
        dates = None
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

    def filter(self, place: Relation, condition: Node) -> None:
        self._run(Filter(place=place, condition=condition))

    def compile(self, name: str, staged: Relation | None) -> PipelinePlan:
        with categorised("pipelines", name):
            compilation = self.compiler.compile(name, staged)
        self.diagnostics.extend(compilation.problems)
        plan = compilation.plan
        if plan is None or self.diagnostics.errors:
            raise InvalidModel(self.diagnostics.problems)
        return plan

    def prepare(self, plan: PipelinePlan, only: Node | None = None) -> PipelinePlan:
        """Run the steps' preparations, and return a plan that can be queried."""
        task = PrepareSteps(pipeline=plan.name, compiled=plan, only=only, after=self._inputs(plan))
        return cast(PipelinePlan, self._run(task))

    def build(self, plan: PipelinePlan) -> PipelinePlan:
        as_table = replace(plan, is_table=True)
        task = Transform(pipeline=plan.name, compiled=as_table, after=self._inputs(plan))
        self._built.add(plan.name)
        return cast(PipelinePlan, self._run(task))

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
    """Open a sandbox. A failed assertion is an error if `is_strict`, and else a warning."""
    options = TaskOptions(
        is_discarded=not calls_services,
        calls_services=calls_services,
        enforces_guards=is_strict,
        shows_steps=False,
    )
    with closing(MemorySession(model.settings.timezone)) as session:
        yield Sandbox(replace(model, warehouse=None), clock, session, options)
