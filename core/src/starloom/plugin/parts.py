"""What a source tells the loader about its parts: their order, and whether they have moved."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from starloom.plugin.request import Part


class PartOrder:
    """The order of a table's parts. Where two parts have the same key, the later part wins.

    This class sorts the names, and compares runs of digits as numbers: `part-9` is before
    `part-10`. A subclass may order them otherwise, and may leave the order of a pair open.
    """

    names: list[str]
    """The names of all the parts, from first to last."""

    def __init__(self, names: Iterable[str]) -> None:
        """The result must depend only on the set of names, never on the order they come in."""
        self.names = sorted(set(names), key=_natural_key)

    @property
    def is_decided(self) -> bool:
        """Whether `decides` is true for every pair in `names`."""
        return True

    def decides(self, earlier: str, later: str) -> bool:
        """Return whether it is certain that `earlier` comes before `later`. If it is not, and the
        two parts have different rows for one key, the run stops."""
        return _natural_key(earlier) < _natural_key(later)

    def advice(self, one: str, other: str) -> str:
        """Return a sentence that tells the user how to settle the order of an open pair."""
        return "Rename one of them."


@dataclass(frozen=True)
class Listing:
    """The parts of one table, as they were stored or as they are now."""

    table: str
    """The table's name in the model."""
    parts: tuple[Part, ...]
    """Its parts, with their versions."""
    period: str
    """What `Source.location_period` returned at that time."""


@dataclass(frozen=True)
class PartMove:
    """How the stored parts of a table are to be renamed after an edit of the model."""

    old_prefix: str
    """The start of each stored name, which is removed."""
    new_prefix: str
    """What is put in its place."""
    table: str | None = None
    """The table to keep the parts under, if they do not belong to the present one."""


def _natural_key(name: str) -> tuple[list[str | int], str]:
    pieces = re.split("([0-9]+)", name)
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], name
