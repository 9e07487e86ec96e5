"""Conditions as the model file writes them: an expression, a comparison, or a group."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, ValidationInfo, model_validator

from starloom.plugin.options import (
    SCALAR_SCHEMA,
    Expression,
    ListOf,
    Options,
    checked_by,
    plugged,
)
from starloom.plugin.scalars import Value

Operator = Literal[
    "equal", "greater_than", "greater_than_or_equal", "less_than", "less_than_or_equal",
    "contains", "starts_with", "ends_with", "has_value", "is_null", "is_empty_text", "is_any_of",
]  # fmt: skip
_WITHOUT_OPERAND = ("has_value", "is_null", "is_empty_text")


def _value_or_list(given: Any) -> Value | list[Value]:
    if not isinstance(given, list):
        return Value.of(given)
    if None in given:
        raise ValueError('NULL equals nothing. Use the operator is_null, or write "NULL".')
    return [Value.of(item) for item in given]


class Comparison(Options):
    """Compares a column with a value, another column or a parameter."""

    column: str = Field(description="The column to test.")
    operator: Operator = Field("equal", description="How the column is compared.")
    value: Annotated[
        Value | list[Value] | None,
        checked_by(
            _value_or_list, {"anyOf": [SCALAR_SCHEMA, {"type": "array", "items": SCALAR_SCHEMA}]}
        ),
    ] = Field(
        None,
        description="The value to compare with, read as the column's type. For `is_any_of`, give "
        "a list, or values separated by commas.",
    )
    other_column: str | None = Field(
        None, description="A column to compare with, in place of `value`."
    )
    parameter: str | None = Field(
        None, description="A parameter to compare with, in place of `value`."
    )
    negated: bool = Field(
        False, alias="not", description="Negates the test. As in SQL, a NULL still does not pass."
    )
    ignore_case: bool = Field(False, description="Ignores letter case when it compares text.")

    @model_validator(mode="after")
    def _one_operand(self) -> Self:
        given = sum(each is not None for each in (self.value, self.other_column, self.parameter))
        if self.operator in _WITHOUT_OPERAND:
            if given:
                raise ValueError(f"The operator {self.operator} takes no value.")
        elif given != 1:
            raise ValueError(
                f"The operator {self.operator} needs one of `value`, `other_column` and "
                "`parameter`."
            )
        if isinstance(self.value, list) and self.operator != "is_any_of":
            raise ValueError(
                f"The operator {self.operator} takes one value; is_any_of takes a list."
            )
        return self


class Group(Options):
    """Conditions of which all, or any, must hold."""

    all: ListOf[Condition] | None = Field(
        None, description="Every one of these conditions must hold."
    )
    any: ListOf[Condition] | None = Field(
        None, description="At least one of these conditions must hold."
    )
    negated: bool = Field(False, alias="not", description="Negates the group.")

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if (self.all is None) == (self.any is None) or not (self.all or self.any):
            raise ValueError(
                "A group has conditions under `all` or under `any`. Nest them for both."
            )
        return self


def read_condition(given: Any, info: ValidationInfo) -> Expression | Comparison | Group:
    if isinstance(given, Comparison | Group):
        return given
    if isinstance(given, dict):
        form = Group if given.keys() & {"all", "any"} else Comparison
        return form.model_validate(given, context=info.context)
    if isinstance(given, list) and not (len(given) == 1 and getattr(given, "written", None)):
        raise ValueError("Put a list of conditions under `all:` or `any:`.")
    return Expression.of(given)


Condition: TypeAlias = Annotated[
    Expression | Comparison | Group, checked_by(read_condition, plugged("condition"))
]
"""The type of an option that takes a condition in any form. `Context.condition` compiles it."""


def split_commas(value: Value) -> list[Value]:
    r"""Split a value at its commas. A backslash escapes one, so `a, b\, c` has two items."""
    return [Value(item.strip().replace("\\,", ",")) for item in re.split(r"(?<!\\),", value.text)]
