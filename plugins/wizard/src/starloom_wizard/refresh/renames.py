"""Tells a renamed column from one that vanished while another appeared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from starloom_wizard.words import words_of

_SIMILAR = 0.8


def renames(
    before: Sequence[str],
    now: Sequence[str],
    pairs: Sequence[tuple[str, str]],
    has_its_values: Callable[[str, str], bool | None],
) -> dict[str, str]:
    """Map old names to new ones, choosing among the candidate `pairs`.

    If the old values are not known, the column's position and name decide. The last position proves
    nothing, because that is where databases add columns.
    """
    kept = set(before) & set(now)

    def neighbours(name: str, among: Sequence[str]) -> tuple[int, int]:
        position = among.index(name)
        return len(kept & set(among[:position])), len(kept & set(among[position:]))

    def is_likely(old: str, new: str) -> bool:
        if _letters(old) == _letters(new):
            return True
        place = neighbours(old, before)
        if place != neighbours(new, now):
            return _is_similar(old, new) and bool(has_its_values(old, new))
        is_proven = has_its_values(old, new)
        if is_proven is not None:
            return is_proven
        return place[1] > 0 or _is_similar(old, new)

    likely = [pair for pair in pairs if is_likely(*pair)]
    likely = [p for p in likely if _is_similar(*p) or not _has_rivals(likely, p)]
    return dict(pair for pair in likely if not _has_rivals(likely, pair))


def _has_rivals(pairs: Sequence[tuple[str, str]], pair: tuple[str, str]) -> bool:
    return any(other != pair and (other[0] == pair[0] or other[1] == pair[1]) for other in pairs)


def _letters(name: str) -> str:
    return "".join(words_of(name))


def _is_similar(old: str, new: str) -> bool:
    fewer, more = sorted((set(words_of(name)) for name in (old, new)), key=len)
    return fewer <= more or SequenceMatcher(None, _letters(old), _letters(new)).ratio() >= _SIMILAR
