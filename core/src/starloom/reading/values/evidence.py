"""Records what each file shows about a column, and chooses notations from all that evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from starloom.reading.values.shape import Shape

POINT, COMMA = "decimal point", "decimal comma"
DAY_FIRST, MONTH_FIRST, SHORT_YEAR = "day first", "month first", "two-digit year"
_RIVALS = {POINT: COMMA, COMMA: POINT, DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}

Place = tuple[str, str, str | None]
"""Identifies a file or a table by its source's code, its table and its file name."""


@dataclass(frozen=True)
class Evidence:
    """What the values of one file, or of one table, show about one column."""

    shape: Shape
    shown: str | None = None
    """The notation that the values prove, by ruling out its rival."""
    assumed: str | None = None
    """The notation that was assumed without proof, if its rival would give other values."""
    has_comma: bool = False
    """Whether one of the ambiguous values has a comma, as in `1,234`."""


class Conventions:
    """Chooses between rival notations. The choice does not depend on which run read which file."""

    def __init__(
        self, shown: Iterable[tuple[Place, str, str]], delimiters: Mapping[Place, str | None]
    ) -> None:
        """`shown` lists the notation that each place proves for a column. An unknown delimiter is
        None."""
        self._delimiters = delimiters
        self._in_files: dict[Place, set[str]] = defaultdict(set)
        self._in_dialects: dict[tuple[str, str | None], set[tuple[str, str]]] = defaultdict(set)
        self._shown = list(shown)
        for place, column, notation in self._shown:
            self._in_files[place].add(notation)
            self._in_dialects[place[0], delimiters.get(place)].add((column, notation))
        self._mixed = {
            (place[0], notation)
            for place, notations in self._in_files.items()
            for notation in notations
            if _RIVALS.get(notation) in notations
        }
        """The sources, with a notation, in which one file has columns of both it and its rival."""
        self._has_commas = any(COMMA in notations for notations in self._in_files.values())

    def choose(self, place: Place, column: str, notation: str, may_be_plain: bool) -> str | None:
        """Return this notation or its rival, or None if the evidence is missing or divided.

        With `may_be_plain`, values such as `1.234` have a decimal point unless there is a reason to
        doubt it.
        """
        delimiter, pair = self._delimiters.get(place), {notation, _RIVALS.get(notation, notation)}
        alike = {
            each
            for (code, other), shown in self._in_dialects.items()
            if code == place[0] and (other == delimiter or None in (other, delimiter))
            for each in shown
        }
        in_file = pair & self._in_files.get(place, set())
        in_column = pair & {each for name, each in alike if name == column}
        in_dialect = pair & {each for _, each in alike}
        shown = in_file or in_column or in_dialect
        # Other columns are no evidence once a file has shown that its columns differ. Nor are they
        # in a comma-separated file, where `1,2` may be a list.
        if (place[0], notation) in self._mixed:
            shown = in_column
        elif delimiter == "," and shown == {COMMA}:
            shown = in_column & shown
        if len(shown) == 1:
            return shown.pop()
        is_doubtful = (
            bool(in_dialect) or delimiter == ";" or (delimiter != "," and self._has_commas)
        )
        return POINT if may_be_plain and POINT in pair and not is_doubtful else None

    def disagreements(self, places: Collection[Place]) -> dict[str, str]:
        """For each column, describe one of these files and a similar file that uses the rival
        notation."""

        def group(place: Place, column: str, notation: str | None) -> object:
            return place[0], self._delimiters.get(place), column, notation

        examples = {group(*each): each[0] for each in self._shown}
        return {
            column: f"{notation} in {place[2] or place[1]}, {rival} in {other[2] or other[1]}"
            for place, column, notation in self._shown
            if place in places
            if (other := examples.get(group(place, column, rival := _RIVALS.get(notation))))
        }
