"""Renders measures' formulas for any target, and reports the measures that are left out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import TypeVar

from sqlglot import exp

from starloom.semantic import Formula, Measure, SemanticModel
from starloom.sql import Node

T = TypeVar("T")

Templates = Mapping[type[Node], str]
"""Maps each kind of node to a template, with {0}, {1} and {2} for the operands. A template includes
any parentheses that it needs.
"""

SQL_TEMPLATES: Templates = {
    exp.Null: "NULL",
    exp.Neg: "(-{0})",
    exp.Add: "coalesce({0} + {1}, {0}, {1})",
    exp.Sub: "coalesce({0} - {1}, {0}, -{1})",
    exp.Mul: "({0} * {1})",
    exp.Div: "(CAST({0} AS DOUBLE PRECISION) / nullif({1}, 0))",
    exp.Abs: "abs({0})",
    exp.Round: "round(CAST({0} AS DECIMAL(38, 14)), {1})",
    exp.Coalesce: "coalesce({0}, {1})",
    exp.Nullif: "nullif({0}, {1})",
    exp.If: "CASE WHEN {0} THEN {1} ELSE {2} END",
    exp.And: "({0} AND {1})",
    exp.Or: "({0} OR {1})",
    exp.Not: "(NOT {0})",
    exp.Is: "({0} IS NULL)",
    exp.EQ: "({0} = {1})",
    exp.NEQ: "({0} <> {1})",
    exp.GT: "({0} > {1})",
    exp.GTE: "({0} >= {1})",
    exp.LT: "({0} < {1})",
    exp.LTE: "({0} <= {1})",
}


class Unsupported(Exception):
    """A target cannot express a measure. The text completes "The measure is left out, as ..."."""


def convert_measures(
    model: SemanticModel, convert: Callable[[Measure], T], warnings: list[str]
) -> dict[str, T]:
    """Apply `express` to each measure. Warn of those that fail, or that read one that failed."""
    done: dict[str, T] = {}
    reasons: dict[str, str] = {}
    for name, measure in model.measures.items():
        parts = measure.value.measures if isinstance(measure.value, Formula) else []
        try:
            lacking = [part for part in parts if part in reasons]
            if lacking:
                raise Unsupported(reasons[lacking[0]])
            done[name] = convert(measure)
        except Unsupported as reason:
            reasons[name] = str(reason)
            warnings.append(f"The measure '{name}' is left out, as {reason}.")
    return done


def render_formula(formula: Formula, templates: Templates, refer: Callable[[str], str]) -> str:
    """Render a formula. `refer` renders a measure. CASE and `divide` become simpler parts."""

    def call(kind: type[Node], *operands: str) -> str:
        if kind not in templates:
            raise Unsupported(f"the format has nothing that means the same as {kind.key}")
        return templates[kind].format(*operands)

    def text(node: Node | None) -> str:
        match node:
            case None:
                return call(exp.Null)
            case exp.Paren():
                return text(node.this)
            case exp.Column():
                return refer(node.name)
            case exp.Literal() if node.is_number:
                return node.name
            case exp.Anonymous() if node.name.lower() == "divide":
                dividend, divisor, scale = map(text, node.expressions)
                return call(exp.Round, call(exp.Div, dividend, divisor), scale)
            case exp.Anonymous():
                raise Unsupported(f"the format has nothing that means the same as {node.name}")
            case exp.Round():
                places = node.args.get("decimals")
                return call(exp.Round, text(node.this), text(places) if places else "0")
            case exp.Coalesce():
                choices = map(text, node.iter_expressions())
                return reduce(lambda first, then: call(exp.Coalesce, first, then), choices)
            case exp.If():
                return call(exp.If, *(text(node.args.get(p)) for p in ("this", "true", "false")))
            case exp.Case() if node.this is None:
                rest = text(node.args.get("default"))
                for each in reversed(node.args["ifs"]):
                    rest = call(exp.If, text(each.this), text(each.args["true"]), rest)
                return rest
            case exp.Is() if isinstance(node.expression, exp.Null) and not node.args.get("negate"):
                return call(exp.Is, text(node.this))
            case exp.Is():
                raise Unsupported("the format has only IS NULL")
            case exp.Binary():
                return call(type(node), text(node.left), text(node.right))
        return call(type(node), *map(text, node.iter_expressions()))

    return text(formula.tree)
