"""One pass through the pipelines: load, compile, transform, check the data, publish."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from starloom import names
from starloom.compile.compiler import Compiler
from starloom.compile.outline import outlines_of
from starloom.compile.plan import STAGING, WAREHOUSE, PipelinePlan
from starloom.errors import EnvironmentFailure
from starloom.plugin.warehouse import Outline
from starloom.run.checking import check_results
from starloom.run.context import RunContext
from starloom.run.edition import edition_of
from starloom.run.exports import Exporter, exporters
from starloom.run.failures import categorised, masked
from starloom.run.load.loader import follow_visible_columns
from starloom.run.load.loading import complete_settings, load_all
from starloom.run.load.removal import refuse_to_drop_removed
from starloom.run.load.spec import LoadSpec
from starloom.run.load.stored import hidden_table
from starloom.run.orphans import refuse_restarts, warn_of_orphans
from starloom.run.ownership import claim_warehouse
from starloom.run.renames import follow_renames
from starloom.run.scripts import run_scripts
from starloom.run.scrubbing import Scrubber
from starloom.run.semantic import check_data, publish_layer
from starloom.run.state import ResultState
from starloom.run.transform.transformer import Transformer
from starloom.semantic.layer import Layer
from starloom.sql import trees


class Stopped(Exception):
    """The diagnostics have the errors."""


class Course:
    def __init__(self, ctx: RunContext, chosen: list[str]) -> None:
        self._ctx, self._model, self._reporter = ctx, ctx.model, ctx.reporter
        self._chosen = chosen
        self._transformer = Transformer(ctx)
        self._worked_on: list[str] = []
        self._blocked: set[str] = set()
        """Those that cannot be built, since one that has never been built has failed."""
        self._awaiting: set[str] = set()
        """Those that are made from columns which no load has filled yet."""
        self.exporters: dict[int, Exporter] = {}

    def carry_out(self, before_publishing: Callable[[], None]) -> None:
        ctx, options, state = self._ctx, self._ctx.options, self._ctx.state
        before = state.dump()
        self._refuse_another_model()
        ctx.diagnostics.extend(claim_warehouse(self._model, state))
        self._forget_what_is_gone()
        complete_settings(ctx)
        (scrubber := Scrubber(ctx)).remove_secrets()
        self._follow_renames()
        scrubber.drop_retired_columns()
        if options.load:
            run_scripts(ctx, "before_load", self._chosen)
        for wave in (waves := self._waves()):
            self._load([name for name in wave if name in self._chosen])
            if options.load and wave is waves[-1]:
                run_scripts(ctx, "after_load", self._chosen)
                ctx.checkpoint()
            wanted = [name for name in wave if self._prepare(name)]
            ctx.diagnostics.extend(refuse_restarts(self._model, state, ctx.compiler.plans))
            self._stop_on_errors()
            ctx.store.session.describe(self._outlines(self._unchecked(wanted)))
            for name in wave:
                (self._transform if name in wanted else self._leave)(name)
        if not ctx.provisional:
            check_results(ctx, self._worked_on)
        self._stop_on_errors()
        layer = self._semantic_layer()
        ctx.diagnostics.extend(warn_of_orphans(self._model, state, ctx.compiler.plans))
        if options.dry_run:
            return
        publish_layer(ctx, layer)
        self._tidy()
        if options.transform:
            run_scripts(ctx, "after_transform", self._chosen)
        self._note_the_model()
        scrubber.finish({*self._covered} & {*self._worked_on})
        before_publishing()
        if state.dump() != before or ctx.store.owned != state.objects:
            state.publish(ctx.store)
        else:
            ctx.store.session.publish(None)

    def after_publishing(self) -> None:
        """The session is still open."""

    def _load(self, pipelines: list[str]) -> None:
        if self._ctx.options.load:
            load_all(self._ctx, pipelines)

    def _is_chosen(self, name: str) -> bool:
        ctx = self._ctx
        return name in self._chosen and ctx.options.transform and name not in ctx.failed

    @property
    def _covered(self) -> list[str]:
        """The pipelines whose design is not at fault, as far as this run can tell."""
        return list({*self._worked_on, *self._ctx.failed, *self._blocked})

    @property
    def _is_whole(self) -> bool:
        return len(self._chosen) == len(self._model.uses)

    def _note_the_model(self) -> None:
        model, state = self._model, self._ctx.state
        state.model = model.secrets.hide_in_harmless(model.name)
        if not model.files.stored:
            state.published = edition_of(model, state, self._covered, self._ctx.diagnostics)

    def _stop_on_errors(self) -> None:
        if self._ctx.diagnostics.errors:
            raise Stopped

    def _semantic_layer(self) -> Layer:
        current = {
            self._model.reported_name(n)
            for n in self._worked_on
            if n not in self._transformer.stale
        }
        withheld = {
            role: [place for place in places if place[0] not in current]
            for role, places in self._ctx.state.reported.withheld.items()
        }
        layer = Layer(self._ctx.compiler, withheld)
        self._stop_on_errors()
        if not self._ctx.provisional:
            check_data(self._ctx, layer.drafts.guards)
        if layer.is_whole:
            self.exporters = exporters(layer)
        self._stop_on_errors()
        return layer

    def _outlines(self, unchecked: set[str]) -> Iterator[Outline]:
        model, built = self._model, self._ctx.state.built
        results = {name: each.relation() for name, each in built.items() if name in model.uses}
        made: dict[str, ResultState | PipelinePlan] = {**built, **self._ctx.compiler.plans}
        tables = [name for name, each in made.items() if each.is_table and name not in unchecked]
        yield from outlines_of(model, results | self._ctx.compiler.results, tables)
        for name, loaded in self._ctx.state.loaded.items():
            if name in model.origins and LoadSpec.of(model, name).mode == "incremental":
                staged = loaded.relation(name)
                yield Outline(
                    staged.table, staged.columns, indexes=(staged.key,) * bool(staged.key)
                )

    def _unchecked(self, wanted: list[str]) -> set[str]:
        """The pipelines whose rows need not meet their keys."""
        return set()

    def _refuse_another_model(self) -> None:
        """This run would drop its tables, as it does those of pipelines that were removed."""
        model, state = self._model, self._ctx.state
        assert model.warehouse
        if model.files.stored and model.files.stored != state.published:
            raise EnvironmentFailure("Another model has just been published. Run again.")
        has_common = any(names.find(name, model.pipelines) for name in state.built)
        is_other = (
            state.built
            and not has_common
            and state.model != model.secrets.hide_in_harmless(model.name)
        )
        if model.warehouse.capabilities.is_shared and is_other:
            raise EnvironmentFailure(
                f"The warehouse holds the model '{state.model}', which has none of these "
                "pipelines. Give this one schemas of its own, or that `name` to take its place.",
                at=("warehouse",),
            )

    def _forget_what_is_gone(self) -> None:
        """Whatever someone has dropped by hand is made again."""
        state, store = self._ctx.state, self._ctx.store
        for name in [n for n in state.loaded if not store.kind_of(trees.table(STAGING, n))]:
            del state.loaded[name]
        for name, built in list(state.built.items()):
            answers = [trees.table(STAGING, each) for each in built.answers]
            if not all(map(store.kind_of, [trees.table(WAREHOUSE, built.table), *answers])):
                del state.built[name]

    def _follow_renames(self) -> None:
        ctx = self._ctx
        if follow_renames(ctx):
            ctx.compiler = Compiler(
                self._model, ctx.clock, ctx.state.stored_tables(), ctx.diagnostics
            )
            self._transformer = Transformer(ctx)
        self._stop_on_errors()
        if self._is_whole:
            refuse_to_drop_removed(ctx)

    def _waves(self) -> list[list[str]]:
        """The date pipeline is built before a load that keeps within its range."""
        model = self._model
        if not (
            model.settings.dates and any(each.date_filter for each in model.pipelines.values())
        ):
            return [list(model.uses)]
        first = model.with_upstream([model.pipeline_name(model.settings.dates)])
        return [first, [name for name in model.uses if name not in first]]

    def _prepare(self, name: str) -> bool:
        """Whether the run works on its result. A view shows its inputs at once, so it is never
        left."""
        ctx, model = self._ctx, self._model
        built, loaded = ctx.state.built.get(name), ctx.state.loaded.get(name)
        missing = [used for used in model.uses[name] if used not in ctx.compiler.results]
        if name in model.origins and not loaded:
            missing.append(name)
        if (loaded and loaded.is_awaited) or self._awaiting.intersection(model.uses[name]):
            self._awaiting.add(name)
        if name in ctx.failed or name in self._awaiting:
            self._transformer.stale.add(name)
        if set(missing) & {*ctx.failed, *self._blocked}:
            self._blocked.add(name)
        is_chosen = name not in self._blocked and self._is_chosen(name)
        if is_chosen and missing and not self._ctx.diagnostics.errors:
            what = (
                "It has never been loaded"
                if name in missing
                else f"'{missing[0]}' has never been built"
            )
            self._ctx.diagnostics.error(f"{what}. Run that first.", ("pipelines", name))
        if not missing and (is_chosen or (built and not built.is_table)):
            with categorised("pipelines", name):
                if name in model.origins:
                    follow_visible_columns(ctx, name)
                self._transformer.prepare(name)
            plan = ctx.compiler.plans.get(name)
            if is_chosen or not (plan and plan.is_table):
                return True
        if built:
            ctx.compiler.assume(name, built.relation())
        return False

    def _transform(self, name: str) -> None:
        pipeline = self._model.pipelines[name]
        if self._ctx.provisional.intersection(self._model.uses[name]):
            self._ctx.withhold(name)
        with categorised("pipelines", name), self._reporter.phase(name, "transform") as phase:
            with masked(bool(pipeline.sensitive)):
                outcome = self._transformer.transform(name)
            if outcome is None:
                raise Stopped
            result = self._reporter.pipeline(name)
            is_idle = outcome.written is None
            # A view of staging has been written to by the load.
            if outcome.written or self._ctx.state.built[name].is_table:
                result.rows_written = outcome.written or 0
            result.status = (
                "stale" if name in self._transformer.stale else "skipped" if is_idle else "ok"
            )
            result.detail = f"skipped ({outcome.detail})" if is_idle else outcome.detail
            counts = [] if is_idle or self._ctx.options.is_trial else map(str, result.external)
            phase.rows = None if is_idle else result.rows_written
            phase.detail = "; ".join([result.detail, *counts])
            if not is_idle:
                result.needs(outcome.cost, outcome.reason)
        if not is_idle and name in self._awaiting | self._ctx.provisional:
            self._ctx.state.built[name].rebuild_for = "it was built before all its rows were there"
            result.status = result.status if self._ctx.options.dry_run else "stale"
        self._worked_on.append(name)
        self._ctx.checkpoint()

    def _leave(self, name: str) -> None:
        self._transformer.leave(name)
        if name in self._blocked:
            self._reporter.pipeline(name).detail = "it needs a pipeline that failed"
        elif name in self._transformer.stale:
            result = self._reporter.pipeline(name)
            result.status, result.detail = "stale", "left behind by this run"
        elif name in self._chosen:
            self._reporter.pipeline(name).status = "skipped"

    def _tidy(self) -> None:
        """Drop what the model no longer has. A partial run leaves it, as a stale view may read
        it."""
        state, store = self._ctx.state, self._ctx.store
        if len(self._covered) == len(self._model.uses):
            if not self._is_whole:  # All that it left out are views. A whole run has checked.
                refuse_to_drop_removed(self._ctx)
            for name in [name for name in state.loaded if name not in self._model.origins]:
                store.drop(hidden_table(name))
                del state.loaded[name]
            state.built = {
                name: each for name, each in state.built.items() if name in self._model.uses
            }
        needed = {(STAGING, names.fold(name)) for name in state.loaded}
        for built in state.built.values():
            needed |= {
                (WAREHOUSE, names.fold(built.table)),
                *((STAGING, names.fold(each)) for each in (*built.views, *built.answers)),
            }
        for schema, name in store.owned:
            if schema in (STAGING, WAREHOUSE) and (schema, names.fold(name)) not in needed:
                store.drop(trees.table(schema, name))
        self._ctx.log.settle()
