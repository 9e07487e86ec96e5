"""Finds relationships: those that are declared, and those that names and values both suggest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from starloom import DataType, names
from starloom_wizard.drafting.hierarchies import depth_of
from starloom_wizard.drafting.matching import overlap, repeated_value
from starloom_wizard.table import Relationship, Table
from starloom_wizard.words import (
    AMOUNTS,
    RATIOS,
    has,
    is_id,
    is_named_for,
    stem_of,
    subject_of,
    vocabulary,
    words_of,
)

_ROLES = vocabulary(
    "ship shipping bill billing sold to from origin destination source target home away parent "
    "primary default preferred main previous next sender receiver assigned"
)
_SYNONYMS = [
    vocabulary(each)
    for each in (
        "customer client user buyer cust",
        "supplier vendor",
        "product item article prod",
        "employee staff rep salesrep salesperson emp",
        "department dept",
    )
]
_PEOPLE = vocabulary("employee staff person user worker member")
_SUPERIORS = vocabulary("manager supervisor boss reportto")
_TEXT = DataType("text")


@dataclass(frozen=True)
class _Guess:
    parent: Table
    match: dict[str, str]
    is_named: bool
    """True if the column's name points at this table. Otherwise the values must prove more."""


def relate(table: Table, tables: Sequence[Table]) -> None:
    _follow_declared(table, tables)
    declared = {name for key in table.profile.info.foreign_keys for name in key.columns}
    for guesses in _guesses(table, tables):
        proven = [each for each in guesses if _is_confirmed(table, each)]
        if len(proven) == 1 and not proven[0].match.keys() <= declared | table.matched:
            table.relationships.append(
                _relationship(table, proven[0].parent, proven[0].match, False)
            )
    table.relationships.sort(
        key=lambda relationship: min(map(table.columns.index, relationship.match))
    )
    for column in filter(is_id, table.columns):
        if column not in {*declared, *table.matched} and (column,) != table.key:
            table.notes += _why_unrelated(table, column, tables)


def align_types(drafted: Sequence[Table], tables: Sequence[Table]) -> None:
    """Give both sides of a match one type. If `0041` makes one side text, the other follows."""
    by_name, is_settled = {each.name: each for each in tables}, False
    while not is_settled:
        is_settled = True
        for table, relationship in [
            (each, relationship) for each in drafted for relationship in each.relationships
        ]:
            for mine, theirs in relationship.match.items():
                sides = [(table, mine), (by_name[relationship.to], theirs)]
                types = [owner.types[name] for owner, name in sides]
                if len({each.kind for each in types}) == 1 or all(t.is_number for t in types):
                    continue
                known = [each for each in types if each.kind != "null"]
                common = known[0] if len(known) == 1 else _TEXT
                changed = [(o, name) for o, name in sides if o.types[name].kind != common.kind]
                if any(owner not in drafted for owner, _ in changed):
                    table.relationships.remove(relationship)
                    break
                for owner, name in changed:
                    owner.retyped[name], is_settled = common, False


def _follow_declared(table: Table, tables: Sequence[Table]) -> None:
    for key in table.profile.info.foreign_keys:
        parent = _declared_parent(table, key.table, tables)
        own = [names.find(name, table.columns) for name in key.columns]
        if not parent:
            table.notes.append(f"It refers to '{key.table}', which is not in the model.")
            continue
        theirs = [names.find(name, parent.columns) for name in key.related_columns or parent.key]
        match = {mine: other for mine, other in zip(own, theirs, strict=False) if mine and other}
        if len(match) < len(own) or any(
            (e.to, e.match) == (parent.name, match) for e in table.relationships
        ):
            continue
        value = repeated_value(parent, match.values())
        if value is None:
            table.relationships.append(_relationship(table, parent, match, is_declared=True))
        else:
            table.notes.append(_unrelated(match, parent, f"where '{value}' stands in several rows"))


def _why_unrelated(table: Table, column: str, tables: Sequence[Table]) -> Iterator[str]:
    """Explain why a column that is named after another table is not related to it."""
    for parent in tables:
        counterpart = _same_name(column, parent) or (
            parent.key[0] if len(parent.key) == 1 else None
        )
        if parent is table or not counterpart or not is_named_for(column, parent.name):
            continue
        rows, found, _ = overlap(table, parent, {column: counterpart})
        value = repeated_value(parent, [counterpart])
        if value is not None:
            yield _unrelated([column], parent, f"where '{value}' stands in several rows")
        elif found < rows:
            yield _unrelated([column], parent, f"in which {found:,} of {rows:,} rows find a match")


