"""Compiles pipelines, each after those that it uses."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlglot import exp

from starloom import names
from starloom.compile import checks
from starloom.compile.binder import Binder
from starloom.compile.ctes import CteChain
from starloom.compile.inputs import steps_of
from starloom.compile.keys import key_guard
from starloom.compile.lineage import lineage_of
from starloom.compile.matching import Match
from starloom.compile.plan import INPUT, WAREHOUSE, PipelinePlan
from starloom.compile.scope import CompileContext, Scope
from starloom.compile.step import StepCompiler
from starloom.compile.unified import unify
from starloom.errors import KeyPath, ModelError, located
from starloom.model import paths
from starloom.model.diagnostics import Diagnostics
from starloom.model.model import Model
from starloom.plugin.durable import StoredTable
from starloom.plugin.relation import Guard, Relation
from starloom.sql import trees

_NO_ROWS = Relation(trees.table(None, "nothing"), ())


class Compiler:
    def __init__(
        self,
        model: Model,
        clock: datetime,
        stored: Mapping[str, StoredTable],
        diagnostics: Diagnostics,
    ) -> None:
        """`stored` has the durable tables that earlier runs have filled."""
        self.model, self.diagnostics, self.binder = model, diagnostics, Binder()
        self.plans: dict[str, PipelinePlan] = {}
        self.results: dict[str, Relation] = {}
        self.context = CompileContext(model, self.binder, self.results, stored, clock, diagnostics)

    def scope(self, pipeline: str) -> Scope:
        return Scope(self.context, pipeline)

    def assume(self, name: str, result: Relation) -> None:
        """Take a pipeline's result as it is stored, in place of compiling it."""
        self.results[name] = self.binder.know(result)

    def compile(self, name: str, staged: Relation | None) -> PipelinePlan | None:
        """Return the pipeline's plan, or None if an error leaves its columns unknown."""
        if all(used in self.results for used in self.model.uses[name]):
            with self.diagnostics.catching("pipelines", name):
                known = len(self.diagnostics.problems)
                self.plans[name] = self._compile(name, staged)
                self.plans[name].has_warnings = len(self.diagnostics.problems) > known
                self.assume(name, self.plans[name].result)
        return self.plans.get(name)

    def final_guards(self, name: str, checked_in_steps: Collection[str]) -> list[Guard]:
        """Return the guards that may read any pipeline, and so must wait until all are built."""
        guards: list[Guard] = []
        pipeline, diagnostics = self.model.pipelines[name], self.diagnostics
        result, scope = self.results[name], self.scope(name)
        for each, relationship in pipeline.relationships.items():
            is_unchecked = (
                relationship.on_unmatched in ("warn", "fail") and each not in checked_in_steps
            )
            with diagnostics.catching():
                hop = paths.hop(self.model, name, each)
                if (relationship.report or is_unchecked) and hop.target in self.results:
                    match = Match(hop, result, "own", self.results[hop.target], "related", scope)
                    rows = trees.select([], result.source("own"))
                    guards += match.guards_against_several(rows) if relationship.report else []
                    guards += match.guards_against_none(rows)
                    with located(*hop.at):
                        scope.require_supported([rows.select(exp.Null()).join(match.join(rows))])
        for position, index in enumerate(pipeline.indexes):
            with diagnostics.catching(*(at := ("pipelines", name, "indexes", position))):
                columns = checks.index_columns(index, result)
                guards += [checks.unique_guard(columns, result, at)] if index.unique else []
        if all(used in self.results for used in self.model.checked_against[name]):
            for title, check in pipeline.checks.items():
                with diagnostics.catching(*(here := ("pipelines", name, "checks", title))):
                    guards.append(checks.check_guard(title, check, result, scope, here))
        return guards

    def _compile(self, name: str, staged: Relation | None) -> PipelinePlan:
        model, scope = self.model, self.scope(name)
        pipeline = model.pipelines[name]
        first = self.results[model.pipeline_name(pipeline.from_)] if pipeline.from_ else staged
        marked = first and self._marked_sensitive(name, scope.binder.know(first))
        chain = scope.chain = CteChain(marked or _NO_ROWS, scope.binder)
        steps, last_guard = self._parts(scope, chain), None
        before_own_steps = sum(at == ("pipelines", name) for _, _, at in steps)
        for number, (compile_part, label, at) in enumerate(steps, 1):
            chain.begin_step(label.partition(":")[0])
            if first and number == 1:
                chain.add_named(INPUT, chain.rows.select(), chain.rows.columns)
            with located(*at):
                compile_part(f"{name} ({label})")
                guards = (guard.query for guard in chain.step.guards)
                scope.require_supported([*chain.step.layers.values(), *guards])
            if not first and number == 1:
                chain.continue_with(self._marked_sensitive(name, chain.rows))
            rows = chain.rows
            if rows.key and not rows.unique and pipeline.unique_key:
                if number < len(steps):
                    chain.step.guards.append(key_guard(rows, (*at, "key"), f" after {label}"))
                else:
                    stored = replace(rows, table=self._table(name))
                    last_guard = key_guard(stored, (*at, "key"), " in the result")
                chain.rows = replace(rows, unique=True)
            chain.step.number, chain.step.rows = max(number - before_own_steps, 0), chain.rows
        result = replace(chain.rows, table=self._table(name))
        result = replace(result, lineage=lineage_of(chain.steps, first, result, scope.binder))
        self._check_result(name, result)
        plan = PipelinePlan(
            name, marked, chain.steps, result, scope.reads, chain.carried, last_guard
        )
        plan.is_table = self._is_table(plan)
        return plan

    def _parts(
        self, scope: Scope, chain: CteChain
    ) -> list[tuple[Callable[[str], None], str, KeyPath]]:
        """Return the pipeline's steps and then its unified layer, each with a label and a place.

        Each is a function that adds its CTEs to the chain, given the name of the last one.
        """
        model, name = self.model, scope.name
        pipeline = model.pipelines[name]
        parts: list[tuple[Callable[[str], None], str, KeyPath]] = [
            (StepCompiler(step, chain, at, scope).compile, label, at)
            for step, label, at in steps_of(name, pipeline)
        ]
        if pipeline.unified_layer:
            at = ("pipelines", name, "unified_layer")
            contract = model.settings.unified_layers[model.reported_name(name)]
            convert = partial(unify, pipeline.unified_layer, contract, chain, at=at)
            parts.append((convert, "unified layer", at))
        return parts

    def _table(self, name: str) -> exp.Table:
        return trees.table(WAREHOUSE, self.model.physical_name(name))

    def _marked_sensitive(self, name: str, rows: Relation) -> Relation:
        pipeline, diagnostics, marked = self.model.pipelines[name], self.diagnostics, set()
        may_be_unloaded = pipeline.columns is not None or pipeline.on_schema_change == "ignore"
        for position, column in enumerate(pipeline.sensitive):
            with diagnostics.catching("pipelines", name, "sensitive", position):
                if rows.find(column) or not (pipeline.source and may_be_unloaded):
                    marked.add(rows.column(column).name)
                elif not names.find(column, rows.left_out or ()):
                    self._refuse_misspelt(name, column, rows)
        return replace(
            rows, columns=tuple(replace(c, sensitive=c.name in marked) for c in rows.columns)
        )

    def _refuse_misspelt(self, name: str, column: str, rows: Relation) -> None:
        """If the source's columns are not all known, only a similar name reveals the mistake."""
        source, marked = self.model.source_of(name), self.model.pipelines[name].sensitive
        others = [each for each in rows.names if not names.find(each, marked)]
        if rows.left_out is not None and source and not source.sparse:
            hint = names.suggest(column, [*others, *rows.left_out])
            raise ModelError(f"The source has no column '{column}', so it hides nothing. {hint}")
        if meant := names.nearest(column, others):
            raise ModelError(
                f"'{column}' is not loaded, so it hides nothing. Did you mean '{meant}'? If it is "
                "another column, `run --full` looks for it in the source."
            )

    def _check_result(self, name: str, result: Relation) -> None:
        diagnostics, here = self.diagnostics, ("pipelines", name)
        if exposed := [column.name for column in result.columns if column.sensitive]:
            message = f"The sensitive column {names.listed(exposed)} reaches the result."
            cure = "Add it to a step's `drop`. Only a hash, a band or a short part of one may stay."
            diagnostics.error(f"{message} {cure}", (*here, "sensitive"))
        for column, value in (self.model.pipelines[name].unknown_member or {}).items():
            with diagnostics.catching(*here, "unknown_member", column):
                type_ = result.column(column).type
                try:
                    _ = value and type_.value(value.text)
                except ValueError as error:
                    raise ModelError(str(error)) from None

    def _is_table(self, plan: PipelinePlan) -> bool:
        pipeline, at = self.model.pipelines[plan.name], ("pipelines", plan.name, "materialize")
        if pipeline.materialize == "view" and plan.preparations:
            activity = (plan.durable or plan.preparations[0]).activity
            self.diagnostics.error(f"A pipeline that {activity} must be a table.", at)
        if pipeline.materialize == "table" or (pipeline.materialize is None and pipeline.steps):
            return True
        if plan.steps and (plan.reads.clock or holds_secret(self.model, plan.query())):
            if pipeline.materialize == "view":
                message = (
                    "It is stored as a table, since its SQL holds the run's clock or a ${...} "
                    "value."
                )
                self.diagnostics.warn(message, at)
            return True
        return False


def holds_secret(model: Model, query: exp.Query) -> bool:
    """Such a query may be run, but not stored as a view."""
    return any(model.secrets.appear_in(literal.name) for literal in query.find_all(exp.Literal))
