"""Helpers for the objects of a tabular model, which are mappings as in a `.bim` file."""

from __future__ import annotations

import re
from typing import Any

Object = dict[str, Any]

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def present(**properties: Any) -> Object:
    """Return an object without the properties that are unset."""
    return {key: value for key, value in properties.items() if value not in (None, "", [])}


def one_line(text: str | None) -> str:
    return CONTROL.sub(" ", text or "").strip()


def paragraphs(text: str | None) -> str:
    """Normalize line breaks to the only kind that TMDL keeps."""
    return "\n".join(line.rstrip() for line in (text or "").strip().splitlines())
