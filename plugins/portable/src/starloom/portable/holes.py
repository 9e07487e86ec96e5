"""Which operands fit the holes of a signature, and in what form."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from zoneinfo import ZoneInfo

from starloom.portable.patterns import path_steps, portable_pattern, replacement_parts
from starloom.portable.signatures import Signature
from starloom.portable.syntax import Syntax
from starloom.portable.values import BIGINT, EXACT, MOMENTS, SPANS, TEXT, Type, Value

# A hole → the kinds that it takes besides its own, and the type that they are cast to.
_HOLES: Mapping[str, tuple[Sequence[str], str | None]] = {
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


def filled(signature: Signature, operands: Sequence[Value]) -> list[Value] | None:
    """The operands in the order of their holes, if they fit."""
    given = {}
    for wanted, value in zip(signature.operands, operands, strict=True):
        if isinstance(wanted, int) and _fits(signature.holes[wanted], value):
            given[wanted] = value
        elif isinstance(wanted, int) or not _is_literal(wanted, value.literal or ""):
            return None
    return [value for _, value in sorted(given.items())]


def type_for(hole: str, value: Value) -> Type | None:
    """What the operand must be cast to, if anything."""
    name = _HOLES.get(hole, ([], None))[1]
    if name and value.kind != hole:
        return Type.named(name)
    return (BIGINT if hole == "exact" else TEXT) if value.kind == "null" else None


def spelt(hole: str, value: Value, dialect: Syntax) -> str:
    """One of the `LITERALS`."""
    text = value.text or ""
    if hole == "positive":
        return value.literal or ""
    if hole == "path":
        return dialect.path(path_steps(text) or [])
    if hole == "replacement":
        text = dialect.replacement(replacement_parts(text))
    return dialect.string(portable_pattern(text, dialect) if hole == "pattern" else text)


def _fits(hole: str, value: Value) -> bool:
    if hole in _STRINGS:
        return value.text is not None and _STRINGS[hole](value.text)
    if hole == "positive":
        return bool(re.fullmatch(r"[1-9]\d{0,8}", value.literal or ""))
    if hole in _OF_ANY_KIND:
        return value.kind not in ("list", "other", *SPANS)
    if hole in ("local", "timestamp") and value.text is not None:
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:.]+)?", value.text))
    return value.kind == hole or (hole in _HOLES and value.kind in (*_HOLES[hole][0], "null"))


def _is_literal(wanted: str, given: str) -> bool:
    """A unit may be in any letter case, but the code of a format may not."""
    return wanted == given or ("%" not in wanted and wanted.lower() == given.lower())
