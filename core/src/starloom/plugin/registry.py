"""Knows which plugin offers which types. A hook is called, and its types checked, on first use."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from starloom import names
from starloom.errors import ModelError
from starloom.plugin import checks, discovery
from starloom.plugin.discovery import CatalogEntry, Plugin

KINDS = (*checks.BASE_CLASSES, "command")


@dataclass(frozen=True)
class Offer:
    name: str
    """It is empty if the type is so faulty that it has none."""
    offered: Any
    plugin: Plugin
    fault: str | None = None
    """The message that says why it cannot be used."""


class Registry:
    def __init__(self, extra: Iterable[object] = ()) -> None:
        """Take the installed plugins, and the `extra` modules or objects that have hooks."""
        self.plugins: dict[str, Plugin] = {}
        self.failures: dict[str, str] = {}
        """Why each distribution failed to load."""
        self._offers: dict[tuple[str, Plugin], list[Offer]] = {}
        self._found: dict[tuple[str, str], Any] = {}
        installed, self._catalog = discovery.installed()
        for plugin in (*installed, *map(_given_plugin, extra)):
            if plugin.failure:
                self.failures[plugin.distribution] = plugin.failure
            elif all(plugin.module is not each.module for each in self.plugins.values()):
                self.plugins[f"{plugin.distribution} {len(self.plugins)}"] = plugin

    def offers(self, kind: str) -> list[Offer]:
        """All the types of this kind that have no fault."""
        return [offer for offer in self._all_offers(kind) if not offer.fault]

    def installed_names(self, kind: str) -> list[str]:
        return [offer.name for offer in self.offers(kind)]

    def known_names(self, kind: str) -> list[str]:
        """Also the types that are faulty or not installed, for which `get` says what is wrong."""
        offered = [offer.name for offer in self._all_offers(kind) if offer.name]
        return list(dict.fromkeys([*offered, *self._catalog_of(kind)]))

    def get(self, kind: str, name: str) -> Any:
        """The one type of this kind and name. Raises ModelError if it cannot be used."""
        if (kind, name) not in self._found:
            self._found[kind, name] = self._find(kind, name)
        return self._found[kind, name]

    def package_of(self, kind: str, name: str) -> str | None:
        """Return the distribution that has this type according to the catalog, installed or not."""
        entry = self._catalog_of(kind).get(name)
        return entry.distribution if entry else None

    def clashes(self) -> list[str]:
        messages = []
        for kind in KINDS:
            offers = self._all_offers(kind)
            for name in dict.fromkeys(names.repeated(each.name for each in offers if each.name)):
                messages.append(_clash(kind, _named(name, offers)))
        return messages

    def failure_messages(self) -> list[str]:
        """What is wrong with the plugins, as far as their hooks have been called."""
        messages = [
            f"The plugin {name} failed to load: {why}" for name, why in self.failures.items()
        ]
        for offers in self._offers.values():
            messages += [offer.fault for offer in offers if offer.fault]
        return messages

    def listeners(self) -> list[tuple[str, Callable[..., object]]]:
        return self.implementations("starloom_on_event")

    def implementations(self, hook: str) -> list[tuple[str, Callable[..., object]]]:
        """Return each plugin's function for a hook, with the name of its distribution."""
        return [
            (plugin.distribution, plugin.hooks[hook])
            for plugin in self.plugins.values()
            if hook in plugin.hooks
        ]

    def _find(self, kind: str, name: str) -> Any:
        # Calling a hook imports the plugin's types, which is slow. So the first search leaves out
        # the distributions that the catalog lists only with other types.
        catalog = self._catalog_of(kind)
        unlikely = {entry.distribution for entry in catalog.values()}
        if name in catalog:
            unlikely.remove(catalog[name].distribution)
        found = _named(name, self._all_offers(kind, without=unlikely))
        found = found or _named(name, self._all_offers(kind))
        if not found:
            raise ModelError(self._unknown(kind, name))
        if len(found) > 1:
            raise ModelError(_clash(kind, found))
        if found[0].fault:
            raise ModelError(found[0].fault)
        return found[0].offered

    def _all_offers(self, kind: str, without: Collection[str] = ()) -> list[Offer]:
        offers = []
        for plugin in self.plugins.values():
            if plugin.distribution not in without:
                if (kind, plugin) not in self._offers:
                    self._offers[kind, plugin] = self._call_hook(kind, plugin)
                offers += self._offers[kind, plugin]
        return offers

    def _call_hook(self, kind: str, plugin: Plugin) -> list[Offer]:
        hook = f"starloom_{kind.replace(' ', '_')}s"
        try:
            if hook in plugin.hooks:
                returned = plugin.hooks[hook]()
                if isinstance(returned, Iterable) and not isinstance(returned, str):
                    return [_checked_offer(kind, each, plugin) for each in returned]
                failure = f"its hook {hook} returns {returned!r}, but must return a list."
            elif callable(getattr(plugin.module, hook, None)):
                failure = f"its function {hook} is not marked with @starloom.hookimpl."
            else:
                return []
        except Exception as error:  # A broken plugin must leave the others working.
            failure = discovery.describe_error(error)
        self.failures[plugin.distribution] = failure
        return []

    def _catalog_of(self, kind: str) -> dict[str, CatalogEntry]:
        return {entry.name: entry for entry in self._catalog if entry.kind == kind}

    def _unknown(self, kind: str, name: str) -> str:
        catalog, installed = self._catalog_of(kind), self.installed_names(kind)
        sentences = [f"No installed plugin offers the {kind} type '{name}'."]
        meant = names.nearest(name, [*installed, *catalog])
        if meant and meant != name:
            sentences.append(f"Did you mean '{meant}'?")
        if meant in catalog and meant not in installed:
            entry = catalog[meant]
            brings = f", which the extra starloom[{entry.extra}] brings" if entry.extra else ""
            sentences.append(f"Install {entry.distribution}{brings}.")
        elif not meant:
            sentences.append("Install the plugin that does.")
            if installed:
                sentences.append(f"Installed: {names.listed(sorted(installed))}.")
        return " ".join([*sentences, *self.failure_messages()])


