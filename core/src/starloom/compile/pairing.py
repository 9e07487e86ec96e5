"""Finds the pairs of own and related columns that a relationship compares."""

from __future__ import annotations

from starloom import names
from starloom.errors import ModelError
from starloom.model.paths import Hop
from starloom.plugin.collation import Collation
from starloom.plugin.relation import Column, Relation

SOURCE = "_source"
Pair = tuple[Column, Column]


def match_pairs(hop: Hop, own: Relation, related: Relation, key: list[str]) -> list[Pair]:
    """If `match` is a list, its columns are paired with those of `key`, in order.

    Pipelines that merge several sources also match on `_source`.
    """
    match = hop.relationship.match
    merged = bool(own.find(SOURCE)) and SOURCE in key
    if isinstance(match, list):
        mine = [name for name in match if not (merged and names.fold(name) == SOURCE)]
        theirs = [name for name in key if not (merged and name == SOURCE)]
        if match and len(mine) != len(theirs):
            has = f"the key {names.listed(theirs)}" if theirs else "no key"
            raise ModelError(
                f"`match` names {names.counted(len(mine), 'column')}, but '{hop.target}' has "
                f"{has}. "
                "Match its key column by column, or write `match: {own: related}`."
            )
        match = dict(zip(mine, theirs, strict=False))
    if merged and not names.find(SOURCE, match.values()):
        match = {SOURCE: SOURCE} | match
    return [pair(hop, own.column(mine), related, theirs) for mine, theirs in match.items()]


def pair(hop: Hop, mine: Column, related: Relation, name: str) -> Pair:
    theirs = related.find(name)
    if theirs is None:
        raise ModelError(
            f"'{hop.target}' has no column '{name}'. {names.suggest(name, related.names)}"
        )
    if not mine.type.compares_with(theirs.type):
        raise ModelError(
            f"'{mine.name}' is {mine.type}, but '{theirs.name}' of '{hop.target}' is "
            f"{theirs.type}, "
            "so they cannot match. Declare the same type for both in `types`."
            f"{mine.type.note}{theirs.type.note}"
        )
    return mine, theirs


def collation_between(mine: Column, theirs: Column) -> Collation | None:
    """Return the collation to compare by. The related column's wins, as in a foreign key."""
    is_text = mine.type.kind == theirs.type.kind == "text"
    are_uniform = mine.collation == theirs.collation and not theirs.has_spellings
    return (theirs.collation or mine.collation) if is_text and not are_uniform else None
