"""What may be stored and shown of each value in a model's files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote, unquote_plus

from starloom import names
from starloom.errors import KeyPath, StarloomError
from starloom.model.secrets import CREDENTIAL_KEY, Secrets, key_of
from starloom.plugin.options import PluginType, as_list, walk
from starloom.plugin.registry import Registry
from starloom.plugin.step import Step
from starloom.redactor import MASK, URL_PASSWORD, without_credentials

# The model format fixes this default; the core asks nothing else of that plugin.
DEFAULT_WAREHOUSE = "duckdb"

# Only the core words the messages about these options of a pipeline.
_CORES_OWN = (
    "columns", "key", "types", "aliases", "where", "sensitive", "checks", "relationships", "fields",
    "measures", "hierarchies", "indexes",
)  # fmt: skip
_UNTYPED = re.compile(r"(?:(?:Bearer|Basic|Token) )?(?:\$\{\w+(?::-)?\})*")
# A password that was not escaped may hold any character but a space, so the last @ ends it.
_LOGIN = re.compile(r"(\w+://)([^/\s:@?]*)(?::(?!\d+[/?])(\S*))?@")
_QUERY = re.compile(r"(://[^?\s]*\?(?=[^/]*(?:=|$))|\?(?=[\w$.%\[\]-]+=))(.*)", re.DOTALL)


@dataclass(frozen=True)
class Option:
    """A value in the options of a plugin's type."""

    kind: str
    form: type[PluginType]
    """The bare base class if no installed plugin has the type."""
    path: KeyPath = ()

    def shown(self, text: str) -> str:
        if not self.form.is_harmless(self.path, text):
            return _masked(text)
        return without_login_and_query(text, self.form.harmless_parameters)


class _Table(PluginType):
    """A pipeline's `table` may be an address, and is then as harmless as any other."""

    harmless_options = frozenset({"table"})

    table: str


