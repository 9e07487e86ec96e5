"""Division, which engines get wrong in different ways."""

from __future__ import annotations

import re
from decimal import Decimal
from itertools import islice

from sqlglot import exp

from starloom.datatypes import MAX_PRECISION, TEXT, DataType
from starloom.errors import ModelError
from starloom.sql.trees import Node, cast, render, template

MAX_SCALE = 30
_PARENS = re.compile(r"[()]")


def null_on_zero(division: exp.Binary) -> None:
    """Make `/`, `//` or `%` give NULL, not an error or infinity, for a divisor of zero."""
    divisor = division.expression
    if not (divisor.is_number and Decimal(divisor.sql())):
        division.set("expression", exp.Nullif(this=divisor, expression=exp.Literal.number(0)))


def divide(dividend: Node, divisor: Node, scale: int) -> Node:
    """Build an exact quotient, rounded half away from zero to `scale` places.

    It is NULL for a divisor of 0. DuckDB divides decimals as floats, so this divides the operands'
    digits as 128-bit integers.
    """
    if not 0 <= scale <= MAX_SCALE:
        raise ModelError(f"The scale of divide must be from 0 to {MAX_SCALE}, not {scale}.")
    top, bottom = digits_of(cast(dividend.copy(), TEXT), cast(divisor.copy(), TEXT), scale)
    return quotient(dividend, divisor, top, bottom, scale)


def as_division(node: exp.Cast) -> tuple[Node, Node, int] | None:
    """If `divide` made this tree, return the dividend, divisor and scale that it was given."""
    signs = [sign.this for sign in islice(node.find_all(exp.Sign), 2)]
    sizes = [int(size.name) for size in node.to.expressions if size.name.isdecimal()]
    if len(signs) < 2 or len(sizes) < 2 or sizes[1] > MAX_SCALE:
        return None
    dividend, divisor = (each.unnest() if isinstance(each, exp.Paren) else each for each in signs)
    made = divide(dividend.copy(), divisor.copy(), sizes[1])
    is_same = _PARENS.sub("", render(made)) == _PARENS.sub("", render(node))
    return (dividend, divisor, sizes[1]) if is_same else None


def digits_of(dividend: Node, divisor: Node, scale: int) -> tuple[Node, Node]:
    """Turn both operands, given as text, into integers whose ratio is quotient * 10**scale."""
    shift = template(":scale + :b - :a", scale=scale, a=_places(dividend), b=_places(divisor))
    return _digits(dividend, shift), _digits(divisor, template("- :shift", shift=shift))


def quotient(dividend: Node, divisor: Node, top: Node, bottom: Node, scale: int) -> Node:
    """Finish what `divide` does, given the two integers that `digits_of` returns."""
    units = template(
        "CAST(sign(:a) * sign(:b) AS INT) * ((2 * :top + :bottom) // nullif(2 * :bottom, 0))",
        a=dividend,
        b=divisor,
        top=top,
        bottom=bottom,
    )
    scaled = template(
        ":units * :unit",
        units=cast(units, DataType("decimal", MAX_PRECISION, 0)),
        unit=Decimal(1).scaleb(-scale),
    )
    return cast(scaled, DataType("decimal", MAX_PRECISION, scale))


def _digits(text: Node, zeros: Node) -> Node:
    return template(
        "abs(CAST(replace(split_part(:text, 'e', 1), '.', '') || repeat('0', greatest(:zeros, 0))"
        " AS HUGEINT))",
        text=text,
        zeros=zeros,
    )


def _places(text: Node) -> Node:
    return template(
        "length(split_part(split_part(:text, 'e', 1), '.', 2))"
        " - coalesce(TRY_CAST(split_part(:text, 'e', 2) AS INT), 0)",
        text=text,
    )
