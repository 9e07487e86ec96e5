"""Translates `divide`. The operands' types are known here, so it needs less SQL than on DuckDB."""

from __future__ import annotations

from decimal import Decimal

from sqlglot import exp

from starloom import DataType, sql
from starloom.portable.calls import Renderer
from starloom.portable.values import EXACT, TEXT, Value
from starloom.sql import Node


def divided(renderer: Renderer, dividend: Value, divisor: Value, scale: int) -> Value:
    a, b, text_a, text_b = (exp.Placeholder(this=name) for name in "abcd")
    operands = {"a": dividend, "b": divisor}
    if dividend.kind in EXACT and divisor.kind in EXACT:
        places_a, places_b = dividend.type.digits[1], divisor.type.digits[1]
        shift = scale + places_b - places_a
        top, bottom = _digits(a, places_a, shift), _digits(b, places_b, -shift)
    else:
        top, bottom = sql.digits_of(text_a, text_b, scale)
        operands |= {"c": renderer.cast(dividend, TEXT), "d": renderer.cast(divisor, TEXT)}
    names = (exp.Placeholder(this=name) for name in ("top", "bottom"))
    digits = {"top": renderer.defined(top, operands), "bottom": renderer.defined(bottom, operands)}
    return renderer.defined(sql.quotient(a, b, next(names), next(names), scale), operands | digits)


def _digits(number: Node, places: int, zeros: int) -> Node:
    return sql.template(
        "abs(CAST(:number * :unit AS HUGEINT)) * CAST(:zeros AS HUGEINT)",
        number=sql.cast(number.copy(), DataType("decimal", 38, places)),
        unit=Decimal(10**places),
        zeros=Decimal(10 ** max(zeros, 0)),
    )
