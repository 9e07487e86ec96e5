"""Writes a tree of tabular objects as a folder of TMDL files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from starloom_semantic.tabular.naming import file_stems
from starloom_semantic.tabular.objects import Object

_KEYWORDS = {"hierarchies": "hierarchy", "cultures": "cultureInfo"}
_ONE_FILE_PER_OBJECT = ("tables", "roles", "perspectives", "cultures")
_IN_ONE_FILE = ("relationships", "expressions")
_DEFAULT_PROPERTY = {
    "measure": "expression",
    "expression": "expression",
    "annotation": "value",
    "tablePermission": "filterExpression",
    "columnPermission": "metadataPermission",
}


def documents(database: Object) -> dict[str, str]:
    """Return the text of each file, by its path."""
    model = dict(database["model"])
    files = {"database": list(_lines("database", _without(database, "model")))}
    for kind in _IN_ONE_FILE:
        if kind in model:
            files[kind] = list(_children(kind, model.pop(kind)))[1:]
    order = []
    for kind in _ONE_FILE_PER_OBJECT:
        objects = model.pop(kind, [])
        for stem, each in zip(file_stems(each["name"] for each in objects), objects, strict=True):
            files[f"{kind}/{stem}"] = list(_lines(_keyword(kind), each))
            order.append(f"ref {_keyword(kind)} {_name(each['name'])}")
    files["model"] = [*_lines("model", model), "", *order]
    return {f"{path}.tmdl": "\n".join(lines) + "\n" for path, lines in files.items()}


def _lines(keyword: str, node: Object) -> Iterator[str]:
    if "description" in node:
        yield from (f"/// {line}".rstrip() for line in node["description"].split("\n"))
    head, value = f"{keyword} {_name(node['name'])}", _DEFAULT_PROPERTY.get(keyword, "")
    if keyword == "partition":
        yield f"{head} = {node['source']['type']}"
    elif value in node:
        yield from _assigned(head, node[value])
    else:
        yield head
    yield from _indented(_body(keyword, _without(node, "name", "description", value)))


def _body(keyword: str, node: Object) -> Iterator[str]:
    for key, value in node.items():
        if not isinstance(value, list):
            yield from _property(key, value, node)
    for key, value in node.items():
        if isinstance(value, list):
            yield from _children(key, value, keyword.startswith("perspective"))


def _property(key: str, value: object, node: Object) -> Iterator[str]:
    match key:
        case "ordinal" | "kind" | "fromTable" | "toTable":
            pass
        case "fromColumn" | "toColumn":
            yield f"{key}: {_name(node[key.replace('Column', 'Table')])}.{_name(node[key])}"
        case "column" | "sortByColumn":
            yield f"{key}: {_name(node[key])}"
        case "source":
            yield from _assigned(key, node[key]["expression"])
        case "translations":
            yield key
            yield from _indented(_lines("model", node[key]["model"]))
        case "translatedCaption":
            yield f"caption: {_text(node[key])}"
        case _ if isinstance(value, bool):
            yield key if value else f"{key}: false"
        case _:
            yield f"{key}: {_text(str(value))}"


def _children(kind: str, objects: list[Object], in_perspective: bool = False) -> Iterator[str]:
    keyword = f"perspective{_keyword(kind).title()}" if in_perspective else _keyword(kind)
    for each in objects:
        yield ""
        yield from _lines(keyword, each)


def _assigned(head: str, expression: str) -> list[str]:
    lines = expression.split("\n")
    if len(lines) == 1:
        return [f"{head} = {expression}"]
    return [f"{head} =", *_indented(_indented(lines))]


def _keyword(kind: str) -> str:
    return _KEYWORDS.get(kind, kind.removesuffix("s"))


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (line and f"\t{line}" for line in lines)


def _without(node: Object, *keys: str) -> Object:
    return {key: value for key, value in node.items() if key not in keys}


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else "'" + name.replace("'", "''") + "'"


def _text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
