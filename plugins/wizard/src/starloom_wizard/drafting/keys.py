"""Chooses a table's key. A small table is unique in many ways, so column names count too."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import combinations, takewhile

from starloom import names
from starloom_wizard.drafting.matching import repeated_value
from starloom_wizard.table import Table
from starloom_wizard.words import (
    AMOUNTS,
    PERIODS,
    POSITIONS,
    has,
    is_id,
    is_named_for,
    stem_of,
    subject_of,
    vocabulary,
    words_of,
)

_PROSE = vocabulary("description note comment text message remark body")
_CODES_OF_OTHERS = vocabulary("postal post zip phone fax status country currency tax")
_WIDEST, _MOST_PARTS, _ENOUGH_ROWS = 4, 8, 20


def choose_key(table: Table, others: Collection[str]) -> None:
    if declared := [names.find(name, table.columns) for name in table.profile.info.key]:
        table.key = tuple(filter(None, declared))
        if not table.is_unique(table.key):
            table.is_key_sure = False
            table.key_note = "The source declares this key, but it repeats or is NULL in some rows."
        return
    table.key = next(filter(table.is_unique, _candidates(table, others)), ())
    if not table.key:
        table.key_note = "No key was found. Give one, and a run transforms only what has changed."
        own = next((name for name in table.columns if _is_plainly_own_id(table, name)), None)
        value = repeated_value(table, [own]) if own else None
        if value is not None:
            table.notes.append(f"'{own}' is no key: '{value}' is in several rows, and all count.")
    elif table.is_sample:
        table.is_key_sure = False
        table.key_note = (
            f"The key rests on a sample, {table.sample}. If it holds for all, remove `unique_key`."
        )
    elif not any(map(is_id, table.key)):
        table.key_note = "This is unique in today's rows. Check that it always will be."


def _candidates(table: Table, others: Collection[str]) -> Iterator[tuple[str, ...]]:
    usable = [name for name in table.columns if _may_identify(table, name)]
    foreign = [n for n in usable if any(is_named_for(n, other) for other in others)]
    own = [name for name in usable if _is_own_id(table, name, name in foreign)]
    yield from ((name,) for name in sorted(own, key=lambda name: "id" not in words_of(name)))
    if not len(table.rows):
        return
    leading = list(takewhile(usable.__contains__, table.columns))
    parts = [name for name in usable if _is_part(table, name) or name in foreign][:_MOST_PARTS]
    if leading and leading[0] in parts:
        yield from _starting_with(table, parts, leading[0] in foreign)
    has_many = len(table.rows) >= _ENOUGH_ROWS
    for width in range(1, min(len(leading), _WIDEST) + 1):
        is_label = width == 1 and leading[0] in (table.label, *own)
        if has_many or is_label or (width == len(usable) and not table.types[leading[0]].is_moment):
            yield tuple(leading[:width])
    if has_many:
        for width in range(1, _WIDEST):
            found = combinations(parts, width)
            yield from (each for each in found if width > 1 or each[0] not in foreign)


def _starting_with(table: Table, parts: list[str], is_foreign: bool) -> Iterator[tuple[str, ...]]:
    """Yield the candidate keys that start with the first part.

    An order's number is not the key of its lines, even if each order has only one line so far.
    """
    first, *rest = parts
    positions = [name for name in rest if has(name, POSITIONS)]
    yield from ((first, name) for name in positions if is_foreign or name == table.columns[1])
    has_partner = bool(rest) and rest[0] == table.columns[1] and is_id(rest[0])
    if is_id(first) and not (is_foreign and has_partner):
        yield (first,)
    if is_id(first) or is_foreign:
        for width in range(1, _WIDEST - 1):
            yield from ((first, *each) for each in combinations(rest, width))


def _may_identify(table: Table, column: str) -> bool:
    """An amount is never part of a key, nor is a cross table's column for a year."""
    type_ = table.types[column]
    if column.isdecimal():
        return False
    if type_.is_number:
        is_whole = type_.kind != "float" and not type_.scale
        is_named = is_named_for(column, table.name) or column.lower().endswith("id")
        is_named &= not has(column, AMOUNTS)
        return is_whole and (is_id(column) or is_named or _is_part(table, column))
    return type_.is_moment or (type_.kind in ("text", "null") and not has(column, _PROSE))


def _is_own_id(table: Table, column: str, is_foreign: bool) -> bool:
    stem = stem_of(column)
    if is_named_for(column, table.name):
        return is_id(column) or not table.types[column].is_number or column == table.columns[0]
    if not stem:
        return column == table.columns[0] or "id" in words_of(column)
    is_short_for = stem == subject_of(table.name)[-len(stem) :] and not has(column, POSITIONS)
    return is_id(column) and is_short_for and not is_foreign


def _is_plainly_own_id(table: Table, column: str) -> bool:
    return words_of(column) == ("id",) or (is_id(column) and is_named_for(column, table.name))


def _is_part(table: Table, column: str) -> bool:
    if is_id(column):
        return not has(column, _CODES_OF_OTHERS)
    return table.types[column].is_moment or set(words_of(column)[-1:]) <= POSITIONS | PERIODS
