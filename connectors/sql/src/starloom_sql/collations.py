"""Infers a collation's rules from the order in which the database sorts a list of samples.

The collation's name is not enough: `latin1_swedish_ci` treats Ü as Y, and `utf8mb4_general_ci`
treats ß as s.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from functools import cache
from itertools import groupby
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import sqlalchemy as sa

from starloom import Collation
from starloom_sql.columns import number

PADDED = Collation(pads=True)
GUID = Collation(ignores_case=True, is_uniform=True)
ASCII_CASE = Collation(replacements=tuple(zip(ascii_uppercase, ascii_lowercase, strict=True)))
ASCII = r"\t\n\r -~"
WIDTH = 4
"""This is the length of the longest sample."""

# These blocks hold Latin, Greek, Cyrillic, Armenian, Hebrew, Arabic, Devanagari, Thai, punctuation,
# currencies, kana, ligatures, and full-width and half-width letters.
_BLOCKS = (
    (0x20, 0x7E), (0xA0, 0x6FF), (0x900, 0x97F), (0xE00, 0xE7F), (0x1E00, 0x1EFF), (0x2000, 0x206F),
    (0x20A0, 0x20BF), (0x3000, 0x30FF), (0xFB00, 0xFB06), (0xFEFF, 0xFEFF), (0xFF01, 0xFF9F),
)  # fmt: skip
# No collation treats two different ideographs or Hangul syllables as equal.
_DISTINCT = "\u4e00-\u9fff\uac00-\ud7a3"
_PAIRS = ("aa", "ae", "dz", "ff", "fi", "fl", "ij", "lj", "nj", "oe", "ss", "st", "th", "ue")
_LAST_LATIN, _PRIVATE_USE = "\u017f", 0xF0000


@cache
def _characters() -> list[str]:
    """Return the characters to test. One that expands to several must be one of the pairs."""
    found = []
    for first, last in _BLOCKS:
        for character in map(chr, range(first, last + 1)):
            plain = unicodedata.normalize("NFKC", character)
            is_assigned = unicodedata.category(character) != "Cn"
            if is_assigned and (len(plain) == 1 or plain.lower() in _PAIRS):
                found.append(character)
    return found


def _texts() -> list[str]:
    return ["", *_characters(), *_PAIRS, *map(str.upper, _PAIRS)]


def _sample(text: str) -> str:
    """Wrap it in letters, so that a space is not padding and an accent has a base letter."""
    return f"q{text}q"


def samples() -> list[str]:
    return [*map(_sample, _texts())]


def joined_samples() -> str:
    """Return all samples as one string, each padded to WIDTH characters."""
    return "".join(each.ljust(WIDTH) for each in samples())


def sample_numbers() -> sa.Subquery:
    """Return a subquery that numbers the samples from 0, in the column `n`."""
    rows = [sa.select(number(value).label("n")) for value in range(16)]
    ones, sixteens, more = (sa.union_all(*rows).subquery(f"d{place}") for place in range(3))
    n = ones.c.n + sixteens.c.n * number(16) + more.c.n * number(256)
    digits = ones.join(sixteens, number(1) == number(1)).join(more, number(1) == number(1))
    return (
        sa.select(n.label("n")).select_from(digits).where(n < number(len(samples()))).subquery("s")
    )


def infer_collation(ranks: Mapping[str, Any], pads: bool) -> Collation | None:
    """`ranks` has a sort key for each sample that the character set can hold."""
    rank = {text: ranks[_sample(text)] for text in _texts() if _sample(text) in ranks}
    ignores_case = rank["a"] == rank["A"] and rank.get("é") == rank.get("É")
    replacements: dict[str, str] = {}
    for _, group in groupby(
        sorted(rank, key=lambda t: (rank[t], _preference(t))), rank.__getitem__
    ):
        first, *others = group
        # A private-use character stands in, so that lower-casing cannot merge it with another
        # group.
        if ignores_case and first != first.lower():
            others, first = [first, *others], chr(_PRIVATE_USE + ord(first[0]))
        replacements |= {each: first for each in others if len(each) == 1}
    if not replacements:
        return PADDED if pads else None
    plain = [text for text in rank if len(text) == 1 and text not in replacements]
    return Collation(
        ignores_case=ignores_case,
        pads=pads,
        replacements=tuple(sorted(replacements.items())),
        order="".join(sorted((c for c in plain if c <= _LAST_LATIN), key=rank.__getitem__)),
        known=_known(replacements),
    )


def _preference(text: str) -> tuple[object, ...]:
    return bool(text), not text.isascii(), len(text), text != text.lower(), text


def _known(replacements: Mapping[str, str]) -> str:
    """Return the characters whose rules are known, as the ranges of a regular expression.

    A significant accent is left out, because it may combine with the character before it.
    """
    known = [c for c in _characters() if not "\u0300" <= c <= "\u036f" or replacements.get(c) == ""]
    ranges: list[list[int]] = []
    for code in (ord(character) for character in known if not character.isascii()):
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    return ASCII + "".join(f"{chr(first)}-{chr(last)}" for first, last in ranges) + _DISTINCT
