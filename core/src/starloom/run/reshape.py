"""Brings stored rows to other columns and types, losing no value."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from starloom.datatypes import NULL
from starloom.plugin.relation import Column, Guard, Relation
from starloom.sql import convert, trees
from starloom.sql.trees import Node


def reshaped(
    rows: Relation, columns: Sequence[Column], where: Node | None = None
) -> tuple[exp.Select, list[Guard]]:
    """A query for `rows` with these columns, new ones NULL, and the guards that it needs."""
    items, guards = [], []
    for column in columns:
        old = rows.find(column.name) or Column(column.name, NULL)
        conversion = convert(exp.Null() if old.type == NULL else old.ref(), old.type, column.type)
        items.append(trees.named(trees.cast(conversion.value, column.type), column.name))
        if conversion.lost:
            lost = trees.all_of([conversion.lost, *([where.copy()] if where else [])])
            problem = f"Stored values of '{column.name}' do not fit its new type, {column.type}"
            guards.append(
                Guard(
                    problem,
                    rows.select([old.name], lost).distinct(),
                    "Declare a type that holds them.",
                )
            )
    return trees.select(items, rows.table.copy(), where and where.copy()), guards
