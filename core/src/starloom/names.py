"""Names match without regard to case, and a wrong one is answered with the nearest right one."""

from __future__ import annotations

import difflib
import re
import shlex
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from starloom.errors import ModelError

__all__ = [
    "SAMPLE_ROWS",
    "command",
    "counted",
    "distinct",
    "find",
    "fold",
    "listed",
    "nearest",
    "repeated",
    "resolve",
    "shown",
    "suggest",
    "with_samples",
]

SAMPLE_ROWS = 5
"""How many faulty rows a message shows."""
_MOST_LISTED = 12
_LONGEST_VALUE = 80


def fold(name: str) -> str:
    """Return the case-folded form in which names are compared."""
    return unicodedata.normalize("NFC", name).lower()


def find(name: str, known: Iterable[str]) -> str | None:
    """Return the spelling that `name` has among `known`, in any letter case, or None."""
    folded = fold(name)
    return next((candidate for candidate in known if fold(candidate) == folded), None)


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the name among `known` that is most like `name`, or None if none is close."""
    spellings = {fold(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(fold(name), spellings, n=1, cutoff=0.6)
    return spellings[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of the `known` names, or else lists them."""
    known = list(known)
    if match := nearest(name, known):
        return f"Did you mean '{match}'?"
    return f"Choose from {listed(known)}." if known else "There are none."


def listed(names: Iterable[str]) -> str:
    """Quote and join the names for a message. A long list is shortened."""
    quoted = [f"'{name}'" for name in names]
    rest = len(quoted) - _MOST_LISTED
    return ", ".join(quoted[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def command(*words: str) -> str:
    """Join the words into a command for this system's shell, to show in a message."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w=:./\\-]+", word) else '"' + word.replace('"', '""') + '"'
        for word in words
    )


def resolve(name: str, known: Iterable[str], what: str) -> str:
    """Like `find`, but an unknown name is a model error."""
    known = list(known)
    found = find(name, known)
    if found is None:
        raise ModelError(f"There is no {what} '{name}'. {suggest(name, known)}")
    return found


def repeated(names: Iterable[str]) -> list[str]:
    """Return each name that repeats an earlier one, in any letter case."""
    seen: set[str] = set()
    again = []
    for name in names:
        if fold(name) in seen:
            again.append(name)
        seen.add(fold(name))
    return again


def distinct(labels: Sequence[str], reserved: Iterable[str] = ()) -> list[str]:
    """Make column names unique. An empty name becomes `column_N`, and a name that is repeated or
    `reserved` gets `_2`, `_3` and so on."""
    given = {fold(label) for label in labels}
    taken = {fold(name) for name in reserved}
    result = []
    for position, label in enumerate(labels, 1):
        stem = name = label or f"column_{position}"
        count = 1
        while fold(name) in taken or (name != label and fold(name) in given):
            count += 1
            name = f"{stem}_{count}"
        taken.add(fold(name))
        result.append(name)
    return result


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in `2 rows`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def shown(value: object) -> str:
    """Return a value as a message shows it. Text is quoted, and a long value is cut."""
    if value is None:
        return "NULL"
    text = str(value)
    if len(text) > _LONGEST_VALUE:
        text = text[:_LONGEST_VALUE] + "..."
    return repr(text) if isinstance(value, str) else text


def with_samples(heading: str, samples: list[str], count: int, hint: str) -> str:
    """Return a message that lists some of `count` faulty rows, between a heading and a hint."""
    more = [f"... and {count - len(samples):,} more"] if count > len(samples) else []
    return "\n".join([heading, *(f"  {line}" for line in [*samples, *more]), hint]).rstrip()
