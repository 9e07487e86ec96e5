"""Who offers what. One registry is built for each use, from the installed entry points."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

import pluggy

from starloom import names
from starloom.errors import ModelError
from starloom.plugin.hooks import GROUP, Hooks

KINDS = (
    "source", "step", "calculation", "warehouse", "semantic target", "solution", "section",
    "command",
)  # fmt: skip

# A distribution may say where types that it does not hold come from:
# `KIND.TYPE = DISTRIBUTION[:EXTRA]`.
_CATALOG_GROUP = "starloom.catalog"


@dataclass(frozen=True)
class Plugin:
    distribution: str
    version: str
    module: object = None


@dataclass(frozen=True)
class Offer:
    name: str
    offered: Any
    plugin: Plugin


class Registry:
    def __init__(self, extra: Iterable[object] = ()) -> None:
        """Load the installed plugins, and the `extra` modules or objects that have hooks."""
        self.plugins: dict[str, Plugin] = {}
        self.failures: dict[str, str] = {}
        self._offers: dict[str, list[Offer]] = {}
        self._manager = pluggy.PluginManager(GROUP)
        self._manager.add_hookspecs(Hooks)
        for point in entry_points(group=GROUP):
            metadata = point.dist.metadata if point.dist else None
            name, version = (
                (metadata["Name"], metadata["Version"]) if metadata else (point.name, "")
            )
            self._register(name, version, point.load)
        for module in extra:
            name = getattr(module, "__name__", type(module).__name__)
            self._register(name, "", lambda module=module: module)  # type: ignore[misc]

    def _register(self, distribution: str, version: str, load: Callable[[], object]) -> None:
        key = f"{distribution} {len(self.plugins) + len(self.failures)}"
        try:
            module = load()
            if not self._manager.is_registered(module):
                self._manager.register(module, key)
                self._manager.check_pending()
                self.plugins[key] = Plugin(distribution, version, module)
        except Exception as error:  # A broken plugin must leave the others working.
            if self._manager.has_plugin(key):
                self._manager.unregister(name=key)
            self.failures[distribution] = f"{type(error).__name__}: {error}"

    def offers(self, kind: str) -> list[Offer]:
        if kind not in self._offers:
            hook = getattr(self._manager.hook, f"starloom_{kind.replace(' ', '_')}s")
            self._offers[kind] = []
            for implementation in hook.get_hookimpls():
                plugin = self.plugins[implementation.plugin_name]
                try:
                    offered = list(implementation.function())
                    self._offers[kind] += [Offer(_name(each), each, plugin) for each in offered]
                except Exception as error:
                    self.failures[plugin.distribution] = f"{type(error).__name__}: {error}"
        return self._offers[kind]

    def get(self, kind: str, name: str) -> Any:
        """The one type of this kind and name."""
        found = [offer for offer in self.offers(kind) if names.fold(offer.name) == names.fold(name)]
        if not found:
            raise ModelError(self._unknown(kind, name))
        if len(found) > 1:
            raise ModelError(_clash(kind, found))
        return found[0].offered

    def clashes(self) -> list[str]:
        return [
            _clash(kind, [o for o in self.offers(kind) if names.fold(o.name) == names.fold(name)])
            for kind in KINDS
            for name in dict.fromkeys(names.repeated(offer.name for offer in self.offers(kind)))
        ]

    def failure_messages(self) -> list[str]:
        return [f"The plugin {name} failed to load: {why}" for name, why in self.failures.items()]

    def listeners(self) -> list[tuple[str, Callable[..., object]]]:
        return [
            (self.plugins[implementation.plugin_name].distribution, implementation.function)
            for implementation in self._manager.hook.starloom_on_event.get_hookimpls()
        ]

    def _unknown(self, kind: str, name: str) -> str:
        catalog = {
            point.name.partition(".")[2]: point
            for point in entry_points(group=_CATALOG_GROUP)
            if point.name.partition(".")[0] == kind.replace(" ", "_")
        }
        installed = [offer.name for offer in self.offers(kind)]
        sentences = [f"No installed plugin offers the {kind} type '{name}'."]
        meant = names.nearest(name, [*installed, *catalog])
        if meant and meant != name:
            sentences.append(f"Did you mean '{meant}'?")
        if meant in catalog and meant not in installed:
            point = catalog[meant]
            extra = f", which the extra starloom[{point.attr}] brings" if point.attr else ""
            sentences.append(f"Install {point.module.replace('_', '-')}{extra}.")
        elif not meant:
            sentences.append("Install the plugin that does.")
            if installed:
                sentences.append(f"Installed: {names.listed(sorted(installed))}.")
        return " ".join([*sentences, *self.failure_messages()])


def _name(offered: Any) -> str:
    """A type's `type`, a Typer group's name, or a function's."""
    if isinstance(offered, type):
        return str(offered.type)  # type: ignore[attr-defined]
    if hasattr(offered, "info"):
        return str(offered.info.name)
    return str(offered.__name__).replace("_", "-")


def _clash(kind: str, offers: list[Offer]) -> str:
    distributions = " and ".join(sorted(offer.plugin.distribution for offer in offers))
    return f"The {kind} '{offers[0].name}' is offered by both {distributions}. Uninstall one."
