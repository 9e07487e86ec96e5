"""Builds the SQL conditions by which a load selects rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp

from starloom.datatypes import TEXT
from starloom.plugin.collation import Collation
from starloom.plugin.relation import Column
from starloom.sql import trees
from starloom.sql.trees import Node


def is_in(column: str, values: Sequence[str | None]) -> Node:
    """Test whether a column has one of these values. The result is never NULL."""
    is_null = trees.template(":column IS NULL", column=trees.column(column))
    texts = [trees.literal(each) for each in sorted(each for each in values if each is not None)]
    if not texts:
        return is_null if values else exp.false()
    is_listed = exp.In(this=trees.column(column), expressions=texts)
    if None in values:
        return trees.any_of([is_null, is_listed])
    return trees.all_of([negated(is_null), is_listed])


def matches(
    columns: Sequence[str],
    rows: Node,
    nullable: bool = True,
    collations: Mapping[str, Collation] | None = None,
) -> Node:
    """Test whether one of `rows` has the same values in these columns.

    The condition names no table, so it can be applied to any table that has the columns.
    """
    own = {n: Column(n, TEXT, collation=(collations or {}).get(n)).folded() for n in columns}
    others = {name: f"starloom match {position}" for position, name in enumerate(columns)}
    values = trees.select([trees.named(own[n].copy(), others[n]) for n in columns], rows.copy())
    equal = trees.same if nullable else lambda left, right: exp.EQ(this=left, expression=right)
    same = trees.all_of(equal(own[n], trees.column(others[n], "others")) for n in own)
    return exp.Exists(this=trees.select([exp.Null()], trees.aliased(values, "others"), same))


def either(conditions: Iterable[Node]) -> Node:
    return trees.any_of(each.copy() for each in conditions if each != exp.false())


def both(*conditions: Node) -> Node:
    if exp.false() in conditions:
        return exp.false()
    return trees.all_of(each.copy() for each in conditions if each != exp.true())


def negated(condition: Node) -> Node:
    if isinstance(condition, exp.Boolean):
        return exp.Boolean(this=not condition.this)
    return exp.Not(this=trees.grouped(condition.copy()))