class OptionMasker:
    def __init__(self, document: dict[str, Any], registry: Registry, secrets: Secrets) -> None:
        self._document, self._registry, self.secrets = document, registry, secrets
        self._sections = {offer.name for offer in registry.offers("section")}
        self._owners: set[KeyPath] = set()
        """The sources, pipelines and the like that have a withheld option."""

    def shown(self, at: KeyPath, written: str) -> str:
        """With MASK for all that is neither harmless nor a `${NAME}`."""
        if option := self.option(at):
            written = option.shown(written) if not self.is_credential(at, written) else MASK
        return self.without_credentials(at, written)

    def is_credential(self, at: KeyPath, written: str) -> bool:
        if self.option(at):
            return self.secrets.is_credential(at, written)
        is_named_so = at[0] == "environments" and CREDENTIAL_KEY.search(str(key_of(at)))
        return bool(is_named_so) and "${" not in written

    def without_credentials(self, at: KeyPath, written: str) -> str:
        if self.is_credential(at, written):
            return MASK
        is_sql = at[0] in ("pipelines", "scripts", "roles") and not self.option(at)
        return URL_PASSWORD.sub(rf"\1{MASK}", written) if is_sql else without_credentials(written)

    def note_for_messages(self) -> None:
        """A word that the model also has in a harmless place, such as a table's name, stays."""
        withheld, harmless = dict[str, str](), set[object]()
        for at, text in walk(self._document):
            harmless.update(at[-1:])
            if isinstance(text, str) and (option := self.option(at)):
                shown = option.shown(text)
                name = ".".join(step for step in option.path if isinstance(step, str))
                label = f"<{name}>" if shown == MASK else MASK
                withheld |= dict.fromkeys(_withheld_parts(text, shown), label)
                self._owners |= {at[:2]} if shown != text else set()
                harmless.add(shown)
            elif isinstance(text, str):
                harmless.add(text)
        for text, label in withheld.items():
            if text not in harmless:
                self.secrets.add_withheld(text, label)
        self.secrets.may_quote_options = self._may_quote_options

    def _may_quote_options(self, at: KeyPath) -> bool:
        match at:
            case ("pipelines", _, "steps", _, *_):
                return self.option(at) is not None
            case ("pipelines", _, option, *_) if option in _CORES_OWN:
                return False
            case ("pipelines", name, *_):
                source = _below(self._document, "pipelines", name, "source")
                sources = [str(each[-1]) for each in self._owners if each[0] == "sources"]
                has_own = ("pipelines", name) in self._owners
                return has_own or bool(isinstance(source, str) and names.find(source, sources))
        return True

    def option(self, at: KeyPath) -> Option | None:
        """None for what the core itself defines, and for the steps that call no service."""
        is_own = at[:1] == ("environments",)
        layers = [_below(self._document, *at[:2])] * is_own + [self._document]
        match at[2:] if is_own else at:
            case ("warehouse", *path):
                given = [_below(each, "warehouse") for each in layers]
                return self._of("warehouse", [*given, {"type": DEFAULT_WAREHOUSE}], path)
            case ("sources", name, *path):
                return self._of_source([_below(each, "sources", name) for each in layers], path)
            case ("semantic", *path):
                return self._of_item("semantic target", _below(layers[0], "semantic"), path)
            case ("pipelines", name, "table", *_):
                return Option("source", _Table, ("table",))
            case ("pipelines", name, "options", *path):
                pipeline = _below(self._document, "pipelines", name)
                source = _below(self._document, "sources", _below(pipeline, "source"))
                return self._of_source([_below(pipeline, "options"), source], path)
            case ("pipelines", name, "steps", *path):
                return self._of_step(_below(self._document, "pipelines", name, "steps"), path)
            case (name, *path) if name in self._sections:
                option = self._of("section", [{"type": name}], path)
                whole = getattr(option.form, "whole", None)
                return replace(option, path=(whole, *path)) if whole else option
        return None

    def _of_source(self, layers: list[Any], path: list[Any]) -> Option:
        if path[:1] == ["children"] and path[2:]:
            children = [_below(each, *path[:2]) for each in layers]
            return self._of_source([*children, *layers], path[2:])
        return self._of("source", layers, path)

    def _of_step(self, steps: Any, path: list[Any]) -> Option | None:
        option = self._of_item("step", steps, path)
        is_service = issubclass(option.form, Step) and option.form.calls_service
        is_common = option.path[:1] and option.path[0] in Step.model_fields
        return option if is_service and not is_common else None

    def _of_item(self, kind: str, items: Any, path: list[Any]) -> Option:
        """One item may stand alone."""
        position, *path = path if isinstance(items, list) and path else [0, *path]
        return self._of(kind, as_list(items)[position : position + 1], path)

    def _of(self, kind: str, layers: list[Any], path: list[Any]) -> Option:
        """Of the `layers`, each overrides the next."""
        type_ = next(filter(None, (_below(each, "type") for each in layers)), None)
        with suppress(StarloomError):
            if isinstance(type_, str):
                return Option(kind, self._registry.get(kind, type_), tuple(path))
        return Option(kind, PluginType, tuple(path))


def without_login_and_query(text: str, harmless: Collection[str] = ()) -> str:
    """An address, with MASK for its password and for each parameter that is not `harmless`."""

    def login(found: re.Match[str]) -> str:
        scheme, user, password = found.groups()
        is_web = scheme.lower().startswith("http")  # There, the user's name may be the key.
        password = "" if password is None else f":{_masked(password)}"
        return f"{scheme}{_masked(user) if is_web else user}{password}@"

    def parameter(pair: str) -> str:
        name, equals, value = pair.partition("=")
        if not equals:
            return _masked(pair)
        return pair if names.find(name, harmless) else f"{name}={_masked(value)}"

    def query(found: re.Match[str]) -> str:
        return found[1] + "&".join(map(parameter, found[2].split("&")))

    return _QUERY.sub(query, _LOGIN.sub(login, text))


def _masked(text: str) -> str:
    return text if _UNTYPED.fullmatch(text) else MASK


def _withheld_parts(text: str, shown: str) -> Iterator[str]:
    """Each as a whole, and the arguments of a command or the values of a form."""
    found = re.fullmatch("(.*?)".join(map(re.escape, shown.split(MASK))), text, re.DOTALL)
    for part in found.groups() if found else [text]:
        yield from (part, unquote(part), unquote_plus(part))
        yield from re.findall(r"""(?:(?<!\S)--?[\w-]+\s+|[=:]-?\s*)["']?([^\s"'&;,}]+)""", part)


def _below(node: Any, *keys: Any) -> Any:
    for key in keys:
        if not (isinstance(node, dict) and isinstance(key, str)):
            return None
        node = node[key] if key in node else node.get(names.find(key, node))
    return node
