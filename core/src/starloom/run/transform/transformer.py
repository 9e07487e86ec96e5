"""Decides, for each pipeline, between skipping, patching and rebuilding."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.compile.inputs import visible_part
from starloom.compile.plan import PipelinePlan
from starloom.errors import ModelError
from starloom.plugin.relation import Relation
from starloom.plugin.results import Cost
from starloom.run.changes import result_log, staging_log
from starloom.run.context import RunContext
from starloom.run.external.answers import keys_due, next_due
from starloom.run.state import ResultState, StoredColumn
from starloom.run.transform import rebuild
from starloom.run.transform.design import definition_of, design_of, signature
from starloom.run.transform.patch import apply_patch, dirty_keys

# Past both of these, deleting and inserting rows costs more than writing the table anew.
_MANY_ROWS, _MANY_SHARE = 10_000, 0.25


@dataclass
class Outcome:
    detail: str
    written: int | None = None
    """None if nothing was done."""
    cost: Cost = "update"
    reason: str = "its input changed"


class Transformer:
    def __init__(self, ctx: RunContext) -> None:
        self.stale: set[str] = set()
        """The pipelines whose results are behind their inputs."""
        self._ctx, self._model, self._compiler = ctx, ctx.model, ctx.compiler
        self._built = ctx.state.built
        self._designs: dict[str, str] = {}

    def prepare(self, name: str) -> None:
        """Make the pipeline's columns known: as stored if its design is, else by compiling it."""
        staged = self._staged(name)
        if design := design_of(self._compiler, name, staged):
            self._designs[name] = design
            if self.is_as_designed(name) and not self._ctx.options.full:
                self._compiler.assume(name, self._built[name].relation())
            else:
                self._compiler.compile(name, staged)

    def is_as_designed(self, name: str) -> bool:
        return name in self._built and self._built[name].has(self._designs.get(name))

    def is_redefined(self, name: str) -> bool:
        """Whether the model asks for other SQL than it was built with, the clock aside."""
        built = self._built.get(name)
        if built and built.design == design_of(self._compiler, name, self._staged(name)):
            return False
        plan = self.plan(name)
        return not (built and plan and built.definition == definition_of(self._model, plan))

    def plan(self, name: str) -> PipelinePlan | None:
        return self._compiler.plans.get(name) or self._compiler.compile(name, self._staged(name))

    def leave(self, name: str) -> None:
        """The run passes over this pipeline."""
        built = self._built.get(name)
        if built is None or self._behind(built) or self._has_stale_input(name):
            self.stale.add(name)

    def transform(self, name: str) -> Outcome | None:
        """None if it has errors that only compiling it could show."""
        built = self._built.get(name)
        if self._has_stale_input(name):
            self.stale.add(name)
        is_current = built and not self._behind(built) and not self._has_come(built.due)
        if name not in self._compiler.plans and is_current:
            return Outcome("nothing new")
        if (plan := self.plan(name)) is None:
            return None
        if plan.reads.clock or plan.durable:
            self._ctx.refuse_future_clock()
        cannot_record = plan.durable and not self._can_record(name)
        if cannot_record and built:
            self._compiler.assume(name, built.relation())
            return Outcome("not recorded, as an input is stale")
        if cannot_record:
            raise ModelError(
                "Its history cannot start while an input is stale. Run its inputs too."
            )
        new = self._describe(plan)
        if not (reason := self._why_anew(built, new)):
            assert built
            new.rows, new.views = built.rows, built.views
            if name in self._ctx.state.unscrubbed:
                harmless = rebuild.harmless_views(self._ctx, plan)
                new.views = [each for each in built.views if each in harmless]
            outcome = self._catch_up(plan, built, new)
        else:
            outcome = self._rebuild(plan, built, new, reason)
            is_shown = not (plan.durable and self._ctx.options.structure_only)
            new.views = rebuild.show_steps(self._ctx, plan) if is_shown else []
        new.due = next_due(self._ctx, plan)
        for other, each in list(self._built.items()):
            if other != name and names.fold(each.table) == names.fold(new.table):
                del self._built[other]
            elif built and built.log != new.log and name in self._model.uses.get(other, ()):
                each.watermarks[built.log] = -1  # It would wait for changes in the former log.
        self._built[name] = new
        return outcome

    def _can_record(self, name: str) -> bool:
        return name not in self.stale or self._ctx.options.structure_only

    def _why_anew(self, built: ResultState | None, new: ResultState) -> str:
        if built is None:
            return "first run"
        if self._ctx.options.full:
            return "--full"
        if built.definition == new.definition:
            return built.rebuild_for
        return "the clock has moved" if built.design == new.design else "its definition changed"

    def _staged(self, name: str) -> Relation | None:
        loaded = self._ctx.state.loaded.get(name) if name in self._model.origins else None
        return visible_part(loaded.relation(name), self._model.pipelines[name]) if loaded else None

    def _has_stale_input(self, name: str) -> bool:
        return any(used in self.stale for used in self._model.uses[name])

    def _behind(self, built: ResultState) -> list[str]:
        return [log for log, seen in built.watermarks.items() if self._ctx.log.version(log) != seen]

    def _has_come(self, time: float | None) -> bool:
        return time is not None and time <= self._ctx.now

    def _inputs(self, plan: PipelinePlan) -> dict[str | None, str]:
        """Pipeline → its log, for those that the plan reads; under None, the log of its own
        input."""
        pipeline = self._model.pipelines[plan.name]
        logs: dict[str | None, str] = {
            used: self._built[used].log
            for used in sorted({*plan.reads.pipelines, *plan.reads.traces})
        }
        if pipeline.from_:
            logs[None] = self._built[self._model.pipeline_name(pipeline.from_)].log
        elif pipeline.source:
            logs[None] = staging_log(plan.name)
        return logs

    def _describe(self, plan: PipelinePlan) -> ResultState:
        inputs, result = self._inputs(plan), plan.result
        return ResultState(
            design=self._designs[plan.name],
            is_settled=not (plan.reads.clock or plan.has_warnings),
            definition=definition_of(self._model, plan),
            table=result.table.name,
            is_table=plan.is_table,
            columns=[StoredColumn.of(column) for column in result.columns],
            key=list(result.key),
            nullable_key=result.nullable_key,
            unique=result.unique,
            revisions=result.revisions,
            log=result_log(plan.name) if plan.is_table or plan.steps else inputs[None],
            watermarks={log: self._ctx.log.version(log) for log in inputs.values()},
            is_durable=plan.durable is not None,
            answers=[asking.answers.table.name for asking in plan.askings],
            checked_in_steps=plan.checked_in_steps,
            lineage=dict(result.lineage),
        )

    def _rebuild(
        self, plan: PipelinePlan, built: ResultState | None, new: ResultState, reason: str
    ) -> Outcome:
        ctx = self._ctx
        if plan.is_table:
            is_alike = (
                built
                and built.is_table
                and not built.rebuild_for
                and signature(built.relation()) == signature(plan.result)
            )
            is_read = any(new.log in each.watermarks for each in self._built.values())
            new.rows = rebuild.rebuild_table(
                ctx, plan, bool(is_alike and is_read and not ctx.options.full)
            )
            return Outcome(f"rebuilt ({reason})", new.rows, "rebuild", reason)
        if plan.steps:
            return Outcome(f"view ({reason})", rebuild.rebuild_view(ctx, plan), "rebuild", reason)
        ctx.store.create_view(plan.result.table, plan.query())
        return Outcome(f"view ({reason})", ctx.store.count(plan.result.table), "rebuild", reason)

    def _catch_up(self, plan: PipelinePlan, built: ResultState, new: ResultState) -> Outcome:
        ctx, inputs = self._ctx, self._inputs(plan)
        seen = {used: built.watermarks.get(log, -1) for used, log in inputs.items()}
        behind = [used for used, log in inputs.items() if seen[used] != new.watermarks[log]]
        update = self._model.update_of(plan.name)
        mode = update.quick if ctx.options.quick else update.default
        add_only = mode == "add_only" and not plan.why_whole
        is_due = not add_only and self._has_come(next_due(ctx, plan))
        if not behind and not is_due:
            return Outcome("nothing new")
        if not plan.is_table and not plan.steps:
            return Outcome("view", 0)
        if whole := plan.why_whole if plan.is_table else "an input changed":
            return self._rebuild(plan, built, new, whole)
        dirty, reason = None, None
        for used in behind:
            which = f"'{used}'" if used else "its input"
            if used in plan.reads.pipelines:
                reason = f"any change in {which} may affect any row"
            elif ctx.log.was_reset_since(inputs[used], seen[used]):
                reason = f"{which} was made anew"
        if reason is None:
            changed = {
                used: ctx.log.keys_since(inputs[used], seen[used], self._key_of(plan, used))
                for used in behind
            }
            due = keys_due(ctx, plan, self._key_of(plan, None)) if is_due else []
            dirty, count = ctx.store.hold(dirty_keys(plan, changed, due))
            if count > max(_MANY_ROWS, _MANY_SHARE * (built.rows or 0)):
                reason = f"{count:,} rows are affected"
        if reason and not add_only:
            return self._rebuild(plan, built, new, reason)
        return self._patch(plan, built, new, dirty, add_only)

    def _patch(
        self,
        plan: PipelinePlan,
        built: ResultState,
        new: ResultState,
        dirty: exp.Table | None,
        add_only: bool,
    ) -> Outcome:
        patch = apply_patch(self._ctx, plan, dirty, add_only)
        new.rows = (built.rows or 0) + patch.growth
        if patch.count:
            self._ctx.log.record(new.log, patch.changed, plan.result.key)
        if not patch.is_complete and self._model.update_of(plan.name).default != "add_only":
            new.watermarks = {log: built.watermarks.get(log, -1) for log in new.watermarks}
            self.stale.add(plan.name)
        return Outcome("added new rows only" if add_only else "patched", patch.count)

    def _key_of(self, plan: PipelinePlan, used: str | None) -> tuple[str, ...]:
        rows = self._compiler.results[used] if used else plan.input
        assert rows
        return rows.key
