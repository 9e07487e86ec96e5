"""Keeps DuckDB from silently rounding decimals whose common type needs more than 38 digits."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from starloom.datatypes import MAX_PRECISION, DataType
from starloom.sql import trees
from starloom.sql.trees import Node

_CHOICES = (exp.Coalesce, exp.Greatest, exp.Least, exp.Case, exp.If)


def keep_all_places(expression: Node, type_of: Callable[[Node], DataType]) -> None:
    """Cast the branches of each CASE, COALESCE and the like to the greatest scale among them.

    A value that does not fit then raises an error, and is not rounded.
    """
    nodes = list(expression.walk(prune=lambda node: isinstance(node, exp.Query)))
    for choice in reversed(nodes):
        is_when_clause = isinstance(choice.parent, exp.Case) and choice.arg_key == "ifs"
        if is_when_clause or not isinstance(choice, _CHOICES):
            continue
        result = type_of(choice)
        if result.precision < MAX_PRECISION:
            continue
        branches = _branches(choice)
        scale = max(type_of(branch).scale for branch in branches)
        if scale > result.scale:
            for branch in branches:
                branch.replace(trees.cast(branch.copy(), DataType("decimal", MAX_PRECISION, scale)))


def _branches(choice: Node) -> list[Node]:
    if isinstance(choice, exp.Case):
        found = [*(each.args["true"] for each in choice.args["ifs"]), choice.args.get("default")]
    elif isinstance(choice, exp.If):
        found = [choice.args["true"], choice.args.get("false")]
    else:
        found = [choice.this, *choice.expressions]
    return [branch for branch in found if branch]
