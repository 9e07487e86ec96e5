"""Escapes text for dbt, which reads both its YAML and its SQL as Jinja templates."""

from __future__ import annotations

import re
from collections.abc import Mapping

from sqlglot import exp

from starloom.sql import Node

_OPENING = re.compile(r"\{(?=[{%#])")


def escaped(text: str | None) -> str | None:
    """Return a template that renders as exactly this text."""
    return text and _OPENING.sub("{{ '{' }}", text)


def with_sources(query: Node, sources: Mapping[tuple[str, str], str]) -> Node:
    """Replace each table by its `source()` call, which `sources` has by schema and table."""
    query = query.copy()
    for table in query.find_all(exp.Table):
        table.set("this", exp.Var(this=sources[table.db, table.name]))
        table.set("db", None)
    for name in query.find_all(exp.Identifier):
        name.set("this", escaped(name.name))
    return query
