"""Dotted paths into JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

MISSING: Any = object()
_OUTLINE_DEPTH = 3


def find(node: Any, path: str) -> Any:
    """Return the value at a path, or MISSING.

    A key may itself hold dots, as `@odata.nextLink` does. List items count from 1, and -1 is the
    last.
    """
    steps = path.split(".")
    for count in range(len(steps), 0, -1):
        key, child = ".".join(steps[:count]), MISSING
        if isinstance(node, dict):
            child = node.get(key, MISSING)
        elif isinstance(node, list) and key.isdecimal() and 1 <= int(key) <= len(node):
            child = node[int(key) - 1]
        elif isinstance(node, list) and key == "-1" and node:
            child = node[-1]
        if child is not MISSING:
            return find(child, ".".join(steps[count:])) if steps[count:] else child
    return MISSING


def replaced(node: Any, path: str, value: Any) -> Any:
    """Return a copy of an object with `value` at `path`, or MISSING if it has no such path."""
    if not isinstance(node, dict):
        return MISSING
    if path in node:
        return node | {path: value}
    key, _, rest = path.partition(".")
    child = replaced(node.get(key), rest, value)
    return MISSING if child is MISSING else node | {key: child}


def outline(node: Any, depth: int = _OUTLINE_DEPTH) -> Iterator[tuple[str, Any]]:
    """Yield the paths and values near the top of an object, without entering its lists."""
    if isinstance(node, dict) and depth:
        for key, value in node.items():
            yield key, value
            yield from ((f"{key}.{path}", inner) for path, inner in outline(value, depth - 1))
