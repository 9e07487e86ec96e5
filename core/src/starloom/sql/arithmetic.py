"""Division, which engines get wrong in different ways."""

from __future__ import annotations

from decimal import Decimal

from sqlglot import exp

from starloom.datatypes import MAX_PRECISION, TEXT, DataType
from starloom.errors import ModelError
from starloom.sql.trees import Node, cast, template

MAX_SCALE = 30


def null_on_zero(division: exp.Binary) -> None:
    """Make `/`, `//` or `%` give NULL, not an error or infinity, for a divisor of zero."""
    divisor = division.expression
    if not (divisor.is_number and Decimal(divisor.sql())):
        division.set("expression", exp.Nullif(this=divisor, expression=exp.Literal.number(0)))


def divide(dividend: Node, divisor: Node, scale: int) -> Node:
    """The exact quotient, rounded half away from zero to `scale` places; NULL for a divisor of 0.

    DuckDB divides decimals as floats, so this divides the operands' digits as 128-bit integers.
    """
    if not 0 <= scale <= MAX_SCALE:
        raise ModelError(f"The scale of divide must be from 0 to {MAX_SCALE}, not {scale}.")
    shift = template(":scale + :b - :a", scale=scale, a=_places(dividend), b=_places(divisor))
    units = template(
        "CAST(sign(:a) * sign(:b) AS INT) * ((2 * :top + :bottom) // nullif(2 * :bottom, 0))",
        a=dividend,
        b=divisor,
        top=_digits(dividend, zeros=shift),
        bottom=_digits(divisor, zeros=template("- :shift", shift=shift)),
    )
    quotient = template(
        ":units * :unit",
        units=cast(units, DataType("decimal", MAX_PRECISION, 0)),
        unit=Decimal(1).scaleb(-scale),
    )
    return cast(quotient, DataType("decimal", MAX_PRECISION, scale))


def _digits(number: Node, zeros: Node) -> Node:
    return template(
        "abs(CAST(replace(split_part(:text, 'e', 1), '.', '') || repeat('0', greatest(:zeros, 0))"
        " AS HUGEINT))",
        text=cast(number.copy(), TEXT),
        zeros=zeros,
    )


def _places(number: Node) -> Node:
    return template(
        "length(split_part(split_part(:text, 'e', 1), '.', 2))"
        " - coalesce(TRY_CAST(split_part(:text, 'e', 2) AS INT), 0)",
        text=cast(number.copy(), TEXT),
    )
