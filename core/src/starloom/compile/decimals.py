"""DuckDB rounds without a word where decimals meet that need more than 38 digits between them."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from starloom.datatypes import MAX_PRECISION, DataType
from starloom.sql import trees
from starloom.sql.trees import Node

_CHOICES = (exp.Coalesce, exp.Greatest, exp.Least, exp.Case, exp.If)


def keep_all_places(expression: Node, type_of: Callable[[Node], DataType]) -> None:
    """Give the branches of each choice the greatest scale among them: too large a value then
    fails."""
    nodes = list(expression.walk(prune=lambda node: isinstance(node, exp.Query)))
    for choice in reversed(nodes):
        if not isinstance(choice, _CHOICES) or (
            isinstance(choice.parent, exp.Case) and choice.arg_key == "ifs"
        ):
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
