"""What every part of a run works with."""

from __future__ import annotations

import shlex
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlglot import exp

from starloom.compile.compiler import Compiler
from starloom.errors import ModelError
from starloom.model.model import Model
from starloom.model.read import read_model
from starloom.plugin.relation import Guard
from starloom.plugin.warehouse import Session
from starloom.run import guards
from starloom.run.changes import ChangeLog
from starloom.run.failures import masked
from starloom.run.recognition import recognised
from starloom.run.report import Reporter
from starloom.run.shrinking import ShrinkLimit
from starloom.run.state import State
from starloom.run.store import Store
from starloom.run.unload.request import Unload

# The machine that gave --as-of may be a little ahead of this one.
_CLOCK_SKEW_SECONDS = 10


@dataclass(frozen=True)
class RunOptions:
    pipelines: tuple[str, ...] = ()
    """With none, all."""
    full: bool = False
    quick: bool = False
    dependencies: bool = True
    load: bool = True
    transform: bool = True
    dry_run: bool = False
    modules: tuple[str, ...] = ()
    offline: bool = False
    structure_only: bool = False
    trigger: str = "python"
    drop_missing: bool = False
    allow_shrink: bool = False
    unload: Unload | None = None

    @property
    def is_trial(self) -> bool:
        """Whether it calls no service and runs no script."""
        return self.dry_run or self.structure_only or self.unload is not None

    def as_written(self, model: Model) -> str:
        """For the run log."""
        if self.unload:
            return self.unload.as_written()
        flags = {
            "published": model.files.stored,
            "full": self.full,
            "drop-missing": self.drop_missing,
            "allow-shrink": self.allow_shrink,
            "quick": self.quick,
            "no-dependencies": not self.dependencies,
            "no-load": not self.load,
            "no-transform": not self.transform,
            "offline": self.offline,
        }
        words = [*self.pipelines, *(f"--module={each}" for each in self.modules)]
        words += [f"--{name}" for name, is_set in flags.items() if is_set]
        words += [f"--param={name}" for name in model.overrides]
        return "publish" if self.structure_only else shlex.join(["run", *words])


class RunContext:
    def __init__(
        self,
        model: Model,
        clock: datetime,
        options: RunOptions,
        session: Session,
        reporter: Reporter,
        failed: set[str] | None = None,
    ) -> None:
        self.model, self.clock, self.options = model, clock, options
        self.reporter, self.diagnostics = reporter, reporter.diagnostics
        self.failed = set() if failed is None else failed
        """The pipelines with `on_error: continue` that keep what they had."""
        self.now = max(time.time(), clock.timestamp())
        """What the age of an answer is counted to. A clock in the past makes none younger."""
        self.provisional: set[str] = set()
        """The pipelines whose rows lack what a trial leaves undone, and so go unchecked."""
        self.planned: set[str] = set()
        """The questions that a dry run has counted."""
        self.inputs_before: dict[str, exp.Table] = {}
        """In an `unload`: pipeline → the input that its durable table had at the start."""
        self.refilled: dict[str, exp.Table] = {}
        """In an `unload`: pipeline → the input keys of the stored rows that it erased."""
        self.state = recognised(State.read(session), model)
        self.store = Store(session, self.state.objects)
        self.log = ChangeLog(self.state, self.store)
        self.compiler = Compiler(model, clock, self.state.stored_tables(), self.diagnostics)

    def checkpoint(self) -> None:
        """A pipeline's load or transformation is done. An offline run commits it."""
        if self.options.offline:
            self.log.settle()
            self.state.objects, self.state.runs = self.store.owned, self.log.run
            self.store.session.commit(self.state.dump())

    def withhold(self, pipeline: str, after: int = -1) -> None:
        """A dry run leaves something undone in the step at position `after`, or in an input."""
        self.provisional.add(pipeline)
        for calls in self.reporter.pipeline(pipeline).external:
            calls.is_exact &= calls.step - 1 <= after

    def published_model(self) -> Model:
        """The model that the last run stored, with diagnostics of its own."""
        files = replace(self.model.files, stored=self.state.published)
        return read_model(files, self.model.registry, environment=self.model.environment)

    def shrink_limit(self, pipeline: str) -> ShrinkLimit:
        if self.options.allow_shrink:
            return ShrinkLimit()
        return ShrinkLimit(self.model.pipelines[pipeline].max_shrink)

    @property
    def is_clock_ahead(self) -> bool:
        return self.clock.timestamp() > time.time() + _CLOCK_SKEW_SECONDS

    def refuse_future_clock(self) -> None:
        """The clock is about to be stored. A dry run stores nothing, and so may look ahead."""
        if self.is_clock_ahead and not self.options.dry_run:
            raise ModelError(
                f"The clock, {self.clock:%Y-%m-%d %H:%M}, is in the future, and would be stored. "
                "Correct --as-of. To look ahead, use `preview` or --dry-run."
            )

    def enforce(self, rules: Iterable[Guard], sensitive: Collection[str] = ()) -> None:
        with masked(bool(sensitive)):
            for guard in rules:
                guards.enforce(guard, self.store.session, self.diagnostics, sensitive)
