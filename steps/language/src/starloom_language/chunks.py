"""Splits text that is longer than a service accepts into chunks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# Azure counts graphemes, and a text never has more graphemes than characters.
LONGEST = 5_120
_BREAKS = [re.compile(r"[.!?]\s+|[\n。]"), re.compile(r"\s+")]


class Chunk(NamedTuple):
    start: int
    text: str


def split(text: str, overlap: int = 0) -> list[Chunk]:
    """Split the text, omitting blank chunks. A span no longer than `overlap` is whole in one."""
    return [chunk for chunk in _chunks(text, overlap) if chunk.text.strip()]


def _chunks(text: str, overlap: int) -> Iterator[Chunk]:
    start = 0
    while len(text) - start > LONGEST:
        end = _last_break(text, start + LONGEST // 2, start + LONGEST)
        yield Chunk(start, text[start:end])
        start = _last_break(text, end - 2 * overlap, end - overlap)
    yield Chunk(start, text[start:])


def _last_break(text: str, earliest: int, latest: int) -> int:
    """Return the last end of a sentence in the range, or else of a word, or else `latest`."""
    for pattern in _BREAKS:
        ends = [found.end() for found in pattern.finditer(text, earliest, latest)]
        if ends:
            return ends[-1]
    return latest
