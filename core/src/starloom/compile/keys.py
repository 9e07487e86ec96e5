"""Builds the guard which checks that a key neither repeats nor is NULL."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from starloom import names
from starloom.errors import KeyPath
from starloom.plugin.relation import Guard, Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template


def key_guard(rows: Relation, at: KeyPath, where: str = "", places: Sequence[Node] = ()) -> Guard:
    """Return a guard that finds repeated and NULL keys.

    `where` ends its message. `places` are aggregates that show where the faulty rows came from.
    """
    count = exp.Count(this=exp.Star())
    faults = [template(":count > 1", count=count)]
    if not rows.nullable_key:
        faults += [template(":column IS NULL", column=trees.column(name)) for name in rows.key]
    query = rows.select([*rows.key, trees.named(count, "number of rows"), *places])
    query = query.group_by(*map(trees.column, rows.key), copy=False).having(
        trees.any_of(faults), copy=False
    )
    fault = "repeats" if rows.nullable_key else "repeats or is NULL"
    return Guard(
        f"The key {names.listed(rows.key)} {fault}{where}",
        query,
        cure="Correct the data, or choose a key that identifies each row.",
        at=at,
    )
