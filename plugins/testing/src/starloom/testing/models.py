"""Models that exist only in a test."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import starloom
from starloom import (
    Calculation,
    PluginType,
    Project,
    SemanticTarget,
    Source,
    Step,
    TrialModel,
    hookimpl,
    installed_types,
)

Given: TypeAlias = Mapping[str, Any]
"""Options as the model file has them. A `type` may also be a class that is not installed."""

_BASES = {
    "source": Source,
    "step": Step,
    "calculation": Calculation,
    "semantic target": SemanticTarget,
}


def model_of(folder: Path, **sections: object) -> TrialModel:
    """Return a model with these top-level sections, to get at its sources, steps and targets."""
    text, plugins = _text_and_plugins(sections)
    return TrialModel(folder, text, plugins)


def project_of(folder: Path, **sections: object) -> Project:
    """Return a project whose model has these top-level sections."""
    text, plugins = _text_and_plugins(sections)
    files = {"starloom.yaml": text}
    return starloom.load(folder, plugins=plugins, files=files, variables={"STARLOOM_ENV": ""})


def with_texts(given: Any, change: Callable[[str], str]) -> Any:
    """Copy some options, and apply `change` to each key and text except the `type`."""
    if isinstance(given, Mapping):
        return {
            with_texts(key, change): value if key == "type" else with_texts(value, change)
            for key, value in given.items()
        }
    if isinstance(given, list | tuple):
        return [with_texts(each, change) for each in given]
    return change(given) if isinstance(given, str) else given


def _text_and_plugins(sections: Mapping[str, object]) -> tuple[str, list[object]]:
    """Write a model file, and make a plugin that offers the classes that the sections name."""
    classes: set[type[PluginType]] = set()

    def as_text(value: object) -> str:
        if isinstance(value, type) and issubclass(value, PluginType):
            classes.add(value)
            return value.type
        return str(value)

    def hook_for(kind: str) -> Callable[[], list[type[PluginType]]]:
        of_kind = [each for each in classes if issubclass(each, _BASES[kind])]
        new = [each for each in of_kind if each not in _installed(kind)]
        return hookimpl(lambda: new)

    text = json.dumps(sections, default=as_text, ensure_ascii=False)
    hooks = {f"starloom_{kind.replace(' ', '_')}s": hook_for(kind) for kind in _BASES}
    return text, [SimpleNamespace(**hooks)]


@cache
def _installed(kind: str) -> list[object]:
    return [each.offered for each in installed_types(kind)]
