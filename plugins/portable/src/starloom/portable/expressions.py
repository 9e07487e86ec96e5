"""Translates an expression, from its leaves up."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Protocol

from sqlglot import exp

from starloom.portable import signatures
from starloom.portable.calls import Clauses, Renderer
from starloom.portable.division import divided
from starloom.portable.syntax import Syntax
from starloom.portable.values import BIGINT, BOOLEAN, NULL, TEXT, Type, Value, type_of
from starloom.sql import Node, as_division, render, template

_COMPARISONS = {exp.EQ: "=", exp.NEQ: "<>", exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<="}
_UNITS = {
    "year": (12, "months"), "quarter": (3, "months"), "month": (1, "months"), "week": (7, "days"),
    "day": (1, "days"), "hour": (3600, "seconds"), "minute": (60, "seconds"),
    "second": (1, "seconds"),
}  # fmt: skip
_UNFRAMED = (exp.Lag, exp.Lead, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Ntile)
_FILLERS = {"text": "", "json": "0", "binary": "", "date": "2000-01-01", "time": "00:00"}
_FILLERS |= {"timestamp": "2000-01-01", "timestamptz": "2000-01-01"}


class Names(Protocol):
    """Resolves the names and subqueries of an expression in the query around it."""

    is_in_join: bool

    def column(self, node: exp.Column) -> Value: ...

    def subquery(self, query: exp.Query) -> tuple[str, list[Type]]: ...

    def unnested(self, items: Value) -> Value: ...


class Expressions:
    def __init__(
        self,
        renderer: Renderer,
        names: Names | None = None,
        placeholders: Mapping[str, Value] | None = None,
    ) -> None:
        self._renderer, self._names, self._placeholders = renderer, names, placeholders or {}

    def of(self, node: Node) -> Value:
        rule = next((_RULES[kind] for kind in type(node).__mro__ if kind in _RULES), None)
        return rule(self, node) if rule else self._call(node, Clauses())

    def condition(self, node: Node) -> str:
        return self._renderer.cast(self.of(node), BOOLEAN).sql

    def ordering(self, terms: Sequence[Node], values: Sequence[Value] = ()) -> str:
        """Render the terms of an ORDER BY. `values` has their translations, if they are known."""
        terms = [as_ordered(term) for term in terms]
        found = values or [self.of(term.this) for term in terms]
        return ", ".join(
            self._renderer.ordered(self.concrete(value))
            + (" DESC" if term.args.get("desc") else "")
            + (" NULLS FIRST" if term.args.get("nulls_first") else " NULLS LAST")
            for term, value in zip(terms, found, strict=True)
        )

    def concrete(self, value: Value) -> Value:
        """Give a value a type that the engine knows, even if the value is always NULL."""
        if value.kind in ("null", "never"):
            return self._renderer.typed(value.sql, TEXT if value.kind == "never" else value.type)
        return value

    @property
    def _around(self) -> Names:
        assert self._names
        return self._names

    def _call(self, node: Node, clauses: Clauses) -> Value:
        function = node.this if isinstance(node, exp.IgnoreNulls) else node
        operands = []
        for each in signatures.operands_of(function):
            if isinstance(each, exp.Order):
                clauses, each = replace(clauses, order=self.ordering(each.expressions)), each.this
            if isinstance(each, exp.Distinct) and len(each.expressions) == 1:
                clauses, each = replace(clauses, distinct="DISTINCT "), each.expressions[0]
            operands.append(self.of(each))
        if not isinstance(function, exp.Func | exp.Binary | exp.Unary | exp.AtTimeZone):
            raise self._renderer.unsupported(render(node).lower()[:60])
        return self._renderer.call(node, operands, clauses)

    def _with(self, formula: str, **values: Value) -> Value:
        parameters = {name: exp.Placeholder(this=name) for name in values}
        return self._renderer.expand(template(formula, **parameters), values)

    def _literal(self, node: exp.Literal) -> Value:
        return self._renderer.string(node.this) if node.is_string else self._number(node.this)

    def _number(self, digits: str) -> Value:
        type_ = type_of(digits)
        if type_.kind == "integer" and len(digits) < 18:
            return replace(self._renderer.typed(digits, type_), literal=digits)
        return replace(self._renderer.constant(digits), literal=digits)

    def _negative(self, node: exp.Neg) -> Value:
        if isinstance(node.this, exp.Literal) and node.this.is_number:
            return self._number(f"-{node.this.this}")
        return self._call(node, Clauses())

    def _cast(self, node: exp.Cast) -> Value:
        if self._names and (division := as_division(node)):
            dividend, divisor, scale = division
            return divided(self._renderer, self.of(dividend), self.of(divisor), scale)
        target = type_of(f"CAST(NULL AS {render(node.to)})")
        self._renderer.type_name(target)
        value = self._renderer.cast(self.of(node.this), target, isinstance(node, exp.TryCast))
        return Value(value.sql, value.type)

    def _logic(self, node: exp.Connector) -> Value:
        if not isinstance(node, exp.And | exp.Or):
            raise self._renderer.unsupported(node.key)
        parts = map(self.condition, node.flatten(unnest=False))
        return Value(f"({f' {node.key.upper()} '.join(parts)})", BOOLEAN)

    def _compared(self, symbol: str, left: Value, right: Value) -> Value:
        sides = self._renderer.unified([left, right])
        a, b = (
            each.sql if symbol in ("=", "<>") else self._renderer.ordered(each) for each in sides
        )
        return Value(f"({a} {symbol} {b})", BOOLEAN)

    def _comparison(self, node: exp.Binary) -> Value:
        return self._compared(_COMPARISONS[type(node)], self.of(node.left), self.of(node.right))

    def _alike(self, node: exp.Binary) -> Value:
        given = [self.of(node.left), self.of(node.right)]
        left, right = self._renderer.unified(given)
        is_same = isinstance(node, exp.NullSafeEQ)
        if is_same and self._names and self._names.is_in_join and not any(e.literal for e in given):
            # Engines use a hash join only if the condition has a plain `=`.
            filler = self._renderer.string(_FILLERS.get(left.kind.replace("null", "text"), "0"))
            return self._with(
                "coalesce(:a, :x) = coalesce(:b, :x) AND (:a IS NULL) = (:b IS NULL)",
                a=left,
                b=right,
                x=filler,
            )
        operator = "IS NOT DISTINCT FROM" if is_same else "IS DISTINCT FROM"
        return Value(f"({left.sql} {operator} {right.sql})", BOOLEAN)

    def _is(self, node: exp.Is) -> Value:
        if isinstance(node.expression, exp.Null):
            sql = f"{self.concrete(self.of(node.this)).sql} IS NULL"
        else:
            sql = f"{self.condition(node.this)} IS NOT DISTINCT FROM {self.condition(node.right)}"
        return _negated(Value(f"({sql})", BOOLEAN), node)

    def _between(self, node: exp.Between) -> Value:
        if node.args.get("symmetric"):
            raise self._renderer.unsupported("between symmetric")
        value, low, high = (self.of(node.args[name]) for name in ("this", "low", "high"))
        return self._with(":value >= :low AND :value <= :high", value=value, low=low, high=high)

    def _in(self, node: exp.In) -> Value:
        renderer, value = self._renderer, self.of(node.this)
        if query := node.args.get("query"):
            sql, (type_, *_) = self._around.subquery(query)
            value, item = renderer.unified([value, Value("items.c1", type_)])
            return Value(f"({value.sql} IN (SELECT {item.sql} FROM ({sql}) AS items))", BOOLEAN)
        if not node.expressions:
            raise renderer.unsupported("IN without a list or a query")
        value, *items = renderer.unified([value, *map(self.of, node.expressions)])
        return Value(f"({value.sql} IN ({', '.join(each.sql for each in items)}))", BOOLEAN)

    def _like(self, node: Node) -> Value:
        like, escape = (
            (node.this, node.expression) if isinstance(node, exp.Escape) else (node, None)
        )
        if not isinstance(like, exp.Like | exp.ILike):
            raise self._renderer.unsupported(f"{like.key} with ESCAPE")
        text, pattern = self.of(like.this), self.of(like.expression)
        if isinstance(like, exp.ILike):
            text, pattern = (self._with("lower(:text)", text=each) for each in (text, pattern))
        if escape is None:
            found = self._renderer.call(
                exp.Like(this=like.this.copy(), expression=exp.Null()), [text, pattern], Clauses()
            )
        else:
            text, pattern = (self._renderer.cast(each, TEXT) for each in (text, pattern))
            found = Value(f"({text.sql} LIKE {pattern.sql} ESCAPE {self.of(escape).sql})", BOOLEAN)
        return _negated(found, like)

    def _case(self, node: exp.Case | exp.If) -> Value:
        is_case = isinstance(node, exp.Case)
        branches = node.args["ifs"] if is_case else [node]
        if is_case and node.this is not None:
            subject = self.of(node.this)
            tests = [self._compared("=", subject, self.of(each.this)).sql for each in branches]
        else:
            tests = [self.condition(each.this) for each in branches]
        rest = node.args.get("default" if is_case else "false") or exp.Null()
        given = [self.of(each) for each in (*(each.args["true"] for each in branches), rest)]
        *results, otherwise = self._renderer.unified(given)
        whens = (f"WHEN {a} THEN {b.sql}" for a, b in zip(tests, results, strict=True))
        return Value(f"(CASE {' '.join(whens)} ELSE {otherwise.sql} END)", otherwise.type)

    def _coalesce(self, node: exp.Coalesce) -> Value:
        values = self._renderer.unified([self.of(each) for each in (node.this, *node.expressions)])
        listed = ", ".join(each.sql for each in values)
        return Value(f"coalesce({listed})" if values[1:] else listed, values[0].type)

    def _nullif(self, node: exp.Nullif) -> Value:
        value, other = self.of(node.this), self.of(node.expression)
        a, b = self._renderer.unified([value, other])
        if a.type == value.type:
            return Value(f"nullif({a.sql}, {b.sql})", a.type)
        return self._with(
            "CASE WHEN :a = :b THEN NULL ELSE :a END", a=replace(value, literal=None), b=other
        )

    def _extreme(self, node: exp.Greatest | exp.Least) -> Value:
        values = self._renderer.unified([self.of(each) for each in (node.this, *node.expressions)])
        pair = type(node)(this=exp.Null(), expressions=[exp.Null()], ignore_nulls=True)
        return reduce(lambda a, b: self._renderer.call(pair, [a, b], Clauses()), values)

    def _concat(self, node: exp.Concat) -> Value:
        parts = [self._renderer.cast(self.of(each), TEXT).sql for each in node.expressions]
        if isinstance(node, exp.ConcatWs):
            return Value(f"concat_ws({', '.join(parts)})", TEXT)
        return Value(f"concat_ws('', {', '.join(parts)})", TEXT)

    def _interval(self, node: exp.Interval) -> Value:
        unit, amount = node.text("unit").lower().removesuffix("s"), self.of(node.this)
        if re.fullmatch(r"-?\d+", amount.text or ""):
            amount = self._number(amount.text or "")
        if unit not in _UNITS or amount.kind not in ("integer", "null"):
            raise self._renderer.unsupported(f"{render(node)}: give a whole number and one unit")
        size, kind = _UNITS[unit]
        sql = self._renderer.cast(amount, BIGINT).sql
        return Value(sql if size == 1 else f"({sql} * {size})", Type(kind, "INTERVAL"))

    def _path(self, node: exp.JSONPath) -> Value:
        return self._renderer.string(render(node)[1:-1].replace("''", "'"))

    def _formatted(self, node: exp.TimeToStr) -> Value:
        """Translate a format with several codes as a concatenation of one call for each code."""
        parts = re.findall(r"%-?.|[^%]+", self.of(node.args["format"]).text or "")
        if len(parts) < 2:
            return self._call(node, Clauses())
        pieces = [
            exp.TimeToStr(this=node.this.copy(), format=exp.Literal.string(part))
            if part[0] == "%" and part != "%%"
            else exp.Literal.string(part.replace("%%", "%"))
            for part in parts
        ]
        return Value(f"({' || '.join(self.of(each).sql for each in pieces)})", TEXT)

    def _clauses(self, node: Node) -> Value:
        clauses = Clauses()
        if isinstance(node, exp.Window):
            clauses, node = self._window(node), node.this
            if isinstance(node.this if isinstance(node, exp.IgnoreNulls) else node, _UNFRAMED):
                clauses = replace(clauses, frame="")
        if isinstance(node, exp.Filter):
            clauses, node = replace(clauses, filter=self.condition(node.expression.this)), node.this
        return self._call(node.this if isinstance(node, exp.RespectNulls) else node, clauses)

    def _window(self, node: exp.Window) -> Clauses:
        if node.args.get("alias"):
            raise self._renderer.unsupported("named windows")
        groups = [self.concrete(self.of(each)).sql for each in node.args.get("partition_by") or []]
        order, frame = node.args.get("order"), node.args.get("spec")
        partition = f"PARTITION BY {', '.join(groups)}" if groups else ""
        terms = list(map(as_ordered, order.expressions if order else []))
        turned = [
            exp.Ordered(
                this=t.this.copy(), **{k: not t.args.get(k) for k in ("desc", "nulls_first")}
            )
            for t in terms
        ]
        window, backwards = (
            f"{partition} ORDER BY {self.ordering(each)}" if each else partition
            for each in (terms, turned)
        )
        rendered = render(frame).upper() if frame else ""
        offset = "|[0-9]+ [A-Z]+" if rendered.startswith("ROWS") else ""
        edge = rf"(UNBOUNDED \w+|CURRENT ROW{offset})"
        if frame and not re.fullmatch(rf"(ROWS|RANGE) BETWEEN {edge} AND {edge}", rendered):
            raise self._renderer.unsupported(f"the window frame {rendered.lower()}")
        return Clauses(window=window, backwards=backwards, frame=rendered)

    def _scalar(self, node: exp.Query) -> Value:
        sql, (type_, *_) = self._around.subquery(node)
        return Value(f"({sql})", type_)


def renderer_for(dialect: Syntax, zone: str) -> Renderer:
    def expand(node: Node, values: Mapping[str, Value]) -> Value:
        return Expressions(renderer, None, values).of(node)

    renderer = Renderer(dialect, zone, expand)
    return renderer


def as_ordered(term: Node) -> Node:
    return term if isinstance(term, exp.Ordered) else exp.Ordered(this=term.copy())


def _negated(value: Value, node: Node) -> Value:
    return Value(f"(NOT {value.sql})", BOOLEAN) if node.args.get("negate") else value


_E = Expressions
_RULES: dict[type, Callable[[Expressions, Any], Value]] = {
    exp.Column: lambda self, node: self._around.column(node),
    exp.Placeholder: lambda self, node: self._placeholders[node.name],
    exp.Paren: lambda self, node: self.of(node.this),
    exp.Null: lambda self, node: NULL,
    exp.Boolean: lambda self, node: Value(str(node.this).upper(), BOOLEAN),
    exp.Not: lambda self, node: Value(f"(NOT {self.condition(node.this)})", BOOLEAN),
    exp.Exists: lambda self, node: Value(
        f"EXISTS ({self._around.subquery(node.this)[0]})", BOOLEAN
    ),
    exp.Explode: lambda self, node: self._around.unnested(self.of(node.this)),
    exp.Literal: _E._literal,
    exp.Neg: _E._negative,
    exp.Cast: _E._cast,
    exp.Connector: _E._logic,
    exp.Is: _E._is,
    exp.Between: _E._between,
    exp.In: _E._in,
    exp.Coalesce: _E._coalesce,
    exp.Nullif: _E._nullif,
    exp.Concat: _E._concat,
    exp.Interval: _E._interval,
    exp.JSONPath: _E._path,
    exp.TimeToStr: _E._formatted,
    exp.Query: _E._scalar,
    **dict.fromkeys(_COMPARISONS, _E._comparison),
    **dict.fromkeys([exp.NullSafeEQ, exp.NullSafeNEQ], _E._alike),
    **dict.fromkeys([exp.Like, exp.ILike, exp.Escape], _E._like),
    **dict.fromkeys([exp.Case, exp.If], _E._case),
    **dict.fromkeys([exp.Greatest, exp.Least], _E._extreme),
    **dict.fromkeys([exp.Window, exp.Filter], _E._clauses),
}
