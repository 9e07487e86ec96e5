"""Models that exist only in a test."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

from starloom.errors import ModelError
from starloom.model.files import MODEL_FILE, Files
from starloom.model.model import Model
from starloom.model.read import read_model
from starloom.plugin.calculation import Calculation
from starloom.plugin.hooks import hookimpl
from starloom.plugin.options import PluginType
from starloom.plugin.registry import Registry
from starloom.plugin.source import Source
from starloom.plugin.step import Step
from starloom.plugin.target import SemanticTarget

Given: TypeAlias = Mapping[str, Any]
"""Options as the model file has them. A `type` may also be a class that is not installed."""

_BASES = {
    "source": Source,
    "step": Step,
    "calculation": Calculation,
    "semantic target": SemanticTarget,
}


def model_of(folder: Path, **sections: object) -> Model:
    """Its messages are left as plugins word them, so that a secret in one shows."""
    classes: list[type[PluginType]] = []

    def spelt(value: object) -> str:
        if isinstance(value, type) and issubclass(value, PluginType):
            classes.append(value)
            return value.type
        return str(value)

    text = json.dumps(sections, default=spelt, ensure_ascii=False)
    files = Files(folder, {MODEL_FILE: text}, {"STARLOOM_ENV": ""})
    model = read_model(files, _registry(*classes))
    if errors := model.errors:
        failures = model.registry.failure_messages()
        raise ModelError("\n".join(dict.fromkeys([*(e.message for e in errors), *failures])))
    return replace(model, place_of=lambda path: None, problems=())


def with_texts(given: Any, change: Callable[[str], str]) -> Any:
    """A copy of some options, with each key and text changed, but for the `type`."""
    if isinstance(given, Mapping):
        return {
            with_texts(key, change): value if key == "type" else with_texts(value, change)
            for key, value in given.items()
        }
    if isinstance(given, list | tuple):
        return [with_texts(each, change) for each in given]
    return change(given) if isinstance(given, str) else given


@cache
def _registry(*classes: type[PluginType]) -> Registry:
    """Finding the installed plugins takes longer than most tests do."""
    if not classes:
        return Registry()

    def hook(kind: str) -> Callable[[], list[type[PluginType]]]:
        installed = [offer.offered for offer in _registry().offers(kind)]
        new = [c for c in {*classes} if issubclass(c, _BASES[kind]) and c not in installed]
        return hookimpl(lambda: new)

    hooks = {f"starloom_{kind.replace(' ', '_')}s": hook(kind) for kind in _BASES}
    return Registry([SimpleNamespace(**hooks)])
