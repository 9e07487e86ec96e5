"""Cuts JSON Lines into blocks, each of which becomes a batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, count, repeat
from typing import TextIO

from starloom import DataError
from starloom.batches import BATCH_ROWS, limits

BLANK = "\ufeff \t\r\n"
_READ_CHARACTERS = 2**18
_BLOCK_CHARACTERS = 2**26


@dataclass(frozen=True)
class Block:
    """Some lines that are not blank, without their line ends."""

    numbers: list[int]
    lines: list[str]
    unended: int | None = None
    """The number of the file's last line, if that has no line end."""


def blocks_of(file: TextIO) -> Iterator[Block]:
    """Yield at least one block, even for an empty file."""
    numbers, lines = list[int](), list[str]()
    last, size, is_ended = 0, 0, True
    while text := file.read(_READ_CHARACTERS):
        if size > _BLOCK_CHARACTERS and lines:
            yield Block(numbers, lines)
            numbers, lines, size = [], [], 0
        text += file.readline(limits.FIELD_BYTES + 1)
        more = text.split("\n")
        if is_ended := not more[-1]:
            more.pop()
        filled = list(map(str.strip, more, repeat(BLANK)))
        numbers += compress(count(last + 1), filled)
        lines += compress(more, filled)
        last, size = last + len(more), size + len(text)
        if len(more[-1]) + is_ended > limits.FIELD_BYTES:
            megabytes = limits.FIELD_BYTES // limits.MEGABYTE
            raise DataError(f"Line {last} is longer than {megabytes} MB, which is the limit.")
        while len(lines) > BATCH_ROWS:
            yield Block(numbers[:BATCH_ROWS], lines[:BATCH_ROWS])
            numbers, lines, size = numbers[BATCH_ROWS:], lines[BATCH_ROWS:], 0
    yield Block(numbers, lines, None if is_ended else last)
