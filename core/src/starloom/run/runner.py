"""One run: check the model, load, compile, transform, check the data, publish."""

from __future__ import annotations

from dataclasses import replace
from datetime import date, datetime

from starloom import names
from starloom.compile.compiler import Compiler
from starloom.compile.plan import STAGING, STATE, PipelinePlan
from starloom.errors import DataError, ModelError, StarloomError
from starloom.model.model import Model
from starloom.plugin.events import Event
from starloom.plugin.relation import Guard
from starloom.plugin.warehouse import Session
from starloom.run import guards
from starloom.run.failures import categorised, masked
from starloom.run.load.job import Job
from starloom.run.load.loader import load
from starloom.run.report import Listener, Reporter, RunResult
from starloom.run.state import State
from starloom.run.store import Store
from starloom.sql import trees
from starloom.sql.trees import template


def run(model: Model, clock: datetime, listeners: list[tuple[str, Listener]]) -> RunResult:
    reporter = Reporter(model.findings, listeners)
    reporter.start(model.name, list(model.uses))
    published = False
    if model.warehouse and not model.findings.errors:
        reporter.result.warehouse = model.secrets.hide(model.warehouse.location)
        try:
            with categorised(), model.warehouse.begin(model.settings.timezone) as session:
                published = _Run(model, clock, session, reporter).carry_out()
        except StarloomError as error:
            model.findings.add(error)
    return reporter.finish(published)


class _Run:
    def __init__(self, model: Model, clock: datetime, session: Session, reporter: Reporter) -> None:
        self._model, self._clock, self._reporter = model, clock, reporter
        self._state = State.read(session)
        self._store = Store(session, self._state.objects)
        self._compiler = Compiler(model, clock)
        self._made: set[tuple[str, str]] = set()

    def carry_out(self) -> bool:
        model = self._model
        for wave in self._waves():
            for name in wave:
                if name in model.origins:
                    self._load(name)
            for name in wave:
                loaded = self._state.loaded.get(name) if name in model.origins else None
                with categorised("pipelines", name):
                    self._compiler.compile(
                        name, loaded.relation(self._job(name).staging) if loaded else None
                    )
            if model.findings.errors:
                return False
            for name in wave:
                self._transform(self._compiler.plans[name])
        final = {name: self._compiler.final_guards(name) for name in model.uses}
        if model.findings.errors:
            return False
        for name, rules in final.items():
            for guard in rules:
                with model.findings.catching("pipelines", name):
                    self._enforce(guard, self._compiler.plans[name])
        if model.findings.errors:
            return False
        self._tidy()
        self._store.session.publish()
        return True

    def _waves(self) -> list[list[str]]:
        """The date pipeline is built before a load that keeps within its range."""
        model = self._model
        if not (
            model.settings.dates and any(each.date_filter for each in model.pipelines.values())
        ):
            return [list(model.uses)]
        first = model.with_upstream([model.pipeline_name(model.settings.dates)])
        return [first, [name for name in model.uses if name not in first]]

    def _job(self, name: str) -> Job:
        return Job(self._model, name, self._clock)

    def _date_range(self) -> tuple[date, date]:
        dates = self._compiler.plans[
            self._model.pipeline_name(self._model.settings.dates or "")
        ].result
        days = [c for c in map(dates.column, dates.key) if c.type.is_moment]
        if len(days) != 1:
            raise ModelError(
                "`date_filter` needs a date pipeline whose key is a date.", at=("date_filter",)
            )
        bounds = [
            template(f"CAST({end}(:day) AS DATE)", day=days[0].ref()) for end in ("min", "max")
        ]
        first, last = self._store.session.rows(dates.select(bounds))[0]
        if first is None:
            raise DataError(
                "The date pipeline has no rows, so `date_filter` would let none through."
            )
        return first, last

    def _load(self, name: str) -> None:
        job, result = self._job(name), self._reporter.result.pipelines[name]

        def progress(rows: int) -> None:
            self._reporter.emit(Event("progress", name, "load", rows))

        with categorised(*job.at), self._reporter.phase(name, "load") as tell:
            if job.pipeline.date_filter:
                job.date_range = self._date_range()
            outcome = load(job, self._state.loaded.get(name), self._store, self._compiler, progress)
            self._state.loaded[name] = outcome.loaded
            self._made.add((STAGING, job.staging.name))
            result.rows_read, result.rows_rejected = outcome.read, outcome.rejected
            tell(outcome.read, outcome.detail)

    def _transform(self, plan: PipelinePlan) -> None:
        store, table, result = (
            self._store,
            plan.result.table,
            self._reporter.result.pipelines[plan.name],
        )
        with (
            categorised("pipelines", plan.name),
            self._reporter.phase(plan.name, "transform") as tell,
        ):
            for step in plan.steps:
                for guard in step.guards:
                    self._enforce(replace(guard, query=plan.complete(guard.query)), plan)
            with masked(bool(plan.sensitive)):
                if plan.is_table:
                    result.rows_written = store.create_table(table, plan.query())
                else:
                    store.create_view(table, plan.query())
                    result.rows_written = store.count(table)
            for guard in plan.guards:
                self._enforce(guard, plan)
            self._made.add((table.db, table.name))
            for name, query in plan.views().items():
                if self._compiler.holds_secret(query):
                    break
                store.create_view(trees.table(STAGING, name), query)
                self._made.add((STAGING, name))
            result.status, result.detail = "ok", "built" if plan.is_table else "view"
            tell(result.rows_written, result.detail)

    def _enforce(self, guard: Guard, plan: PipelinePlan) -> None:
        with masked(bool(plan.sensitive)):
            guards.enforce(guard, self._store, self._model.findings, plan.sensitive)

    def _tidy(self) -> None:
        made = {(schema, names.fold(name)) for schema, name in self._made}
        for schema, name in self._store.owned:
            if schema != STATE and (schema, names.fold(name)) not in made:
                self._store.drop(trees.table(schema, name))
        self._state.loaded = {
            n: each for n, each in self._state.loaded.items() if n in self._model.origins
        }
        self._state.objects = self._store.owned
        self._state.write(self._store)
