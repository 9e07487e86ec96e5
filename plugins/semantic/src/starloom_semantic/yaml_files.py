"""Writes YAML for tools that read its texts as templates."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

Entry = dict[str, Any]

NOTICE = "Written by Starloom. The next export replaces this file."


def as_yaml(document: Entry, notice: str | None = NOTICE) -> str:
    """Keys without a value, or with an empty list, are left out."""
    yaml = YAML()
    yaml.version = (1, 1)  # dbt reads `no` and `1:30` as YAML 1.1 does, so they need quotes.
    yaml.width = 1_000_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(_tidy(document), text)
    body = text.getvalue().removeprefix("%YAML 1.1\n---\n")
    return f"# {notice}\n{body}" if notice else body


def _tidy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _tidy(each) for key, each in value.items() if each not in (None, [])}
    if isinstance(value, list):
        return [_tidy(each) for each in value]
    if isinstance(value, str) and "\n" in value and _fits_a_block(value):
        return LiteralScalarString(value)
    return value


def _fits_a_block(text: str) -> bool:
    return text == text.strip() and text.replace("\n", "").isprintable()
