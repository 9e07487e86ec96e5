"""Checks a model against its columns without writing anything."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from sqlglot import exp

from starloom.compile.compiler import Compiler
from starloom.compile.plan import PipelinePlan
from starloom.compile.scripts import check_scripts
from starloom.errors import Problem, StarloomError
from starloom.model.diagnostics import Diagnostics
from starloom.model.model import Model
from starloom.plugin.relation import Guard, Relation
from starloom.plugin.stage import Stage
from starloom.run import guards
from starloom.run.durables import refuse_restarts, warn_of_orphans
from starloom.run.executor import Executor, Stopped
from starloom.run.failures import categorised
from starloom.run.planner.validate import samples
from starloom.run.renames import rename_in, renames
from starloom.run.report import Reporter
from starloom.run.stages import start_stages
from starloom.run.state import State
from starloom.run.table_names import with_table_names
from starloom.run.transform.fingerprints import input_fingerprint


@dataclass
class Analysis:
    """What can be known of a model's columns without a run."""

    compiler: Compiler
    state: State
    diagnostics: Diagnostics
    """All that is wrong with the model, including what was found when it was read."""
    staged: dict[str, Relation] = field(default_factory=dict)
    stages: list[Stage] = field(default_factory=list)
    """They are started once all pipelines are compiled."""

    @property
    def results(self) -> dict[str, Relation]:
        return self.compiler.results

    def plan(self, name: str) -> PipelinePlan | None:
        """Return a pipeline's plan, and compile it if that has not been done yet."""
        if name not in self.compiler.plans:
            self.diagnostics.extend(self.compiler.compile(name, self.staged.get(name)).problems)
        return self.compiler.plans.get(name)


def validate(model: Model, clock: datetime) -> list[Problem]:
    analysis = examine(model, clock)
    diagnostics = analysis.diagnostics
    diagnostics.extend(check_scripts(model))
    rules: list[Guard] = []
    for stage in analysis.stages:
        with diagnostics.catching(), categorised():
            diagnostics.extend(stage.validate())
            rules += stage.guards()
    stored = {
        r.table.name for name, r in analysis.results.items() if name not in analysis.compiler.plans
    }
    _check_stored_rows(model, rules, stored, diagnostics)
    return _sorted(diagnostics.problems)


def examine(model: Model, clock: datetime, pipelines: list[str] | None = None) -> Analysis:
    diagnostics = model.new_diagnostics()
    state, pipelines = stored_state(model, diagnostics), pipelines or list(model.uses)
    for former, name in renames(model, state, diagnostics).items():
        rename_in(state, former, name)
    analysis = _checked(compile_all(model, clock, state, pipelines, prefer_stored=True))
    # Stored columns are quick to get, but the source may have gained the one that is missing.
    if state.loaded and analysis.diagnostics.errors != model.errors:
        analysis = _checked(compile_all(model, clock, state, pipelines, prefer_stored=False))
    analysis.diagnostics.extend(diagnostics.problems)
    return analysis


def stored_state(model: Model, diagnostics: Diagnostics) -> State:
    try:
        if model.warehouse and not model.has_error_in("warehouse"):
            with model.warehouse.connect(model.settings.timezone) as connection:
                return with_table_names(State.read(connection), model)
    except StarloomError as error:
        message = f"The warehouse went unchecked: {error.message}"
        diagnostics.warn(message, ("warehouse",), error.category)
    return State()


def compile_all(
    model: Model, clock: datetime, state: State, pipelines: list[str], prefer_stored: bool
) -> Analysis:
    diagnostics = model.new_diagnostics()
    diagnostics.extend(model.problems)
    compiler = Compiler(model, clock, state.stored_tables())
    analysis = Analysis(compiler, state, diagnostics)
    sampled = _sampled(analysis, pipelines, prefer_stored)
    for name in pipelines:
        with diagnostics.catching(), categorised("pipelines", name):
            if staged := sampled.staged(model, name):
                analysis.staged[name] = staged
            elif name in model.origins:
                continue
            built, design = state.built.get(name), input_fingerprint(compiler, name, staged)
            if built and built.has(design):
                compiler.assume(name, built.relation())
            else:
                diagnostics.extend(compiler.compile(name, staged).problems)
    return analysis


def _sampled(analysis: Analysis, pipelines: list[str], prefer_stored: bool) -> State:
    """The state with the columns that a run would give staging."""
    model = analysis.compiler.model
    reporter = Reporter(model.new_diagnostics(), [])
    executor = Executor(
        model, analysis.compiler.context.clock, analysis.state.copy(), None, reporter
    )
    with suppress(Stopped):
        executor.execute([partial(samples, model, pipelines, prefer_stored)])
    analysis.diagnostics.extend(reporter.diagnostics.problems)
    return executor.progress.state


def _checked(analysis: Analysis) -> Analysis:
    compiler = analysis.compiler
    for name in compiler.results:
        made = compiler.plans.get(name) or analysis.state.built[name]
        analysis.diagnostics.extend(compiler.final_guards(name, made.checked_in_steps).problems)
    analysis.diagnostics.extend(refuse_restarts(compiler.model, analysis.state, compiler.plans))
    analysis.diagnostics.extend(warn_of_orphans(compiler.model, analysis.state, compiler.plans))
    analysis.stages = start_stages(compiler, analysis.state, analysis.diagnostics)
    return analysis


def _check_stored_rows(
    model: Model, rules: list[Guard], stored: set[str], diagnostics: Diagnostics
) -> None:
    """Run the guards that only warn, where all that they read is stored as the model says."""
    rules = [
        each
        for each in rules
        if each.severity == "warning"
        and all(t.name in stored for t in each.query.find_all(exp.Table))
    ]
    if rules and model.warehouse:
        with (
            diagnostics.catching(),
            model.warehouse.connect(model.settings.timezone) as connection,
        ):
            if connection:
                for guard in rules:
                    guards.enforce(guard, connection, diagnostics)


def _sorted(problems: list[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda each: (each.file or "", each.line or 0))
