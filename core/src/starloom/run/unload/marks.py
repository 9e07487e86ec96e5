"""Compares several values at once, as one text, which every engine can look up in a set."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from sqlglot import exp

from starloom.datatypes import TEXT
from starloom.plugin.relation import Relation
from starloom.run.load.stored import either
from starloom.sql import trees
from starloom.sql.trees import Node, template


def mark(values: Iterable[Node]) -> Node:
    """It is never NULL, and NULL is a value like any other in it."""
    part = "coalesce(CAST(length(:text) AS TEXT) || ' ' || :text, '-')"
    parts = [template(part, text=trees.cast(each.copy(), TEXT)) for each in values]
    return exp.Concat(expressions=parts, coalesce=True)


def mark_of(columns: Iterable[str]) -> Node:
    return mark(map(trees.column, columns))


def is_in(value: Node, values: exp.Query) -> Node:
    return exp.In(this=value, query=exp.Subquery(this=values))


def is_like(rows: Relation, values: Mapping[str, Node], others: Node, where: Node | None) -> Node:
    """Whether a row has in each column what its expression gives for one of the `others`."""
    if not values:
        return exp.false()
    theirs = mark(trees.cast(each.copy(), rows.column(n).type) for n, each in values.items())
    return is_in(mark_of(values), trees.select([theirs], others.copy(), where and where.copy()))


def has_value(columns: Iterable[str]) -> Node:
    return either(template(":value IS NOT NULL", value=trees.column(each)) for each in columns)


def is_true(condition: Node) -> Node:
    return template("coalesce(:condition, FALSE)", condition=condition)
