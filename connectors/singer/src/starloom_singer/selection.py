"""Decides which of a stream's properties the tap is asked for."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from starloom import SourceError, names
from starloom_singer.schema import FieldPath, fields, paths
from starloom_singer.stream import Stream


def left_out(stream: Stream, columns: Collection[str], with_defaults: bool) -> set[FieldPath]:
    """Return the properties that `columns` do not need, except those that the tap always sends."""
    every = list(paths(stream.schema))
    automatic = {path for path in every if stream.metadata_of(path).get("inclusion") == "automatic"}
    named = _needed_for(stream, columns)
    keys = {(name,) for name in (*stream.key, stream.replication_key) if name}
    needed = {path[:end] for path in (*automatic, *keys) for end in range(1, len(path) + 1)}
    needed |= named
    exclusions = set(_exclusions(stream, every))
    ruled_out = {other for path, other in exclusions if path in needed}
    selected = set[FieldPath]()
    for path in every:
        is_offered = path[:-1] in selected if len(path) > 1 else with_defaults
        is_default = stream.metadata_of(path).get("selected-by-default") is not False
        if path in needed or (is_offered and is_default and path not in ruled_out):
            selected.add(path)
    for path, other in sorted(exclusions):
        if {path, other} <= selected and not {path, other} <= automatic | keys:
            raise SourceError(
                f"The tap cannot send '{'_'.join(path)}' together with '{'_'.join(other)}'. List "
                "the `columns` to load, without one of them.",
                at=("columns",),
            )
    return (set(every) - selected) | stream.unsupported


def _needed_for(stream: Stream, columns: Iterable[str]) -> set[FieldPath]:
    every, needed = list(paths(stream.schema)), set[FieldPath]()
    typed = {field.path for field in fields(stream.schema) if field.type}
    by_name: dict[str, list[FieldPath]] = {}
    for path in every:
        by_name.setdefault(names.fold("_".join(map(str.strip, path))), []).append(path)
    for column in map(names.fold, columns):
        # A repeated name gets a number, and an object may have members that the schema omits.
        found = by_name.get(column) or [
            path
            for name, same_name in by_name.items()
            for path in same_name
            if name == re.sub(r"_\d+$", "", column)
            or (column.startswith(f"{name}_") and path not in typed)
        ]
        needed.update(path[:end] for path in found for end in range(1, len(path) + 1))
    return needed


def _exclusions(stream: Stream, every: list[FieldPath]) -> Iterator[tuple[FieldPath, FieldPath]]:
    """Yield the pairs of properties that cannot be selected together, in both orders.

    Taps name the other property either by its breadcrumb or by its name.
    """
    for path in every:
        for each in stream.metadata_of(path).get("fieldExclusions") or []:
            other = tuple(each[1::2]) if isinstance(each, list) else (str(each),)
            if other != path:
                yield from ((path, other), (other, path))
