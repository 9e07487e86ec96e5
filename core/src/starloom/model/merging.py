"""Merges a model's files, and the overrides of one environment, into one document."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from starloom import names
from starloom.model.diagnostics import Diagnostics
from starloom.model.document import place_in, read_document
from starloom.model.files import MODEL_FILE, Files
from starloom.model.settings import Environment
from starloom.plugin.scalars import Place


def read_files(
    files: Files, diagnostics: Diagnostics, warehouse_only: bool = False
) -> dict[str, Any] | None:
    """Return the model file with its other files merged in, or None if it cannot be read."""
    document = read_document(
        files.model_file(), MODEL_FILE, diagnostics, shows_values=not warehouse_only
    )
    if document is not None and not warehouse_only:
        _add_pipeline_files(document, files, diagnostics)
        _add_layer_files(document, files, diagnostics)
    return document


def with_environment(
    document: dict[str, Any],
    name: str,
    sections: list[str],
    diagnostics: Diagnostics,
    warehouse_only: bool,
) -> dict[str, Any]:
    """Apply an environment's overrides. `sections` are the top-level keys that plugins add."""
    environments = _mapping(document.get("environments"))
    with diagnostics.catching("environments"):
        name = names.resolve(name, environments, "environment")
        allowed = ["warehouse"] if warehouse_only else [*Environment.model_fields, *sections]
        overrides = {k: v for k, v in _mapping(environments[name]).items() if k in allowed}
        for source in overrides.get("sources") or {}:
            with diagnostics.catching("environments", name, "sources", source):
                names.resolve(source, document.get("sources") or {}, "source")
        document = dict(merged(document, overrides))
        # In scripts and sections, an override of null removes the entry.
        for key in overrides.keys() & {"scripts", *sections}:
            value = document[key]
            if value is None:
                del document[key]
            elif isinstance(value, dict):
                document[key] = {k: v for k, v in value.items() if v is not None}
    return document


def merged(base: Any, overrides: Any) -> Any:
    """Merge two mappings key by key, unless their `type` differs. Any other value is replaced."""
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    if "type" in base and "type" in overrides and base["type"] != overrides["type"]:
        return overrides
    result = dict(base)
    for key, value in overrides.items():
        same = key if key in base else names.find(key, base)
        if same and isinstance(value, dict):
            result[same] = merged(base[same], value)
        else:  # The override's own key stays, as it has the line that messages should name.
            result.pop(same, None)
            result[key] = value
    return result


def _add_pipeline_files(document: dict[str, Any], files: Files, diagnostics: Diagnostics) -> None:
    pipelines = document.get("pipelines") or {}
    if not isinstance(pipelines, dict):
        return
    for file in _pipeline_files(document, files, diagnostics):
        found = files.get(file)
        if found is None:
            diagnostics.error("This is not a file that can be read.", place=Place(file, 1))
            continue
        more = read_document(found, file, diagnostics) or {}
        if list(more) == ["pipelines"] and isinstance(more["pipelines"], dict | None):
            more = more["pipelines"] or {}
        for name, pipeline in more.items():
            if first := names.find(name, pipelines):
                place = place_in(pipelines, (first,))
                assert place
                message = f"The pipeline '{name}' is already defined at {place.file}:{place.line}."
                diagnostics.error(message, place=getattr(name, "place", None))
            else:
                pipelines[name] = pipeline
    document["pipelines"] = pipelines


def _pipeline_files(document: dict[str, Any], files: Files, diagnostics: Diagnostics) -> list[str]:
    """List the files in `pipelines/`, except those that hold a unified layer."""
    layers = _mapping(document.get("unified_layers"))
    layer_files = {Path(each) for each in layers.values() if isinstance(each, str)}
    with diagnostics.catching():
        return [file for file in files.pipeline_files() if Path(file) not in layer_files]
    return []


def _add_layer_files(document: dict[str, Any], files: Files, diagnostics: Diagnostics) -> None:
    layers = _mapping(document.get("unified_layers"))
    for name, file in list(layers.items()):
        if not isinstance(file, str):
            continue
        found = files.get(file)
        layer = None if found is None else read_document(found, str(file), diagnostics)
        if layer is None:
            fault = "does not exist" if found is None else "cannot be read"
            place = getattr(name, "place", None)
            diagnostics.error(f"The file {file} {fault}.", ("unified_layers",), place)
            del layers[name]
        else:
            layers[name] = layer


def _mapping(value: Any) -> dict[str, Any]:
    """Treat a value that is no mapping as an empty one. Validation reports it later."""
    return value if isinstance(value, dict) else {}
