"""Renders literals, casts and calls, whose operands are already translated."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from starloom import ModelError
from starloom.portable import parameters, signatures
from starloom.portable.signatures import Signature
from starloom.portable.syntax import Syntax, Unsupported
from starloom.portable.values import (
    MOMENTS,
    NEVER,
    SPANS,
    TEXT,
    Type,
    Value,
    evaluated,
    type_of,
)
from starloom.sql import Node, render, template

_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 127}
_SLOT = re.compile(r"\{(\d|[a-z]{2,})\}")
_SPECIAL_FLOATS = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN", "-nan": "NaN"}


@dataclass(frozen=True)
class Clauses:
    """The clauses that may go with an aggregate or a window function, as SQL."""

    distinct: str = ""
    order: str = ""
    filter: str = ""
    window: str | None = None
    backwards: str = ""
    frame: str = ""


@dataclass
class Renderer:
    dialect: Syntax
    zone: str
    expand: Callable[[Node, Mapping[str, Value]], Value]
    """Translates a definition, given the values of its placeholders."""
    _expanding: list[Signature] = field(default_factory=list)

    def unsupported(self, what: str) -> Unsupported:
        return Unsupported(what, self.dialect.warehouse)

    def type_name(self, type_: Type) -> str:
        if type_.kind == "list":
            return self.dialect.types["list"].format(item=self.type_name(type_.item))
        kind = type_.kind
        if kind in ("null", "never"):
            kind = "text"
        elif kind in SPANS:
            kind = "integer"
        if kind not in self.dialect.types:
            raise self.unsupported(f"the type {type_}")
        precision, scale = type_.digits
        return self.dialect.types[kind].format(precision=precision, scale=scale)

    def typed(self, sql: str, type_: Type) -> Value:
        return Value(f"CAST({sql} AS {self.type_name(type_)})", type_)

    def string(self, text: str) -> Value:
        literal = render(exp.Literal.string(text))
        return replace(self.typed(self.dialect.string(text), TEXT), literal=literal, text=text)

    def constant(self, expression: str) -> Value:
        """Evaluate an expression without columns on DuckDB, and return it as a literal."""
        type_ = type_of(expression)
        forms = {
            "binary": "hex({})",
            "timestamptz": "CAST({} AT TIME ZONE 'UTC' AS TEXT) || '+00:00'",
            "boolean": "upper(CAST({} AS TEXT))",
        }
        try:
            text = evaluated(
                forms.get(type_.kind, "CAST({} AS TEXT)").format(expression), self.zone
            )
        except ValueError as error:
            raise ModelError(f"The SQL is not valid: {error}") from None
        if text is None or type_.kind == "boolean":
            return self.typed(text or "NULL", type_)
        if type_.kind == "binary":
            return self.typed(self.dialect.binary(text), type_)
        text = _SPECIAL_FLOATS.get(text, text) if type_.kind == "float" else text
        return self.typed(self.dialect.string(text), type_)

    def ordered(self, value: Value) -> str:
        return (
            self.dialect.in_byte_order(value.sql) if value.kind in ("text", "json") else value.sql
        )

    def cast(self, value: Value, target: Type, is_safe: bool = False) -> Value:
        """Cast a value. With `is_safe`, a value that does not fit gives NULL and no error."""
        source = value.type
        if source == target or target.kind == "null":
            return value
        if source.kind in ("null", "never"):
            return self.typed(value.sql if source == NEVER else "NULL", target)
        if value.literal:
            function = "TRY_CAST" if is_safe else "CAST"
            return self.constant(f"{function}({value.literal} AS {target.name})")
        if _bits(source) and _bits(source) <= _bits(target) < _INTEGER_BITS["HUGEINT"]:
            return Value(value.sql, target)
        if source.kind == target.kind == "list":
            return self.typed(value.sql, target)
        kinds = [kind.replace("hugeint", "decimal") for kind in (source.kind, target.kind)]
        plain, safe = (
            signatures.cast_signature(kinds[0], kinds[1], each) for each in (False, True)
        )
        signature = (safe or plain) if is_safe else (plain or safe)
        if signature is None:
            raise self.unsupported(f"a cast from {source} to {target}")
        result = self._render_call(
            signature, [value], target, Clauses(), self._sizes(source, target)
        )
        if result is None:
            raise self.unsupported(f"a cast from {source} to {target}")
        if is_safe or plain:
            return result
        message = self.string(f"A value does not fit the type {target}: ")
        strict = template(
            "coalesce(:a, CASE WHEN :b IS NOT NULL THEN error(:c || '''' || :b || '''') END)",
            **{name: exp.Placeholder(this=name) for name in "abc"},
        )
        return self.defined(strict, {"a": result, "b": value, "c": message})

    def common(self, values: Sequence[Value]) -> Type:
        """Return the common supertype of these values."""
        known = [each for each in values if each.kind != "never"]
        if len(known) < len(values) and all(each.kind == "null" for each in known):
            return NEVER
        if len({each.type for each in known}) == 1:
            return known[0].type
        texts = [each.literal or f"a{n}" for n, each in enumerate(known)]
        found = type_of(f"coalesce({', '.join(texts)})", *(each.type.name for each in known))
        if found.kind == "other":
            kinds = " and ".join(dict.fromkeys(str(each.type) for each in known))
            raise self.unsupported(f"mixing {kinds} without a cast")
        return found

    def unified(self, values: Sequence[Value]) -> list[Value]:
        type_ = self.common(values)
        return [
            self.typed(each.sql, type_) if type_.kind == "null" else self.cast(each, type_)
            for each in values
        ]

    def call(self, node: Node, operands: Sequence[Value], clauses: Clauses) -> Value:
        for signature in signatures.candidates(signatures.shape_of(node)):
            if (given := parameters.match_operands(signature, operands)) is None:
                continue
            texts = [each.literal or f"a{n}" for n, each in enumerate(operands)]
            names = (each.type.name for each in operands)
            over = " OVER ()" if signature.group == "windows" else ""
            type_ = type_of(signatures.with_operands(node, texts) + over, *names)
            if isinstance(node, exp.Anonymous) and node.name.lower() == "error":
                type_ = NEVER
            elif type_.name == "INTERVAL":
                type_ = next(each.type for each in operands if each.kind in SPANS)
            elif type_.kind == "other":
                continue
            values = self._fitted(signature.parameters, given)
            if result := self._render_call(signature, values, type_, clauses, {}):
                return result
        shown = [each.literal if each.text is not None else None for each in operands]
        kinds = [text or str(each.type) for text, each in zip(shown, operands, strict=True)]
        usage = " with these clauses" if clauses != Clauses() else ""
        call = signatures.with_operands(node, kinds)
        raise self.unsupported(
            re.sub(r"'[^']*'|(\w+)", lambda m: m[1].lower() if m[1] else m[0], call) + usage
        )

    def _fitted(self, kinds: list[str], given: list[Value]) -> list[Value]:
        alike = [
            value for parameter, value in zip(kinds, given, strict=True) if parameter == "same"
        ]
        same = iter(self.unified(alike) if alike else [])
        return [
            next(same) if parameter == "same" else self._fit(parameter, value)
            for parameter, value in zip(kinds, given, strict=True)
        ]

    def _fit(self, parameter: str, value: Value) -> Value:
        if parameter in parameters.LITERALS:
            return replace(value, sql=parameters.render_literal(parameter, value, self.dialect))
        target = parameters.type_for(parameter, value)
        if target and parameter == "json" and value.kind == "text":  # The engine checks it anyway.
            return Value(value.sql, target)
        value = self.cast(value, target) if target else value
        return Value(self.ordered(value), value.type) if parameter == "ordered" else value

    def _render_call(
        self,
        signature: Signature,
        values: Sequence[Value],
        type_: Type,
        clauses: Clauses,
        slots: Mapping[str, str],
    ) -> Value | None:
        """Fill in a signature's template. Return None if the dialect has none that fits."""
        if signature.definition and signature not in self._expanding:
            named = {f"h{n}": value for n, value in enumerate(values)}
            named |= {"hzone": self.string(self.zone)}
            self._expanding.append(signature)
            try:
                result = self.defined(signature.defined(type_.name), named)
            finally:
                self._expanding.pop()
            return (
                Value(result.sql, type_)
                if _is_same_type(result.type, type_)
                else self.cast(result, type_)
            )
        sql_template = self.dialect.spellings.get(signature.text, signature.sql_template)
        filled = (
            {str(n): value.sql for n, value in enumerate(values)} | _slots(clauses) | dict(slots)
        )
        # With DISTINCT, an aggregate can sort only by its own operand.
        if (
            clauses.distinct
            and clauses.order
            and not clauses.order.startswith(self.ordered(values[0]))
        ):
            return None
        if not sql_template or not _has_slots(sql_template, clauses):
            return None
        sql = _SLOT.sub(lambda slot: filled[slot[1]], sql_template)
        if type_.kind == "never":
            return Value(f"({sql})", type_)
        if "local" in signature.parameters and type_.kind in MOMENTS:
            return self.cast(Value(f"({sql})", Type.named("TIMESTAMP")), type_)
        return (
            self.typed(sql, type_)
            if type_.kind in self.dialect.cast_results
            else Value(f"({sql})", type_)
        )

    def defined(self, definition: Node, operands: Mapping[str, Value]) -> Value:
        """Translate a definition.

        A long operand is written only once if the dialect allows it, because nested calls would
        otherwise multiply the length of the SQL.
        """
        uses = Counter(each.name for each in definition.find_all(exp.Placeholder))
        long = [n for n, v in operands.items() if uses[n] and "(" in v.sql and v.literal is None]
        if all(uses[name] == 1 for name in long) or not self.dialect.binding:
            return self.expand(definition, operands)
        # Every long operand is bound, because an aggregate may not stand in the body.
        row = f"v{len(self._expanding)}"
        short = {n: replace(operands[n], sql=f"{row}[{at}]") for at, n in enumerate(long, 1)}
        body = self.expand(definition, {**operands, **short})
        values = ", ".join(operands[name].sql for name in long)
        return Value(self.dialect.binding.format(row=row, values=values, body=body.sql), body.type)

    def _sizes(self, source: Type, target: Type) -> dict[str, str]:
        precision, scale = target.digits
        bound = 2 ** (bits - 1) if (bits := _bits(target)) else 10 ** (precision - scale)
        bound = min(bound, 10**38 - 1)
        return {
            "type": self.type_name(target),
            "scale": str(scale),
            "places": str(source.digits[1]),
            "wholes": str(source.digits[0] - source.digits[1] if source.kind == "decimal" else 38),
            "bound": str(bound),
        }


