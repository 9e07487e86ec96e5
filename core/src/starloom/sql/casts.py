"""Casts that lose nothing: each comes with the condition under which a value would not survive."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from starloom.datatypes import TEXT, DataType
from starloom.sql.exact_json import unwrap_text, wrap_numbers
from starloom.sql.local_times import is_ambiguous
from starloom.sql.trees import Node, cast, sql_type, template

_DAY = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_PATTERNS = {
    "date": rf"{_DAY}([ T]00:00(:00(\.0+)?)?)?",
    "time": _TIME,
    "timestamp": rf"{_DAY}([ T]{_TIME})?",
    "timestamptz": rf"{_DAY}([ T]{_TIME}(Z|[+-]\d\d(:?\d\d)?)?)?",
}


@dataclass(frozen=True)
class Conversion:
    """A value in another type. Where `lost` is true, the value does not fit the type."""

    value: Node
    """The converted value, which means nothing in rows where `lost` is true."""
    lost: Node | None = None
    """A condition that is true if the value does not fit. It is None if every value fits."""


def convert(node: Node, source: DataType, target: DataType) -> Conversion:
    """Convert a value to another type, with a test for whether that loses anything."""
    if source == target:
        return Conversion(node)
    if source.kind == "null":
        return Conversion(cast(exp.Null(), target))
    if source.kind == "json" and target.kind != "text":
        return convert(unwrap_text(wrap_numbers(node)), TEXT, target)
    if target.kind == "text":
        text = node if source.kind == "text" else cast(node, target)
        too_long = template("length(:text) > :most", text=text, most=target.length)
        return Conversion(text, too_long if target.length else None)
    if source.kind == "text" and target.kind == "binary":
        return Conversion(template("encode(:text)", text=node))
    if _always_fits(source, target):
        return Conversion(cast(node, target))
    value = exp.TryCast(this=node.copy(), to=sql_type(target))
    if source.kind == "text":
        fits = template(":value IS NOT NULL", value=value)
        if target.kind == "float":
            fits = template(":fits AND :exact", fits=fits, exact=_is_exact_float(node, value))
        if target.kind == "timestamptz":
            fits = template(":fits AND NOT :open", fits=fits, open=_is_ambiguous_text(node))
        if pattern := _exact_pattern(target):
            fits = template(
                ":fits AND regexp_full_match(trim(:text), :pattern)",
                fits=fits,
                text=node,
                pattern=pattern,
            )
    elif (source.kind, target.kind) == ("timestamp", "timestamptz"):
        fits = template("NOT :open", open=is_ambiguous(node))
    else:
        back = exp.TryCast(this=value.copy(), to=sql_type(source))
        fits = template(":back IS NOT DISTINCT FROM :node", back=back, node=node)
    return Conversion(value, template(":node IS NOT NULL AND NOT :fits", node=node, fits=fits))


def _always_fits(source: DataType, target: DataType) -> bool:
    if source.kind in ("integer", "decimal") and target.kind == "decimal":
        return target.scale >= source.scale and target.whole_digits >= source.whole_digits
    return (source.kind, target.kind) == ("date", "timestamp")


def _is_ambiguous_text(text: Node) -> Node:
    return template(
        "regexp_full_match(trim(:text), :local) AND :open",
        text=text,
        local=f"{_DAY}[ T]{_TIME}",
        open=is_ambiguous(exp.TryCast(this=text.copy(), to=sql_type(DataType("timestamp")))),
    )


def _is_exact_float(text: Node, value: Node) -> Node:
    """True if the float keeps the text's digits, or the text is a fraction of up to 17 digits.

    Programs print floats with that many, so such a text is taken to have been a float.
    """
    digits = "trim(regexp_replace(lower(:text), 'e.*|[^0-9]', '', 'g'), '0')"
    return template(
        ":given = :kept OR (length(:given) <= 17 AND strpos(:text, '.') > 0)",
        given=template(digits, text=text),
        kept=template(digits, text=cast(value.copy(), TEXT)),
        text=text,
    )


def _exact_pattern(target: DataType) -> str | None:
    """A regex for the texts that the engine casts to `target` without any loss."""
    if target.kind in ("integer", "decimal"):
        return rf"[+-]?\d*(\.\d{{0,{target.scale}}}0*)?"
    return _PATTERNS.get(target.kind)
