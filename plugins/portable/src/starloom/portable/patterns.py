"""Translates the regular expressions and JSON paths that all engines can read alike."""

from __future__ import annotations

import re

from starloom.portable.syntax import Syntax, Unsupported

_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\f\r"}
_TOKEN = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\(\?.|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.", re.S)
_STEP = re.compile(r'\."((?:[^"\\]|\\.)+)"|\.([^.\[\]"*]+)|\[#?(-?\d{1,9})\]')
_IN_CLASS = re.compile(r"\\.|\[:|[\[&]|(?<=\\[dws])-", re.S)
_MOST_REPEATS = 255


def portable_pattern(pattern: str, dialect: Syntax) -> str:
    def refuse(part: str) -> Unsupported:
        return Unsupported(f"{part} in a regular expression", dialect.warehouse)

    def escape(token: str) -> str:
        if token[1].isalnum() and token[1] not in "tnrf":
            raise refuse(token)
        return token

    def in_class(match: re.Match[str]) -> str:
        if (token := match[0]) == "[:":
            raise refuse("a named class")
        return f"\\{token}" if len(token) == 1 else _CLASSES.get(token[1]) or escape(token)

    def rendered(match: re.Match[str]) -> str:
        token = match[0]
        if len(token) == 1:
            return {".": dialect.any_character, "$": dialect.end_of_text}.get(token, token)
        if token[0] == "[":
            return f"[{_IN_CLASS.sub(in_class, token[1:-1])}]"
        if token[0] == "\\" and (members := _CLASSES.get(token[1].lower())):
            return f"[^{members}]" if token[1].isupper() else f"[{members}]"
        if token[0] == "\\":
            return escape(token)
        is_too_many = any(int(n) > _MOST_REPEATS for n in re.findall(r"\d+", token))
        if token.endswith("?") or is_too_many or (token[0] == "(" and token != "(?:"):
            raise refuse(token)
        return token

    return _TOKEN.sub(rendered, pattern)


def replacement_parts(replacement: str) -> list[str | int]:
    parts = re.findall(r"\\(\d)|\\(\\)|(.)", replacement, re.S)
    return [int(group) if group else slash or plain for group, slash, plain in parts]


def path_steps(path: str) -> list[str | int] | None:
    """Return the keys and positions of a JSON path, or None unless it leads to one value."""
    if not path.startswith("$") or _STEP.sub("", path[1:]):
        return None
    return [
        int(position) if position else bare or re.sub(r"\\(.)", r"\1", quoted)
        for quoted, bare, position in _STEP.findall(path[1:])
    ]
