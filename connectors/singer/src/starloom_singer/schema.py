"""Converts a stream's JSON Schema to columns."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from starloom import DataType
from starloom.batches import limits

FieldPath = tuple[str, ...]
JSON = DataType("json")
NUMBER = DataType("decimal", 1)
"""This is the narrowest decimal, because a schema does not say how many digits a number has."""
_TYPES = {
    "string": DataType("text"),
    "integer": DataType("integer"),
    "number": NUMBER,
    "boolean": DataType("boolean"),
}
_FORMATS = {
    "date-time": DataType("timestamptz"),
    "date": DataType("date"),
    "time": DataType("time"),
    "singer.decimal": NUMBER,
    "decimal": NUMBER,
}


@dataclass(frozen=True)
class Field:
    path: FieldPath
    type: DataType | None
    description: str | None

    @property
    def name(self) -> str:
        return "_".join(self.path)


def fields(schema: Any, whole: Collection[str] = (), path: FieldPath = ()) -> Iterator[Field]:
    """Yield the columns. An object is flattened unless its lower-case name is in `whole`."""
    if len(path) > limits.NESTING:
        raise limits.too_deep()
    forms = _alternatives(schema)
    kinds = {kind for form in forms for kind in _listed(form.get("type", []))} - {"null"}
    members = {name: each for form in forms for name, each in form.get("properties", {}).items()}
    if not path or (members and kinds <= {"object"} and "_".join(path).lower() not in whole):
        for name, member in members.items():
            yield from fields(member, whole, (*path, name))
    else:
        yield Field(path, _type(kinds, forms), forms[0].get("description") if forms else None)


def paths(schema: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the path of each property, followed by the paths of its members."""
    if len(path) > limits.NESTING:
        raise limits.too_deep()
    for form in _alternatives(schema):
        for name, member in form.get("properties", {}).items():
            yield (*path, name)
            yield from paths(member, (*path, name))


def without(schema: dict[str, Any], unwanted: Collection[FieldPath]) -> dict[str, Any]:
    """Return a copy of the schema without the unwanted properties."""
    schema = deepcopy(schema)
    for *parents, name in unwanted:
        forms = _alternatives(schema)
        for parent in parents:
            members = (form.get("properties", {}).get(parent) for form in forms)
            forms = [form for member in members for form in _alternatives(member)]
        for form in forms:
            form.get("properties", {}).pop(name, None)
    return schema


def _alternatives(schema: Any) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):
        return []
    others = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
    return [schema, *(form for other in others for form in _alternatives(other))]


def _listed(kind: str | list[str]) -> list[str]:
    return kind if isinstance(kind, list) else [kind]


def _type(kinds: set[str], forms: list[dict[str, Any]]) -> DataType | None:
    if kinds and kinds <= {"object", "array"}:
        return JSON
    formats = [_FORMATS[form["format"]] for form in forms if form.get("format") in _FORMATS]
    if formats and "string" in kinds:
        return formats[0]
    if kinds == {"integer", "number"}:
        return NUMBER
    return _TYPES.get(min(kinds)) if len(kinds) == 1 else None
