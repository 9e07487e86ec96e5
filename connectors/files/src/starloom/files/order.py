"""Orders file names as a person would, and detects pairs whose order the names do not show."""

from __future__ import annotations

import fnmatch
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from starloom import PartOrder
from starloom.files.name_dates import CONVENTIONS, MONTH, Date, find_dates, possible_conventions

_KEYWORDS = (*CONVENTIONS, "alphabetical")
"""The entries of `file_order` that are keywords and not globs."""

_Token = tuple[str, int] | tuple[str, int, str]
"""A piece of a name, as its kind and its value. Two tokens can be compared only if they are of the
same kind and are not words."""

_NOT_NEWER = frozenset({
    "archive", "archived", "backup", "bad", "bak", "before", "bkp", "copy", "draft", "initial",
    "obsolete", "old", "older", "orig", "original", "partial", "prelim", "preliminary", "prev",
    "previous", "prior", "provisional", "sample", "superseded", "temp", "test", "tmp", "wrong",
})  # fmt: skip
_EXTENSION = re.compile(r"(?:\.([a-z]{2,8}))?(?:\.(?:gz|bz2|xz|zip|zst|lz4))?$")
_RANDOM = re.compile(
    r"(?<![0-9a-f])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[0-9]*[a-f])[0-9a-f]{16,})"
)
"""Matches a UUID or a hash, whose digits must not be compared as numbers."""
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop", "-")
_TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+")
_DIGIT = re.compile("[0-9]")


class _Key(NamedTuple):
    rank: int
    date: Date
    rest: tuple[_Token, ...]


class FileOrder(PartOrder):
    """Orders names by the dates and numbers in them. Any source may return it from
    `order_parts`."""

    def __init__(self, names: Iterable[str], rule: Sequence[str] = ()) -> None:
        """`rule` is the pipeline's `file_order`: keywords such as `day_first`, and globs from first
        to last."""
        self._rule = list(rule)
        globs = [entry.lower() for entry in rule if entry not in _KEYWORDS]
        stems = {name: _stem(name) for name in names}
        ranks = {name: _rank(name, globs) for name in stems}
        self._parses = [
            {name: _Key(ranks[name], *parsed[stem]) for name, stem in stems.items()}
            for parsed in _parses(set(stems.values()), [c for c in rule if c in CONVENTIONS])
        ]
        # Where the order is open, the names are in alphabetical order.
        self.names = sorted(stems, key=self._sort_key)

    def decides(self, earlier: str, later: str) -> bool:
        """Return whether `earlier` comes first however the dates in the names are read."""
        if "alphabetical" in self._rule:
            return self._sort_key(earlier) < self._sort_key(later)
        return all(_precedes(keys[earlier], keys[later]) for keys in self._parses)

    @cached_property
    def is_decided(self) -> bool:
        """Whether the order of every pair of names is certain."""
        return all(self.decides(*pair) for pair in pairwise(self.names))

    def advice(self, one: str, other: str) -> str:
        """Return a sentence that says how to settle the order of two files with `file_order`."""
        advice = self._advice_on_rule(one, other)
        if posixpath.basename(one) != posixpath.basename(other):
            return advice
        return f"If the file was moved, `starloom unload --file` its former name. If not: {advice}"

    def _advice_on_rule(self, one: str, other: str) -> str:
        first, last = sorted((one, other), key=self._sort_key)
        if len(self._parses) > 1:
            winners = {}
            for convention in CONVENTIONS:
                order = FileOrder(self.names, [*self._rule, convention])
                if order.decides(first, last) or order.decides(last, first):
                    winners[convention] = last if order.decides(first, last) else first
            dates = find_dates({_stem(first), _stem(last)}).values()
            ways = [
                f"`{convention}` ('{winner}' wins)"
                for convention, winner in reversed(winners.items())
                if any(convention in date.by_convention for found in dates for date in found)
            ]
            if len(ways) > 1:
                return f"Say how the dates are written: set `file_order` to {' or '.join(ways)}."
        return (
            "Set `file_order` to a list of globs in which the later file wins, such as "
            f"['{first}', '{last}'], or to `alphabetical`, by which '{last}' wins."
        )

    def _sort_key(self, name: str) -> tuple[_Key, str, str]:
        return self._parses[0][name], name.lower(), name


def _rank(name: str, globs: Sequence[str]) -> int:
    """Return the position of the first glob that matches the name, or -1 if none does."""
    # An exact entry goes first. Otherwise `a.csv` would also capture `new/a.csv`.
    if name.lower() in globs:
        return globs.index(name.lower())
    spellings = (name.lower(), posixpath.basename(name).lower()) if globs else ()
    for rank, glob in enumerate(globs):
        if any(glob == text or fnmatch.fnmatchcase(text, glob) for text in spellings):
            return rank
    return -1


