"""Compiles a condition that is written as a column, an operator and a value."""

from __future__ import annotations

from sqlglot import exp

from starloom.compile import strays
from starloom.datatypes import NULL, DataType, natural_type
from starloom.errors import ModelError
from starloom.plugin.conditions import Comparison
from starloom.sql import trees
from starloom.sql.trees import Node, template

Typed = tuple[Node, DataType]

_ORDERINGS = {
    "equal": exp.EQ,
    "greater_than": exp.GT,
    "greater_than_or_equal": exp.GTE,
    "less_than": exp.LT,
    "less_than_or_equal": exp.LTE,
}
_TEXT_TESTS = {
    "contains": "strpos(:column, :operand) > 0",
    "starts_with": "starts_with(:column, :operand)",
    "ends_with": "right(:column, length(:operand)) = :operand",
    "is_empty_text": ":column IS NOT NULL AND :column = ''",
}


def _may_be_spelt_otherwise(operand: Node, type_: DataType) -> bool:
    """Return whether the column may write this literal in another way, as `5.00` for `5`."""
    if type_.strays is None or type_.strays.kind == "integer" or not operand.is_string:
        return False
    return natural_type(operand.name).kind != "text"


def compare(comparison: Comparison, column: Typed, operands: list[Typed]) -> Node:
    (node, type_), operator = column, comparison.operator
    if operator in _TEXT_TESTS and type_.kind not in ("text", "null"):
        raise ModelError(
            f"The operator {operator} is for text, but '{comparison.column}' is {type_}."
        )
    for operand, other in operands:
        if not type_.compares_with(other):
            raise ModelError(
                f"'{comparison.column}' is {type_}, and cannot be compared with {other}."
                f"{type_.note}{other.note}"
            )
        is_ordering = operator in _ORDERINGS and operator != "equal"
        if is_ordering or (operator not in _TEXT_TESTS and _may_be_spelt_otherwise(operand, type_)):
            strays.require_sortable(type_ if type_.strays else other)
    others = [other for other, _ in operands]
    if comparison.ignore_case and type_.kind == "text":
        node, others = exp.Lower(this=node), [exp.Lower(this=each) for each in others]
    if type_ == NULL and operator in _TEXT_TESTS:
        node = trees.cast(node, type_)
    if operator in _ORDERINGS:
        return _ORDERINGS[operator](this=node, expression=others[0])
    if operator in _TEXT_TESTS:
        return template(_TEXT_TESTS[operator], column=node, operand=others[0] if others else None)
    if operator == "is_any_of":
        return exp.In(this=node, expressions=others) if others else exp.false()
    if operator == "is_null":
        return template(":column IS NULL", column=node)
    if type_.kind == "text":
        return template(":column IS NOT NULL AND :column <> ''", column=node)
    return template(":column IS NOT NULL", column=node)
