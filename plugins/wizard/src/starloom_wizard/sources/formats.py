"""Finds the installed source type that reads a file."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Any

import starloom

_COMPRESSED = re.compile(r"\.(?:gz|bz2|xz|zst|lz4|zip)$", re.IGNORECASE)
_PROSE = re.compile(r"(?:read_?me|licen[cs]e|copying|notice|changelog)(?:[-_ ].*)?\.txt", re.I)
_SQLITE = b"SQLite format 3\0"


@cache
def source_types() -> dict[str, Any]:
    return starloom.offered("source")


def suffixes() -> dict[str, str]:
    """Map each file extension to the source type that reads it."""
    return {
        suffix: name
        for name, type_ in source_types().items()
        if issubclass(type_, starloom.FileSource)
        for suffix in type_.suffixes
    }


def split_extension(name: str) -> tuple[str, str | None]:
    """Return the name without its extension, and the source type for that extension."""
    unpacked = _COMPRESSED.sub("", name)
    for suffix, type_ in sorted(suffixes().items(), key=lambda each: -len(each[0])):
        if unpacked.lower().endswith(suffix):
            return unpacked[: -len(suffix)], type_
    return name, None


def is_documentation(name: str) -> bool:
    return bool(_PROSE.fullmatch(name.rpartition("/")[2]))


def is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE
