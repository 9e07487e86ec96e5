"""One run, from its record to its exports."""

from __future__ import annotations

from contextlib import AbstractContextManager
from datetime import datetime
from functools import partial

from starloom import names
from starloom.compile.scripts import check_scripts
from starloom.errors import EnvironmentFailure, ModelError, StarloomError
from starloom.model.model import Model
from starloom.plugin.results import RunResult
from starloom.plugin.statements import hearing_sql
from starloom.plugin.warehouse import Session, Warehouse
from starloom.run.context import RunContext, RunOptions
from starloom.run.course import Course, Stopped
from starloom.run.edition import note_where
from starloom.run.exports import Exporter
from starloom.run.failures import categorised
from starloom.run.purging import purge
from starloom.run.report import Listener, Reporter
from starloom.run.state import State
from starloom.run.unload.discretion import DiscreetRecorder
from starloom.runlog.cancelling import Watch
from starloom.runlog.log import Status
from starloom.runlog.recorder import Recorder


def run(
    model: Model, clock: datetime, options: RunOptions, listeners: list[tuple[str, Listener]]
) -> RunResult:
    """Ctrl-C is recorded, and then raised again."""
    kind = DiscreetRecorder if options.unload else Recorder
    diagnostics = model.new_diagnostics()
    diagnostics.extend(model.problems)
    recorder = kind(model, options.trigger, options.as_written(model), diagnostics)
    if not options.dry_run:
        recorder.begin()
    reporter = Reporter(diagnostics, [("the run log", recorder.hear), *listeners])
    reporter.result.id, reporter.result.dry_run = recorder.id, options.dry_run
    interruption, watch = None, Watch(lambda: recorder.is_cancelled)
    run = _Run(model, clock, options, reporter, watch)

    def note_sql(sql: str) -> None:
        recorder.note_sql(sql)
        watch.check()

    reporter.between_events = watch.check
    try:
        with watch, hearing_sql(note_sql):
            run.carry_out()
    except KeyboardInterrupt as error:
        interruption = error
        what = (
            "was cancelled"
            if not run.has_published
            else "published, but its exports were cancelled"
        )
        diagnostics.add(EnvironmentFailure(f"The run {what}."))
    is_cancelled = bool(interruption) and not run.has_published
    result = reporter.finish(run.has_published, is_cancelled)
    status: Status = "cancelled" if is_cancelled else result.status
    recorder.end(status, result.to_dict(), run.has_published or options.offline)
    if interruption and not watch.has_fired:
        raise interruption
    return result


