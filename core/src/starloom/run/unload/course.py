"""The course of an `unload`: remove the rows, let the results follow, and erase what is left."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from starloom import names
from starloom.compile.plan import HISTORY, STAGING, STATE, PipelinePlan
from starloom.errors import ModelError
from starloom.plugin.results import Removal
from starloom.run.context import RunContext
from starloom.run.course import Course
from starloom.run.failures import categorised, masked
from starloom.run.folder import Folder
from starloom.run.load.rejects import TABLE as REJECTS
from starloom.run.load.stored import either, hidden_table
from starloom.run.load.unloading import Removed, remove_rows
from starloom.run.unload.answers import erase_from_cache, prune_answers
from starloom.run.unload.attribution import Attribution
from starloom.run.unload.erasure import Erasure
from starloom.run.unload.follower import Follower
from starloom.run.unload.keepers import add_only_results, histories
from starloom.run.unload.subject import subject_of
from starloom.run.unload.tracing import Tracer
from starloom.runlog.log import folder_for
from starloom.sql import trees

_COME_BACK = (
    "Rows that the source still has come back at the next run. To keep them out, delete them "
    "there, or leave them out with `exclude` or `where`."
)


class Unloading(Course):
    def __init__(self, ctx: RunContext, chosen: list[str]) -> None:
        super().__init__(ctx, chosen)
        assert ctx.options.unload
        self._request, self._result = ctx.options.unload, ctx.reporter.result
        self._transformer = self._follower = Follower(ctx)
        self._subject = subject_of(ctx, self._request)
        self._tracer = Tracer(self._subject.rows)
        self._chosen = self._downstream()
        self._plans: list[PipelinePlan] = []
        self._erasure: Erasure | None = None
        self._removals: list[Removal] = []
        self._counts: dict[str, int] = {}
        self._behind: set[str] = set()
        ctx.reporter.expect(ctx.model, self._chosen)

    def carry_out(self, before_publishing: Callable[[], None]) -> None:
        """The files are erased before the commit: after it, nothing would know the values."""

        def finish() -> None:
            before_publishing()
            self._finish()

        super().carry_out(finish)
        if self._ctx.options.dry_run:
            self._finish()
        self._result.removed = [each for each in self._removals if each.rows or each.blanked]
        if any(each.place.startswith((STAGING, STATE)) for each in self._result.removed):
            self._result.notes.append(_COME_BACK)

    def after_publishing(self) -> None:
        """It follows the commit. Whatever was deleted earlier goes too."""
        if not self._erasure or self._ctx.options.dry_run:
            return
        left = (
            "The rows are erased, but the warehouse's free space may still have them. To rewrite "
            "it, unload again with --where false --history."
        )
        with self._ctx.diagnostics.catching(), categorised():
            left = self._ctx.store.session.purge(self._tables())
        self._result.notes += [left] * bool(left)

    @property
    def _covered(self) -> list[str]:
        """It drops no table, and publishes no design."""
        return []

    def _follow_renames(self) -> None:
        """The published model has the names that the warehouse has."""

    def _waves(self) -> list[list[str]]:
        return [list(self._model.uses)]

    def _is_chosen(self, name: str) -> bool:
        return name in self._chosen

    def _load(self, pipelines: list[str]) -> None:
        self._compile()
        self._note_the_start()
        pipeline = self._model.pipelines.get(self._subject.name)
        with masked(bool(pipeline and pipeline.sensitive)):
            removed = self._erase() if self._request.history else self._remove()
        self._stop_on_errors()
        if removed:
            hidden = self._ctx.store.count(removed.rows.table) - removed.count
            table = hidden_table(self._subject.name)
            self._removals[:0] = [
                Removal(f"{STAGING}.{self._subject.name}", removed.count),
                Removal(f"{table.db}.{table.name}", hidden),
            ]
        if not (self._erasure or self._ctx.refilled or any(e.rows for e in self._removals)):
            self._chosen, self._plans = [], []

    def _downstream(self) -> list[str]:
        found = {self._subject.name}
        for name, used in self._model.uses.items():
            found |= {name} if found.intersection(used) else set()
        built = self._ctx.state.built
        logs = {built[name].log for name in found if name in built}
        for name, each in built.items():
            if name not in self._model.uses and logs.intersection(each.watermarks):
                raise ModelError(
                    f"'{name}' is made from these rows, but is not in the published model. Run or "
                    "publish the whole model first."
                )
        return [name for name in self._model.uses if name in found and name in built]

    def _compile(self) -> None:
        for name in self._model.uses:
            self._prepare(name)
        self._plans = list(filter(None, map(self._transformer.plan, self._chosen)))
        self._stop_on_errors()
        for plan in self._plans:
            others = [*self._ctx.compiler.results.values(), *filter(None, [plan.input])]
            self._tracer.follow(plan, others)

    def _note_the_start(self) -> None:
        ctx, store = self._ctx, self._ctx.store
        for plan in self._plans:
            built = ctx.state.built[plan.name]
            self._counts[plan.name] = store.count(built.relation().table)
            if self._follower.is_behind(plan.name) or self._behind & {*self._model.uses[plan.name]}:
                self._behind.add(plan.name)
            if rows := plan.durable_input:
                query = plan.complete(rows.select())
                if all(store.kind_of(each) for each in query.find_all(exp.Table) if each.db):
                    ctx.inputs_before[plan.name], _ = store.hold(query)

    def _remove(self) -> Removed:
        """An `add_only` result may have rows that staging has long lost."""
        ctx, subject = self._ctx, self._subject
        for keeper in add_only_results(ctx, self._plans, self._tracer):
            attributions = (Attribution(subject, keeper, each) for each in keeper.appearances)
            met = either(each.is_named() for each in attributions if each.takes_whole_rows)
            rows, count = ctx.store.hold(keeper.rows.select(where=met))
            if count:
                ctx.refilled[keeper.name] = rows
        return remove_rows(ctx, subject.name, files=subject.files, where=subject.condition)

    def _erase(self) -> Removed | None:
        ctx, plans, tracer = self._ctx, self._plans, self._tracer
        keepers = [*histories(ctx, plans, tracer), *add_only_results(ctx, plans, tracer)]
        self._erasure = Erasure(ctx, self._subject, keepers)
        removed = self._erasure.carry_out()
        self._removals += self._erasure.removals
        return removed

    def _stop_on_errors(self) -> None:
        is_by_rule = any(each.category == "data" for each in self._ctx.diagnostics.errors)
        if is_by_rule and self._worked_on:
            self._result.notes.append("If these rows refer to the ones that go, unload them first.")
        super()._stop_on_errors()

    def _transform(self, name: str) -> None:
        if name not in self._chosen:
            self._leave(name)
            return
        ctx = self._ctx
        if name in self._awaiting:
            ctx.withhold(name)
        super()._transform(name)
        built = ctx.state.built[name]
        if built.is_durable and name in self._behind:
            built.rebuild_for = built.rebuild_for or "its history is behind its input"
        table = built.relation().table
        gone = self._counts[name] - ctx.store.count(table)
        self._removals.append(Removal(f"{table.db}.{table.name}", max(gone, 0)))

    def _leave(self, name: str) -> None:
        """Its rows may refer to the unloaded ones, and so are checked."""
        self._transformer.leave(name)
        model, pipeline = self._model, self._model.pipelines[name]
        related = [model.pipeline_name(r.to or n) for n, r in pipeline.relationships.items()]
        is_concerned = set(self._chosen).intersection([*related, *model.checked_against[name]])
        built = self._ctx.state.built.get(name)
        if is_concerned and built and not built.rebuild_for:
            self._worked_on.append(name)

    def _finish(self) -> None:
        self._warn_of_other_exports()
        if not self._erasure:
            return
        ctx, pipelines = self._ctx, [self._subject.name, *self._chosen]
        self._erasure.check_gone()
        prune_answers(ctx, self._plans)
        answers = erase_from_cache(ctx, pipelines, self._tracer, self._transformer.plan)
        entries = self._erasure.erase_from_log(
            {*self._model.pipelines} - {*pipelines, *self._worked_on}
        )
        self._removals += [Removal("cache", answers), Removal("run log", entries)]

    def _warn_of_other_exports(self) -> None:
        """`export` does not store its options, so only the entries of `semantic` can follow."""
        written = [each.folder for each in self.exporters.values()]
        home, environment = self._model.folder, self._model.environment
        home = folder_for(home, environment) / "exports" if environment else home
        for folder in sorted(home.glob("out/*")) if self._chosen else ():
            if (
                folder.resolve() not in written
                and Folder(folder, folder.name, environment).has_rows
            ):
                self._ctx.diagnostics.warn(
                    f"{folder} has rows from `starloom export`. Export again, or delete it."
                )

    def _tables(self) -> list[exp.Table]:
        store, name = self._ctx.store, self._subject.name
        tables = [trees.table(STAGING, name), hidden_table(name), REJECTS]
        for plan in self._plans:
            tables += [plan.result.table, *(each.answers.table for each in plan.askings)]
        erased = [name, *self._chosen]
        tables += [
            trees.table(HISTORY, each) for each in self._ctx.state.kept if names.find(each, erased)
        ]
        return [each for each in tables if store.kind_of(each) == "TABLE"]
