"""Checks that an expression gives one value for each row."""

from __future__ import annotations

from sqlglot import exp

from starloom.errors import ModelError
from starloom.sql import trees
from starloom.sql.trees import Node


def top_level(expression: Node, *kinds: type[Node]) -> list[Node]:
    """Return the nodes of these kinds that are not inside a subquery or a window."""
    nodes = expression.walk(prune=lambda node: isinstance(node, exp.Query | exp.Window))
    return [node for node in nodes if isinstance(node, kinds)]


def refuse_other_grains(expression: Node) -> None:
    """Raise a ModelError unless an expression gives exactly one value for each row."""
    if aggregates := top_level(expression, exp.AggFunc):
        raise ModelError(
            f"{trees.render(aggregates[0])} combines rows. Use an `aggregate` step, or add OVER "
            "(...)."
        )
    if top_level(expression, exp.Explode, exp.Unnest, exp.Columns):
        raise ModelError(
            "An expression gives one value for each row. Use an `unnest` or `sql` step."
        )