class _Run:
    def __init__(
        self, model: Model, clock: datetime, options: RunOptions, reporter: Reporter, watch: Watch
    ) -> None:
        self.has_published = self._must_purge = False
        self._model, self._clock, self._options = model, clock, options
        self._reporter, self._watch, self._diagnostics = reporter, watch, reporter.diagnostics
        self._failed: set[str] = set()
        """The pipelines with `on_error: continue` that the run goes on without."""

    def carry_out(self) -> None:
        model, result = self._model, self._reporter.result
        chosen = self._chosen()
        self._diagnostics.extend(check_scripts(model))
        for error in model.lacking_for(chosen):
            self._diagnostics.add(error)
        if model.warehouse:
            result.warehouse = model.secrets.hide_in_harmless(model.warehouse.location)
            result.schema = model.warehouse.results_schema
        self._reporter.start(model, chosen, self._options.trigger)
        if not model.warehouse or self._diagnostics.errors:
            return
        while not (course := self._attempt(model.warehouse, chosen)):
            if not self._goes_on():
                return
        if not self._options.dry_run:
            note_where(model)
            model.secrets.fingerprints.keep()
            if self._must_purge:
                purge(model, model.warehouse, self._diagnostics)
            with self._diagnostics.catching():
                self._export(model.warehouse, course.exporters)

    def _attempt(self, warehouse: Warehouse, chosen: list[str]) -> Course | None:
        model, options = self._model, self._options
        try:
            with categorised(), self._begin(warehouse) as session:
                self._prepare(session)
                ctx = RunContext(model, self._clock, options, session, self._reporter, self._failed)
                course = _course_for(options)(ctx, chosen)
                try:
                    course.carry_out(self._watch.disarm)
                except Stopped:
                    return None
                self.has_published = True
                self._must_purge = ctx.state.must_purge and not options.dry_run
                self._reporter.note_results(ctx.compiler.results)
                course.after_publishing()
        except StarloomError as error:
            self._diagnostics.add(error)
        return course if self.has_published else None

    def _begin(self, warehouse: Warehouse) -> AbstractContextManager[Session]:
        begin = warehouse.begin_in_place if self._options.offline else warehouse.begin
        return begin(self._model.settings.timezone)

    def _prepare(self, session: Session) -> None:
        """An `unload` is never postponed, since it has more to erase once it has published."""
        warn = partial(self._diagnostics.warn, category="environment")
        if not self._options.dry_run and session.prepare_to_publish(warn, not self._options.unload):
            self._reporter.result.published_kept_work = True

    def _goes_on(self) -> bool:
        """No warehouse can take back part of a run, so it starts again without what failed."""
        model, errors = self._model, self._diagnostics.errors
        failed = {each.pipeline or "" for each in errors}
        if self._options.unload:
            return False
        if failed & self._failed or not all(model.goes_on_after(each) for each in errors):
            return False
        self._failed |= failed
        self._reporter.set_aside(model)
        return True

    def _export(self, warehouse: Warehouse, exporters: dict[int, Exporter]) -> None:
        if not exporters:
            return
        diagnostics = self._diagnostics
        with warehouse.connect(self._model.settings.timezone) as connection:
            assert connection
            state = State.read(connection)
            for position, exporter in exporters.items():
                with diagnostics.catching(), categorised("semantic", position):
                    self._reporter.result.exports.append(
                        result := exporter.write(connection, state)
                    )
                    if self._must_purge or (self._options.unload and self._options.unload.history):
                        exporter.forget_earlier_rows()
                    for warning in result.warnings if result.written else ():
                        diagnostics.warn(warning, ("semantic", position))

    def _chosen(self) -> list[str]:
        model, options, named = self._model, self._options, list[str]()
        if options.unload:
            with self._diagnostics.catching():
                options.unload.check()
            return []
        for name in options.pipelines:
            with self._diagnostics.catching():
                named.append(model.pipeline_name(name))
        for module in options.modules:
            with self._diagnostics.catching():
                named += _in_module(model, module)
        if not (options.load or options.transform):
            self._diagnostics.error("With --no-load and --no-transform there is nothing to do.")
        if options.full and options.quick:
            self._diagnostics.error("A run is either --full or --quick.")
        if options.drop_missing and not (options.full and options.load):
            self._diagnostics.error(
                "--drop-missing needs --full, which reads all that a source has."
            )
        if options.offline and options.dry_run:
            self._diagnostics.error("A run is either --offline or --dry-run.")
        if not (options.pipelines or options.modules):
            return list(model.uses)
        return (
            model.with_upstream(named)
            if options.dependencies
            else [n for n in model.uses if n in named]
        )


def _course_for(options: RunOptions) -> type[Course]:
    if options.unload:
        from starloom.run.unload.course import Unloading

        return Unloading
    if options.structure_only:
        from starloom.run.structure import Restructuring

        return Restructuring
    return Course


def _in_module(model: Model, module: str) -> list[str]:
    """With all that they report under, as in a perspective."""
    found = [name for name, each in model.pipelines.items() if names.find(module, each.modules)]
    if not found:
        known = dict.fromkeys(name for each in model.pipelines.values() for name in each.modules)
        raise ModelError(f"There is no module '{module}'. {names.suggest(module, known)}")
    for name in found:
        for title, each in model.pipelines[name].relationships.items():
            target = names.find(each.to or title, model.pipelines)
            found += [target] if each.report and target and target not in found else []
    return found