def _stem(name: str) -> str:
    """Remove what has no bearing on the order: the extension, and folders without a number or
    month."""
    name = unicodedata.normalize("NFKC", name).lower()
    *folders, file = _RANDOM.sub(lambda found: found[0].translate(_AS_LETTERS), name).split("/")
    extension = _EXTENSION.search(file)
    if extension and extension[1] not in _NOT_NEWER and not MONTH.match(extension[1] or ""):
        file = file[: extension.start()]
    return "/".join([*(f for f in folders if _DIGIT.search(f) or MONTH.search(f)), file])


_ParsedNames = dict[str, tuple[Date, tuple[_Token, ...]]]
"""Maps each stem to its first date and the tokens of the rest of it."""


def _parses(stems: set[str], given: Sequence[str]) -> list[_ParsedNames]:
    """Parse the stems once for each date convention that fits them."""
    found = find_dates(stems)
    pieces = {}
    for stem, dates in found.items():
        edges = [0, *sorted(edge for d in dates for span in d.spans for edge in span), len(stem)]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        pieces[stem] = tuple([t for start, end in gaps for t in _tokens(stem[start:end])])
    parses = []
    for way in possible_conventions((d for dates in found.values() for d in dates), given):
        parsed: _ParsedNames = {}
        for stem, dates in found.items():
            first, *others = [date.read(way) for date in dates] or [()]
            parsed[stem] = first, (*pieces[stem], *(unit for date in others for unit in date))
        parsed = _with_sequels(parsed)
        parses += [parsed, *_across_new_year(parsed)]
    return parses


def _tokens(text: str) -> list[_Token]:
    tokens: list[_Token] = []
    for token in _TOKEN.findall(text):
        if token[0] <= "9":
            digits = token.lstrip("0")
            tokens.append(("number", len(digits), digits))
        else:
            tokens.append(("text", 0, token))
    return tokens


def _with_sequels(parsed: _ParsedNames) -> _ParsedNames:
    """If there is a file `jan`, read `jan_2` as a second January file and not as 2 January."""
    if len({len(date) for date, _ in parsed.values()} - {0}) < 2:
        return parsed
    stems_of = defaultdict(set)
    for stem, (date, _) in parsed.items():
        stems_of[date].add(stem)
    extended = dict(parsed)
    for stem, (date, rest) in parsed.items():
        periods = (date[:size] for size in range(1, len(date)) if date[:size] in stems_of)
        starts = (stem[:n] for p in periods for n in range(len(stem)) if stem[:n] in stems_of[p])
        if start := next(starts, None):
            period, shared = parsed[start]
            extended[stem] = period, (*shared, *date[len(period) :], *rest[len(shared) :])
    return extended


def _across_new_year(parsed: _ParsedNames) -> list[_ParsedNames]:
    """Add the order that crosses New Year: without years, `nov` and `dec` may precede `jan`."""
    yearless = {
        stem: dict(date) for stem, (date, _) in parsed.items() if date and date[0][0] == "h"
    }
    months = {stem: units["m"] for stem, units in yearless.items() if "m" in units}
    missing = set(range(1, 13)) - set(months.values())
    if not missing or missing & {1, 12}:
        return []
    moved = {
        stem: ((("h", 3), *parsed[stem][0][1:]), parsed[stem][1])
        for stem, month in months.items()
        if month < max(missing)
    }
    return [parsed | moved]


def _precedes(one: _Key, other: _Key) -> bool:
    if one.rank != other.rank:
        return one.rank < other.rank
    if one.date != other.date:
        return bool(_first_difference(one.date, other.date))
    # A copy or a draft may be older than a file with a higher number, but we never take it as the
    # newer one.
    if not _draft_words(other.rest) <= _draft_words(one.rest):
        return False
    is_less = _first_difference(one.rest, other.rest)
    return len(one.rest) < len(other.rest) if is_less is None else is_less


def _first_difference(one: Sequence[_Token], other: Sequence[_Token]) -> bool | None:
    """Return whether the first token that differs puts `one` first, or None if none differs."""
    for left, right in zip(one, other, strict=False):
        if left != right:
            return left[0] == right[0] and left < right and not (_is_word(left) or _is_word(right))
    return None


def _is_word(token: _Token) -> bool:
    text = str(token[-1])
    return token[0] == "text" and not (len(text) == 1 and text.isascii())


def _draft_words(tokens: Iterable[_Token]) -> set[int | str]:
    return {token[-1] for token in tokens if token[-1] in _NOT_NEWER}
