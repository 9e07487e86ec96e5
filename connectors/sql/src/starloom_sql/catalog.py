"""Finds tables by name, and what the database knows of them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starloom import ForeignKey, SourceError, TableInfo, names
from starloom_sql.systems.base import System, TableName


def table_names(system: System) -> list[str]:
    return sorted(system.table_names(_own_schema(system)))


def find_table(system: System, name: str) -> TableName:
    """`name` is a table of the source's schema, or else `schema.table`."""
    schema = _own_schema(system)
    known = system.table_names(schema)
    if "." in name and not names.find(name, known):
        other, _, name = name.partition(".")
        schema = _resolved(other, system.inspector.get_schema_names(), "schema")
        known = system.table_names(schema)
    return TableName(schema, _resolved(name, known, "table"))


def describe(system: System, name: str) -> TableInfo:
    table, inspector = find_table(system, name), system.inspector
    columns = system.columns(table)
    spellings = [column.name for column in columns]

    def reflected(ask: Callable[[str, str | None], Any]) -> Any:
        with suppress(NotImplementedError):
            return ask(table.name, table.schema)
        return {}

    def spelt(given: list[str]) -> tuple[str, ...]:
        return tuple(n if n in spellings else names.find(n, spellings) or n for n in given)

    def related(key: dict[str, Any]) -> str:
        schema, other = key["referred_schema"], key["referred_table"]
        own = (None, _own_schema(system) or inspector.default_schema_name)
        if schema is None and table.schema not in own:
            schema = table.schema if other in system.table_names(table.schema) else None
        return str(other if schema in own else f"{schema}.{other}")

    return TableInfo(
        name=table.name if names.find(name, [table.name]) else f"{table.schema}.{table.name}",
        columns=tuple(column.info for column in columns),
        key=spelt(reflected(inspector.get_pk_constraint).get("constrained_columns", [])),
        foreign_keys=tuple(
            ForeignKey(spelt(key["constrained_columns"]), related(key), (*key["referred_columns"],))
            for key in reflected(inspector.get_foreign_keys)
        ),
        description=reflected(inspector.get_table_comment).get("text") or None,
    )


def _own_schema(system: System) -> str | None:
    schema = system.source.schema_name
    return schema and _resolved(schema, system.inspector.get_schema_names(), "schema")


def _resolved(name: str, known: list[str], what: str) -> str:
    matches = [name] if name in known else [n for n in known if names.fold(n) == names.fold(name)]
    if len(matches) == 1:
        return matches[0]
    hint = (
        f"Spell it exactly as one of {names.listed(sorted(matches))}."
        if matches
        else names.suggest(name, sorted(known))
    )
    raise SourceError(f"The database has no {what} '{name}'. {hint}", at=("table",))
