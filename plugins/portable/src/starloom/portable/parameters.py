"""Matches a call's operands to the parameters of a signature, and converts them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from zoneinfo import ZoneInfo

from starloom.portable.patterns import path_steps, portable_pattern, replacement_parts
from starloom.portable.signatures import Signature
from starloom.portable.syntax import Syntax
from starloom.portable.values import BIGINT, EXACT, MOMENTS, SPANS, TEXT, Type, Value

# For each parameter: the kinds that it takes besides its own, and the type they are cast to.
_PARAMETERS: Mapping[str, tuple[Sequence[str], str | None]] = {
    "text": (["json"], "VARCHAR"),
    "json": (["text"], "JSON"),
    "integer": ([], "BIGINT"),
    "hugeint": (["integer"], "HUGEINT"),
    "decimal": ([], "DECIMAL(18,0)"),
    "exact": (EXACT, None),
    "float": (EXACT, "DOUBLE"),
    "timestamp": (["date"], "TIMESTAMP"),
    "timestamptz": ([], "TIMESTAMP WITH TIME ZONE"),
    "local": (MOMENTS, "TIMESTAMP"),
    "spelt": ([*EXACT, *MOMENTS, "float", "boolean", "time", "json", "text"], "VARCHAR"),
    "binary": ([], "BLOB"),
    **{kind: ([], kind.upper()) for kind in ("boolean", "date", "time")},
}
_OF_ANY_KIND = ("any", "same", "ordered")


def _is_a_zone(name: str) -> bool:
    with suppress(KeyError, ValueError, OSError):
        return bool(ZoneInfo(name))
    return False


_STRINGS: Mapping[str, Callable[[str], bool]] = {
    **dict.fromkeys(["string", "pattern", "replacement"], lambda text: True),
    "word": bool,
    "path": lambda text: path_steps(text) is not None,
    "zone": _is_a_zone,
}
LITERALS = (*_STRINGS, "positive")


def match_operands(signature: Signature, operands: Sequence[Value]) -> list[Value] | None:
    """Return the operands in the order of the parameters, or None if they do not fit."""
    given = {}
    for wanted, value in zip(signature.operands, operands, strict=True):
        if isinstance(wanted, int) and _fits(signature.parameters[wanted], value):
            given[wanted] = value
        elif isinstance(wanted, int) or not _is_literal(wanted, value.literal or ""):
            return None
    return [value for _, value in sorted(given.items())]


def type_for(parameter: str, value: Value) -> Type | None:
    """Return the type that an operand must be cast to, or None if it needs no cast."""
    name = _PARAMETERS.get(parameter, ([], None))[1]
    if name and value.kind != parameter:
        return Type.named(name)
    return (BIGINT if parameter == "exact" else TEXT) if value.kind == "null" else None


def render_literal(parameter: str, value: Value, dialect: Syntax) -> str:
    """Render an operand for one of the parameters in `LITERALS`."""
    text = value.text or ""
    if parameter == "positive":
        return value.literal or ""
    if parameter == "path":
        return dialect.path(path_steps(text) or [])
    if parameter == "replacement":
        text = dialect.replacement(replacement_parts(text))
    return dialect.string(portable_pattern(text, dialect) if parameter == "pattern" else text)


def _fits(parameter: str, value: Value) -> bool:
    if parameter in _STRINGS:
        return value.text is not None and _STRINGS[parameter](value.text)
    if parameter == "positive":
        return bool(re.fullmatch(r"[1-9]\d{0,8}", value.literal or ""))
    if parameter in _OF_ANY_KIND:
        return value.kind not in ("list", "other", *SPANS)
    if parameter in ("local", "timestamp") and value.text is not None:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:.]+)?", value.text))
    return value.kind == parameter or (
        parameter in _PARAMETERS and value.kind in (*_PARAMETERS[parameter][0], "null")
    )


def _is_literal(wanted: str, given: str) -> bool:
    """A unit may be in any letter case, but the code of a format may not."""
    return wanted == given or ("%" not in wanted and wanted.lower() == given.lower())