def offered(kind: str) -> dict[str, Any]:
    """Return the registered types of a kind, such as `source`, by name."""
    kind = kind.replace("_", " ")
    registry = Registry()
    return {name: registry.get(kind, name) for name in registry.installed_names(kind)}


class InstalledType(NamedTuple):
    """A type or a command that an installed plugin offers."""

    name: str
    """The name that a model or a command line calls it by."""
    kind: str
    """Its kind, such as `source` or `command`."""
    distribution: str
    """The package that offers it."""
    offered: Any
    """The class, or the command's function or group."""


def installed_types(*kinds: str) -> list[InstalledType]:
    """List the types of these kinds, or of all kinds. Unlike `offered`, it tolerates a clash."""
    registry = Registry()
    return [
        InstalledType(offer.name, kind, offer.plugin.distribution, offer.offered)
        for kind in kinds or KINDS
        for offer in registry.offers(kind)
    ]


def _given_plugin(module: object) -> Plugin:
    return discovery.load_plugin(_label(module), "", lambda: module)


def _label(value: object) -> str:
    return getattr(value, "__name__", type(value).__name__)


def _checked_offer(kind: str, offered: Any, plugin: Plugin) -> Offer:
    name = checks.name_of(kind, offered) or ""
    fault = None
    if faults := checks.faults_of(kind, offered):
        fault = f"The {kind} {_label(offered)} of the plugin {plugin.distribution} cannot be used. "
        fault += " ".join(faults)
    return Offer(name, offered, plugin, fault)


def _named(name: str, offers: list[Offer]) -> list[Offer]:
    return [offer for offer in offers if names.fold(offer.name) == names.fold(name)]


def _clash(kind: str, offers: list[Offer]) -> str:
    name, plugin = offers[0].name, offers[0].plugin
    if all(offer.plugin is plugin for offer in offers):
        classes = " and ".join(_label(offer.offered) for offer in offers)
        return f"The plugin {plugin.distribution} offers the {kind} '{name}' twice: as {classes}."
    distributions = " and ".join(sorted(offer.plugin.distribution for offer in offers))
    return f"The {kind} '{name}' is offered by both {distributions}. Uninstall one."