def _unrelated(columns: Iterable[str], parent: Table, why: str) -> str:
    return f"{names.listed(columns)} is not related to '{parent.name}', {why}."


def _same_name(column: str, parent: Table) -> str | None:
    return next((name for name in parent.columns if words_of(name) == words_of(column)), None)


def _declared_parent(table: Table, name: str, tables: Sequence[Table]) -> Table | None:
    source = table.read_options["source"]
    own = {each.profile.info.name: each for each in tables if each.read_options["source"] == source}
    return own.get(name) or own.get(names.find(name, own) or "")


def _relationship(
    table: Table, parent: Table, match: dict[str, str], is_declared: bool
) -> Relationship:
    relationship = Relationship(parent.name, match)
    rows, found, _ = overlap(table, parent, match)
    if found < rows and not parent.is_sample:
        relationship.notes.append(
            f"{names.counted(rows - found, 'row')} had no match in '{parent.name}'."
        )
    elif (table.is_sample or parent.is_sample) and not is_declared:
        relationship.notes.append("This rests on a sample.")
    relationship.may_miss = bool(relationship.notes) or table.is_sample or parent.is_sample
    return relationship


def _guesses(table: Table, tables: Sequence[Table]) -> Iterator[list[_Guess]]:
    """Yield lists of competing guesses for the same columns, with the surest lists first."""
    hints = []
    for column in table.columns:
        guesses = list(filter(None, (_guess(table, column, parent) for parent in tables)))
        if any(is_named_for(column, each.name) for each in tables):
            guesses = [each for each in guesses if is_named_for(column, each.parent.name)]
        named = [each for each in guesses if each.is_named]
        if named:
            yield named
        else:
            hints.append(guesses)
    for parent in tables:
        own = {names.find(name, table.columns) or "": name for name in parent.key}
        is_copy = set(own) == set(table.key)
        if len(own) > 1 and "" not in own and not is_copy and any(map(is_id, own)):
            yield [_Guess(parent, own, is_named=True)]
    yield from hints


def _guess(table: Table, column: str, parent: Table) -> _Guess | None:
    if len(parent.key) != 1 or table.types[column].kind not in ("integer", "text", "decimal"):
        return None
    key, stem, subject = parent.key[0], stem_of(column), subject_of(parent.name)
    if parent is table:
        is_superior = "".join(stem) in _SUPERIORS and has(table.name, _PEOPLE)
        is_parent = stem in (("parent",), ("parent", *subject), ("parent", *stem_of(key)))
        return _Guess(parent, {column: key}, False) if is_superior or is_parent else None
    if is_named_for(column, parent.name):
        counterpart = _same_name(column, parent) or key
        is_amount = table.types[column].is_number and words_of(column) == subject
        # A number named `orders` is a count, and one named `discount` is an amount. Neither is a
        # key.
        is_amount &= not column.lower().endswith(subject[-1]) or has(column, AMOUNTS | RATIOS)
        is_usable = parent.is_unique([counterpart]) and not is_amount
        return _Guess(parent, {column: counterpart}, True) if is_usable else None
    if (column,) == table.key:
        return None
    if words_of(column) == words_of(key):
        is_distinctive = bool(stem) or words_of(key) == ("sku",)
        is_distinctive &= is_id(key) or table.types[column].kind == "text"
        return (
            _Guess(parent, {column: key}, True) if is_distinctive and key != parent.label else None
        )
    if is_id(column) and stem[-len(subject) :] == subject:
        is_role = set(stem[: -len(subject)]) <= _ROLES or table.types[column].kind == "text"
        return _Guess(parent, {column: key}, True) if is_role else None
    is_synonym = is_id(column) and any({"".join(stem), "".join(subject)} <= s for s in _SYNONYMS)
    is_agent = stem[1:] == ("via",) and "".join(subject).startswith(stem[0])
    return _Guess(parent, {column: key}, False) if is_synonym or is_agent else None


def _is_confirmed(table: Table, guess: _Guess) -> bool:
    """Check a guess against the values.

    Small integers match any key by chance, but they seldom cover most of its values.
    """
    parent = guess.parent
    rows, found, reached = overlap(table, parent, guess.match)
    if not found:
        return False
    if guess.is_named:
        return parent.is_sample or found > rows / 2
    if parent is table:
        return found == rows and depth_of(table, guess.match) is not None
    is_related = any(relationship.to == parent.name for relationship in table.relationships)
    return found == rows and reached > len(parent.rows) / 2 and not is_related
