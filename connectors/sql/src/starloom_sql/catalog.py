"""Finds tables by name, and what the database knows of them."""

from __future__ import annotations

from collections.abc import Sequence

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
    table = find_table(system, name)
    columns = system.columns(table)
    spellings = [column.name for column in columns]

    def spelt(given: Sequence[str]) -> tuple[str, ...]:
        return tuple(n if n in spellings else names.find(n, spellings) or n for n in given)

    def related(other: TableName) -> str:
        schema, own = (
            other.schema,
            (None, _own_schema(system) or system.inspector.default_schema_name),
        )
        if schema is None and table.schema not in own:
            schema = table.schema if other.name in system.table_names(table.schema) else None
        return other.name if schema in own else f"{schema}.{other.name}"

    return TableInfo(
        name=table.name if names.find(name, [table.name]) else f"{table.schema}.{table.name}",
        columns=tuple(column.info for column in columns),
        key=spelt(system.primary_key(table)),
        foreign_keys=tuple(
            ForeignKey(spelt(key.columns), related(key.table), tuple(key.related_columns))
            for key in system.foreign_keys(table)
        ),
        description=system.comment(table),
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
