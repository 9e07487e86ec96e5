"""A source's rules for comparing text, and the SQL that applies them in the warehouse."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom.sql.trees import Node, template

if TYPE_CHECKING:
    import pyarrow as pa

_FIELD_KEY = b"starloom.collation"
# Engines disagree on the lower case of these two.
_CONTEXTUAL = "İΣ"
# These are the last Western European letter, the last Latin letter and the last character of all.
_LIST_ENDS = ("\u00ff", "\u017f", "\U0010ffff")
_ACCENTS = "[\u0300-\u036f]"


@dataclass(frozen=True)
class Collation:
    """How a source compares the text in a column. Keys, relationships and conditions follow it.

    Two texts are equal if they are the same after replacing characters, lowering case and trimming.
    """

    ignores_case: bool = False
    """Whether upper and lower case are equal."""
    pads: bool = False
    """Whether trailing spaces are ignored, as with SQL's PAD SPACE."""
    replacements: tuple[tuple[str, str], ...] = field(default=(), repr=False, hash=False)
    """Each pair is a character and the text that it equals. That text is empty if it is ignored."""
    order: str = field(default="", repr=False)
    """The characters that remain after folding, in the order that the source sorts them."""
    known: str = field(default="", repr=False)
    """The characters for which these rules are known to be complete, written as in the brackets of
    a regular expression. If it is empty, the rules cover all characters."""
    is_uniform: bool = False
    """Whether the source always writes equal values the same way, as it does GUIDs. The collation
    is then needed only to compare them with other text."""

    def __str__(self) -> str:
        return self._written

    @staticmethod
    @lru_cache(maxsize=64)
    def parse(written: str) -> Collation:
        """Read a collation from the text that `str` gives for it."""
        parts = json.loads(written)
        return Collation(**parts | {"replacements": tuple(map(tuple, parts["replacements"]))})

    @property
    def metadata(self) -> dict[bytes, bytes]:
        """The metadata to put in the Arrow field of a column that has this collation."""
        return {_FIELD_KEY: str(self).encode()}

    @staticmethod
    def of(column: pa.Field) -> Collation | None:
        """Return the collation in an Arrow field's metadata, or None if there is none."""
        written = (column.metadata or {}).get(_FIELD_KEY)
        return Collation.parse(written.decode()) if written else None

    def folded(self, text: Node, meets: Sequence[Node] = (), trims: bool = True) -> Node:
        """Return SQL that normalises `text`, so that equal texts become identical.

        If `meets` lists everything that the text is compared with, the SQL may be simpler.
        """
        replacements = self._replacements
        if text.is_string and replacements.keys().isdisjoint(text.name):
            replacements = {}
        elif meets and all(self._stays_ascii(each) for each in meets):
            replacements = _leading_to_ascii(replacements)
        node = _replaced_where_needed(text, replacements)
        node = exp.Lower(this=node) if self.ignores_case else node
        return template("rtrim(:text, ' ')", text=node) if self.pads and trims else node

    def sortable(self, text: Node) -> Node:
        """Return SQL for a text that sorts by code point as the source would sort `text`."""
        places = zip(self.order, sorted(self.order), strict=True)
        return _replaced(self.folded(text), {old: new for old, new in places if old != new})

    def pattern(self, text: Node) -> Node:
        """Return a LIKE pattern that matches the folded texts which `text` may equal.

        The pattern is NULL if all the characters of the text are `known`.
        """
        unknown = f"[^{self.known}]"
        return template(
            "CASE WHEN regexp_matches(:text, :unknown) THEN regexp_replace(:folded, :run, '%', 'g')"
            " END",
            text=text,
            folded=self.folded(text),
            unknown=unknown,
            run=f".{_ACCENTS}+|{unknown}",
        )

    def _stays_ascii(self, text: Node) -> bool:
        return text.is_string and all(self._replacements.get(c, c).isascii() for c in text.name)

    @cached_property
    def _written(self) -> str:
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))

    @cached_property
    def _replacements(self) -> dict[str, str]:
        """Return the replacements, except those that lowering the case makes anyway."""
        return {
            old: new
            for old, new in self.replacements
            if not self.ignores_case or old.lower() != new or old in _CONTEXTUAL
        }


def _character_class(characters: Iterable[str]) -> str:
    """Write the characters as they would stand in the brackets of a regular expression."""

    def escaped(code: int) -> str:
        character = chr(code)
        return f"\\{character}" if character in "\\]-^[&" else character

    codes = enumerate(sorted(set(map(ord, characters))))
    runs = ([code for _, code in run] for _, run in groupby(codes, lambda each: each[1] - each[0]))
    return "".join("-".join(map(escaped, dict.fromkeys([run[0], run[-1]]))) for run in runs)


def _leading_to_ascii(replacements: Mapping[str, str]) -> dict[str, str]:
    """Keep only the replacements that can change whether a text equals an ASCII text."""
    return {old: new for old, new in replacements.items() if new.isascii() or old.lower() < "\x80"}


def _replaced_where_needed(text: Node, replacements: Mapping[str, str]) -> Node:
    """Apply the shortest list that covers each text, because every listed character costs time."""
    if not replacements:
        return text.copy()
    lists = [{old: new for old, new in replacements.items() if old <= end} for end in _LIST_ENDS]
    choice = exp.case()
    for made, shorter in pairwise([*reversed(lists), {}]):
        if sought := made.keys() - shorter.keys():
            pattern = f"[{_character_class(sought)}]"
            has_one = template("regexp_matches(:text, :pattern)", text=text, pattern=pattern)
            choice.when(has_one, _replaced(text, made), copy=False)
    return choice.else_(text.copy(), copy=False)


def _replaced(text: Node, replacements: Mapping[str, str]) -> Node:
    node = text.copy()
    # `translate` drops the characters that its second list is too short for.
    single = {old: new for size in (1, 0) for old, new in replacements.items() if len(new) == size}
    if single:
        old, new = "".join(single), "".join(single.values())
        node = template("translate(:text, :old, :new)", text=node, old=old, new=new)
    for old, new in replacements.items():
        if len(new) > 1:
            node = template("replace(:text, :old, :new)", text=node, old=old, new=new)
    return node
