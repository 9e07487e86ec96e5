"""Writes YAML in which every name and value stays text."""

from __future__ import annotations

import io
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

WIDTH = 100
_PLAIN = re.compile(r"[^\W\d][\w./*-]*(?: [\w./*+-]+)*(?:\(\*\))?")


class Verbatim(str):
    """Text in which `${NAME}` is a variable, and so is not escaped."""


class Plain(Verbatim):
    """A number, a date or a boolean, exactly as it was written in a model."""


class Block(dict[Any, Any]):
    """A mapping that is written with one line for each entry. A key may be a `Comment`."""

    def note(self, *sentences: str) -> None:
        self.update((Comment(each), None) for each in sentences if each)

    def gap(self) -> None:
        self[Comment("")] = None

    def fill(self, **entries: object) -> None:
        """Add the entries that have a value."""
        self.update((key, value) for key, value in entries.items() if value)


@dataclass(eq=False)
class Comment:
    """A comment, or a blank line if it has no text. Code is never wrapped."""

    text: str
    is_code: bool = False


def escaped(text: str) -> str:
    return text if isinstance(text, Verbatim) else text.replace("${", "$${")


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) and not isinstance(value, Plain) else value


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def one_or_all(names: list[str] | tuple[str, ...]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def bracketed(column: str) -> str:
    """Quote a column for an expression. Brackets cannot hold a line break."""
    if "\n" in column:
        return '"' + column.replace('"', '""') + '"'
    return f"[{column.replace(']', ']]')}]"


def document(block: Block) -> str:
    return "".join(f"{line}\n" for line in lines(block))


def lines(block: Mapping[Any, Any], indent: str = "") -> Iterator[str]:
    for key, value in block.items():
        if isinstance(key, Comment):
            yield from _comment(key, indent)
        elif isinstance(value, Block) and value:
            yield f"{indent}{key_text(key)}:"
            yield from lines(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], Block):
            yield f"{indent}{key_text(key)}:"
            for first, *others in (lines(item, indent + "    ") for item in value):
                yield from (f"{indent}  - {first.lstrip()}", *others)
        else:
            yield from _wrapped(f"{indent}{key_text(key)}: ", value, indent + "  ")


def key_text(key: object) -> str:
    """Keys need no escaping, because variables in keys are not filled in."""
    return flow(Verbatim(key) if isinstance(key, str) else key)


def flow(value: Any) -> str:
    """Write a value on one line."""
    if isinstance(value, Mapping | list):
        opening, items, closing = _parts(value)
        return opening + ", ".join(items) + closing
    if isinstance(value, date | Plain):
        return str(value)
    return _text(str(escaped(value))) if isinstance(value, str) else _dumped(value)


def _parts(value: Mapping[Any, Any] | list[Any]) -> tuple[str, list[str], str]:
    if isinstance(value, list):
        return "[", list(map(flow, value)), "]"
    return "{", [f"{key_text(key)}: {flow(each)}" for key, each in value.items()], "}"


def _wrapped(start: str, value: Any, indent: str) -> Iterator[str]:
    line = start + flow(value)
    if len(line) > WIDTH and value and isinstance(value, Mapping | list):
        opening, (first, *others), closing = _parts(value)
        line = start + opening + first
        for item in others:
            if len(f"{line}, {item},") > WIDTH:
                yield f"{line},"
                line = indent + item
            else:
                line += f", {item}"
        line += closing
    yield line


def _comment(comment: Comment, indent: str) -> list[str]:
    text = printable(comment.text if comment.is_code else " ".join(comment.text.split()))
    width = WIDTH - len(indent) - 2
    parts = [text] if comment.is_code else textwrap.wrap(text, width, break_on_hyphens=False)
    return [f"{indent}# {part}" for part in parts] or [""]


@cache
def _text(text: str) -> str:
    return _dumped(text if _PLAIN.fullmatch(text) else DoubleQuotedScalarString(text))


def _dumped(scalar: object) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 2**30
    yaml.dump([scalar], stream)
    return stream.getvalue().strip()[1:-1]
