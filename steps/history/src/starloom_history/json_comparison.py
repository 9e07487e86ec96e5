"""Tells JSON values that have changed from those whose keys are only in another order.

No portable SQL can do that, so the few doubtful values are compared in Python.
"""

from __future__ import annotations

import json
from operator import itemgetter
from typing import Any

from sqlglot import exp

from starloom import DataType, Workspace, sql
from starloom.sql import Node, template

_OLD, _NEW, _NUMBER = "old_json", "new_json", "pair"
_PAGE_ROWS = 5_000


def may_be_reordered(old: Node, new: Node) -> Node:
    """Compare the lengths without whitespace, which reordering and spacing do not change."""
    old, new = (
        template(r"length(regexp_replace(:text, '\s', '', 'g'))", text=_text(side))
        for side in (old, new)
    )
    return template("coalesce(:old = :new, FALSE)", old=old, new=new)


def pair_columns(old: Node, new: Node) -> list[Node]:
    """Return the columns that `really_changed` needs."""
    number = template("row_number() OVER ()")
    return [sql.named(_text(old), _OLD), sql.named(_text(new), _NEW), sql.named(number, _NUMBER)]


def really_changed(workspace: Workspace, pairs: exp.Table) -> Node | None:
    """Return a condition for the `pairs` whose two values differ, or None if none do."""
    ((total,),) = workspace.rows(sql.select([exp.Count(this=exp.Star())], pairs.copy()))
    number, same, changed = sql.column(_NUMBER), list[int](), list[int]()
    for start in range(0, total, _PAGE_ROWS):
        page = template(":n > :start AND :n <= :end", n=number, start=start, end=start + _PAGE_ROWS)
        for pair, old, new in workspace.rows(sql.select([_NUMBER, _OLD, _NEW], pairs.copy(), page)):
            if _is_same(old, new):
                same.append(pair)
            else:
                changed.append(pair)
    if not changed:
        return None
    if not same:
        return exp.true()
    fewer = min(same, changed, key=len)
    is_listed = exp.In(this=number, expressions=list(map(sql.literal, fewer)))
    return is_listed if fewer is changed else exp.Not(this=is_listed)


def _text(value: Node) -> Node:
    return sql.cast(value.copy(), DataType("text"))


def _is_same(old: str, new: str) -> bool:
    try:
        return bool(_DECODER.decode(old) == _DECODER.decode(new))
    except (ValueError, RecursionError):
        return False


def _members(pairs: list[tuple[str, Any]]) -> tuple[tuple[str, Any], ...]:
    return tuple(sorted(pairs, key=itemgetter(0)))


# A number is kept as bytes, so that it loses no digit and equals no string or truth value.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_members,
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=str.encode,
)
