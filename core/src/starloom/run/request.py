"""What `run` is asked to do, and which pipelines that means."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from starloom import names
from starloom.errors import ModelError
from starloom.model.diagnostics import Diagnostics
from starloom.model.model import Model


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """The arguments of `Project.run`. Only the planner reads them."""

    pipelines: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    dependencies: bool = True
    load: bool = True
    transform: bool = True
    full: bool = False
    quick: bool = False
    drop_missing: bool = False
    allow_shrink: bool = False
    dry_run: bool = False
    offline: bool = False

    @property
    def is_for_all(self) -> bool:
        return not (self.pipelines or self.modules)

    def as_typed(self, model: Model) -> str:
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
        return shlex.join(["run", *words])

    def check(self, diagnostics: Diagnostics) -> None:
        if not (self.load or self.transform):
            diagnostics.error("With --no-load and --no-transform there is nothing to do.")
        if self.full and self.quick:
            diagnostics.error("A run is either --full or --quick.")
        if self.drop_missing and not (self.full and self.load):
            diagnostics.error("--drop-missing needs --full, which reads all that a source has.")
        if self.offline and self.dry_run:
            diagnostics.error("A run is either --offline or --dry-run.")

    def selection(self, model: Model, diagnostics: Diagnostics) -> list[str]:
        """The pipelines to work on, in an order that they can be built in."""
        if self.is_for_all:
            return list(model.uses)
        named = []
        for name in self.pipelines:
            with diagnostics.catching():
                named.append(model.pipeline_name(name))
        for module in self.modules:
            with diagnostics.catching():
                named += _in_module(model, module)
        if self.dependencies:
            return model.with_upstream(named)
        return [name for name in model.uses if name in named]


def _in_module(model: Model, module: str) -> list[str]:
    """The module's pipelines, and all that their reports reach through relationships."""
    found = [name for name, each in model.pipelines.items() if names.find(module, each.modules)]
    if not found:
        known = dict.fromkeys(name for each in model.pipelines.values() for name in each.modules)
        raise ModelError(f"There is no module '{module}'. {names.suggest(module, known)}")
    for name in found:
        for title, each in model.pipelines[name].relationships.items():
            target = names.find(each.to or title, model.pipelines)
            if each.report and target and target not in found:
                found.append(target)
    return found
