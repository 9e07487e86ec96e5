"""Fills the `{Column}` placeholders of a prompt."""

from __future__ import annotations

import re
from collections.abc import Mapping

from starloom import names

_BRACES = re.compile(r'\{\{|\}\}|\{([^{}"\n]+)\}|[{}]')


def columns_in(prompt: str) -> list[str]:
    """Return the column names in the prompt. Raise ValueError for an unpaired brace."""
    found = list(_BRACES.finditer(prompt))
    if any(each[0] in ("{", "}") for each in found):
        raise ValueError("Braces stand around a column's name. For a plain one, write {{ or }}.")
    return [_name(each) for each in found if each[1]]


def filled(prompt: str, values: Mapping[str, str]) -> str:
    """Fill in `values`, whose keys are folded names. Braces inside the values are left alone."""

    def replacement(match: re.Match[str]) -> str:
        if match[1]:
            return values[names.fold(_name(match))]
        return match[0][0]  # A doubled brace stands for a single one.

    return _BRACES.sub(replacement, prompt)


def wording(prompt: str) -> str:
    """Return the prompt without its placeholders."""
    return _BRACES.sub("", prompt)


def _name(match: re.Match[str]) -> str:
    name = match[1].strip()
    return name[1:-1] if name.startswith("[") and name.endswith("]") else name
