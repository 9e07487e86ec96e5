"""Compiles pipelines, each after those that it uses."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from sqlglot import exp

from starloom import names
from starloom.compile.binder import Binder
from starloom.compile.inputs import Selection, WarehouseSql, visible_part
from starloom.compile.keys import key_guard
from starloom.compile.matching import Match
from starloom.compile.plan import WAREHOUSE, PipelinePlan, StepPlan
from starloom.compile.scope import Scope
from starloom.compile.step import StepCompiler
from starloom.errors import KeyPath, ModelError
from starloom.model import paths
from starloom.model.model import Model
from starloom.plugin.relation import Guard, Relation
from starloom.plugin.step import Step
from starloom.sql import trees

_NO_ROWS = Relation(trees.table(None, "nothing"), ())


class Compiler:
    def __init__(self, model: Model, clock: datetime) -> None:
        self.model, self.clock = model, clock
        self.plans: dict[str, PipelinePlan] = {}
        self._results: dict[str, Relation] = {}
        self._binder = Binder()
        self._checked_by_lookups: set[tuple[str, str]] = set()

    def scope(self, pipeline: str) -> Scope:
        return Scope(self.model, pipeline, self._binder, self._results, self.clock)

    def know(self, rows: Relation) -> None:
        """Make a table that is no pipeline's available to expressions."""
        self._binder.know(rows)

    def compile(self, name: str, staged: Relation | None) -> PipelinePlan | None:
        """None if an error, which the model's findings then have, leaves its columns unknown."""
        if all(used in self.plans for used in self.model.uses[name]):
            with self.model.findings.catching("pipelines", name):
                if plan := self._compile(name, staged):
                    self.plans[name] = plan
                    self._results[name] = self._binder.know(plan.result)
        return self.plans.get(name)

    def final_guards(self, name: str) -> list[Guard]:
        """The rules about a result that may read any pipeline, and so come when all are built."""
        guards: list[Guard] = []
        result, scope = self._results[name], self.scope(name)
        for relationship_name, relationship in self.model.pipelines[name].relationships.items():
            is_checked = (
                relationship.on_unmatched != "keep"
                and (name, relationship_name) not in self._checked_by_lookups
            )
            with self.model.findings.catching():
                hop = paths.hop(self.model, name, relationship_name)
                if (relationship.report or is_checked) and hop.target in self._results:
                    match = Match.bind(
                        hop, result, "own", self._results[hop.target], "related", scope
                    )
                    rows = trees.select([], result.source("own"))
                    guards += match.guards_against_several(rows) if relationship.report else []
                    guards += match.guards_against_none(rows)
        return guards

    def _compile(self, name: str, staged: Relation | None) -> PipelinePlan | None:
        pipeline, scope, here = self.model.pipelines[name], self.scope(name), ("pipelines", name)
        steps: list[tuple[Step, str, KeyPath]] = []
        if staged:
            first = visible_part(staged, pipeline)
        elif pipeline.from_:
            first = self._results[self.model.pipeline_name(pipeline.from_)]
        else:
            first = _NO_ROWS
            steps.append(
                (WarehouseSql.model_construct(sql=pipeline.sql or ""), "sql", (*here, "sql"))
            )
        if not staged and (selection := Selection.of(pipeline)):
            steps.append((selection, "input", here))
        for index, step in enumerate(pipeline.steps):
            label = f"step {index + 1}" + (f": {step.name}" if step.name else "")
            steps.append((step, label, (*here, "steps", index)))

        rows = self._binder.know(self._marked_sensitive(name, first))
        plans: list[StepPlan] = []
        unmatched: list[tuple[StepPlan, Match, list[Guard]]] = []
        for step, label, at in steps:
            compiler = StepCompiler(step, rows, label.partition(":")[0], at, scope, self.scope)
            with self.model.findings.catching(*at):
                plans.append(compiler.compile(f"{name} ({label})"))
                plan, rows = plans[-1], plans[-1].output
                unmatched += [(plan, *each) for each in compiler.unmatched]
                if len(plans) < len(steps) and self._must_check_key(name, rows):
                    plan.guards.append(key_guard(rows, (*at, "key"), f" after {label}"))
                    rows = replace(rows, unique=True)
                continue
            return None

        result = replace(
            rows, table=trees.table(WAREHOUSE, self.model.physical_name(name)), partial=False
        )
        guards = []
        if self._must_check_key(name, result):
            guards.append(
                key_guard(result, (*steps[-1][2], "key") if steps else here, " in the result")
            )
            result = replace(result, unique=True)
        self._check_unmatched_in_steps(name, unmatched)
        with self.model.findings.catching(*here, "sensitive"):
            if exposed := [column.name for column in result.columns if column.sensitive]:
                raise ModelError(
                    f"The sensitive column {names.listed(exposed)} reaches the result. Add it to "
                    "a step's `drop`."
                )
        compiled = PipelinePlan(
            name, None if first is _NO_ROWS else first, plans, result, False, guards
        )
        compiled.is_table = self._is_table(compiled, scope)
        return compiled

    def _marked_sensitive(self, name: str, rows: Relation) -> Relation:
        marked = set()
        for position, column in enumerate(self.model.pipelines[name].sensitive):
            with self.model.findings.catching("pipelines", name, "sensitive", position):
                marked.add(rows.column(column).name)
        columns = tuple(replace(column, sensitive=column.name in marked) for column in rows.columns)
        return replace(rows, columns=columns) if marked else rows

    def _must_check_key(self, name: str, rows: Relation) -> bool:
        return bool(rows.key) and not rows.unique and self.model.pipelines[name].unique_key

    def _check_unmatched_in_steps(
        self, name: str, unmatched: list[tuple[StepPlan, Match, list[Guard]]]
    ) -> None:
        """A relationship is checked where its lookups use it, unless reports follow it."""
        for step, match, guards in unmatched:
            if not match.hop.relationship.report:
                step.guards += guards
                self._checked_by_lookups.add((name, match.hop.name))

    def _is_table(self, plan: PipelinePlan, scope: Scope) -> bool:
        pipeline = self.model.pipelines[plan.name]
        if pipeline.materialize == "table" or (pipeline.materialize is None and pipeline.steps):
            return True
        if scope.reads_clock or self.holds_secret(plan.query()):
            if pipeline.materialize == "view":
                self.model.findings.warn(
                    "It is stored as a table, since its SQL holds the run's clock or a ${...} "
                    "value.",
                    ("pipelines", plan.name, "materialize"),
                )
            return True
        return False

    def holds_secret(self, query: exp.Query) -> bool:
        """Such a query may be run, but not stored as a view."""
        return any(
            self.model.secrets.appear_in(literal.name) for literal in query.find_all(exp.Literal)
        )
