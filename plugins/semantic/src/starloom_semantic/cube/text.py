"""Escapes text for Cube, which reads it as Jinja, a Python f-string and a JavaScript template."""

from __future__ import annotations

import re

from starloom.semantic import Labelled
from starloom_semantic.yaml_files import Entry

_SPECIAL = re.compile(r"[{}]|(?<=\{)[%#]")
_NUMBER_FORMAT = re.compile(
    r"(?P<dollar>\$?)(?P<groups>#,##|)0(?:\.(?P<places>0+))?(?P<percent>%?)"
)


def escaped(text: str) -> str:
    """A backslash becomes a Unicode escape, because a doubled one could hide the closing quote."""
    return _SPECIAL.sub(r"\\\g<0>", text.replace("\\", r"\u005c"))


def shown(name: str, thing: Labelled) -> Entry:
    return {
        "name": name,
        "title": escaped(thing.label),
        "description": escaped(thing.description) if thing.description else None,
        "public": False if thing.hidden else None,
    }


def number_format(spreadsheet_format: str | None) -> str | None:
    """Convert a plain spreadsheet number format to d3-format. Return None for any other."""
    match = _NUMBER_FORMAT.fullmatch(spreadsheet_format or "")
    if not match:
        return None
    places, groups = len(match["places"] or ""), "," if match["groups"] else ""
    return f"{match['dollar']}{groups}.{places}{match['percent'] or 'f'}"
