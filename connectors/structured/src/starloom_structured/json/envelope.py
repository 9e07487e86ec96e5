"""Where the rows are in a document that is one object, if `records` does not say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from starloom import DataError, DataType, names
from starloom.batches import limits
from starloom_structured.nested import listed

ROOT = "."
"""The `records` that stands for the document itself."""


def rows_of(document: dict[str, Any], types: Mapping[str, DataType]) -> list[Any]:
    """An object that has nothing but a list of objects is that list. Beside other fields, the list
    may as well be part of one row, as an order's lines are."""
    columns = {names.fold(name) for name, type_ in types.items() if type_.kind == "json"}
    fields = list(_fields(document, (), columns))
    if len(fields) == 1 and (fields[0][1] == [] or _has_objects(fields[0][1])):
        return list(fields[0][1])
    paths = [path for path, value in fields if _has_objects(value)]
    if not paths:
        return [document]
    choice = f"`records: {paths[0]}`" if len(paths) == 1 else "`records` to one of them"
    raise DataError(
        f"It is one object, with other objects listed in {listed(paths)}. If those are the rows, "
        f"set {choice}. If the whole file is one row, set `records: {ROOT}`."
    )


def _fields(value: Any, path: tuple[str, ...], columns: set[str]) -> Iterator[tuple[str, Any]]:
    """Each with its dotted path. One that is declared as a json column holds no rows."""
    if len(path) > limits.NESTING:
        raise limits.too_deep()
    if path and names.fold("_".join(path)) in columns:
        yield ".".join(path), None
    elif isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _fields(item, (*path, key), columns)
    else:
        yield ".".join(path), value


def _has_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
