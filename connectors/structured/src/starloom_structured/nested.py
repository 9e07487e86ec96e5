"""What the formats with nested records share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from pydantic import Field

from starloom import ReadRequest
from starloom.files import FileSource

_MOST_LISTED = 12


class NestedSource(FileSource):
    flatten: bool = Field(
        True, description="Turns objects into `parent_child` columns instead of JSON."
    )


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in islice(names, _MOST_LISTED)) or "nothing"


def warn_of_envelope(record: Any, separator: str, request: ReadRequest, *above: str) -> None:
    """Warn if the file is one record that holds a list of objects, which are probably the real
    rows."""
    if path := next(_lists_of_objects(record, above), None):
        request.warn(
            "The whole file is read as one row. If the rows are the items of "
            f"'{path[-1]}', set `records: {separator.join(path)}`."
        )


def _lists_of_objects(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lists_of_objects(item, (*path, key))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield path
