"""Whether an expression gives one value for each row."""

from __future__ import annotations

from sqlglot import exp

from starloom.errors import ModelError
from starloom.sql import trees
from starloom.sql.trees import Node


def top_level(expression: Node, *kinds: type[Node]) -> list[Node]:
    """The nodes of these kinds that are inside no subquery and no window."""
    nodes = expression.walk(prune=lambda node: isinstance(node, exp.Query | exp.Window))
    return [node for node in nodes if isinstance(node, kinds)]


def refuse_other_grains(expression: Node) -> None:
    if aggregates := top_level(expression, exp.AggFunc):
        raise ModelError(
            f"{trees.render(aggregates[0])} combines rows. Use an `aggregate` step, or add OVER "
            "(...)."
        )
    if top_level(expression, exp.Explode, exp.Unnest, exp.Columns):
        raise ModelError(
            "An expression gives one value for each row. Use an `unnest` or `sql` step."
        )