def _slots(clauses: Clauses) -> dict[str, str]:
    filter_ = clauses.filter and f" FILTER (WHERE {clauses.filter})"
    over = "" if clauses.window is None else f" OVER ({clauses.window} {clauses.frame})"
    return {
        "distinct": clauses.distinct,
        "order": clauses.order and f" ORDER BY {clauses.order}",
        "filter": clauses.filter or "TRUE",
        "over": filter_ + over,
        "window": clauses.window or "",
        "backwards": clauses.backwards,
    }


def _has_slots(sql_template: str, clauses: Clauses) -> bool:
    """Return whether a template has slots for all of these clauses.

    A window with DISTINCT, ORDER BY or FILTER is always refused, because some engines lack it.
    """
    if clauses.window is not None and (clauses.distinct or clauses.order or clauses.filter):
        return False
    needs = [
        (clauses.distinct, ["{distinct}"]),
        (clauses.filter, ["{over}", "{filter}"]),
        (clauses.window is not None, ["{over}", "{window}", "{backwards}"]),
    ]
    return all(any(slot in sql_template for slot in slots) for given, slots in needs if given)


def _bits(type_: Type) -> int:
    return _INTEGER_BITS.get(type_.name.removeprefix("U"), 0)


def _is_same_type(found: Type, wanted: Type) -> bool:
    """Return whether the engine uses one type for both."""
    kinds = {found.kind, wanted.kind}
    return kinds in ({"integer"}, {"text", "json"}) or found == wanted
