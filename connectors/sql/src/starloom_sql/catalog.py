"""Finds tables by name, and describes their columns and keys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from starloom import ForeignKey, SourceError, TableInfo, names
from starloom_sql.systems.base import System, TableName

_PART = re.compile(r'"[^"]+"|\[[^]]+\]|`[^`]+`|[^.]+')
_MOST_SCHEMAS_SEARCHED = 50


def table_names(system: System) -> list[str]:
    return sorted(system.table_names(own_schema(system)))


def find_table(system: System, name: str) -> TableName:
    """`name` is either a table of the source's schema, or `schema.table`."""
    schema = own_schema(system)
    *qualifiers, last = [_unquoted(part) for part in _PART.findall(name)] or [name]
    has_default = schema or system.inspector.default_schema_name
    known = system.table_names(schema) if has_default or not qualifiers else []
    if names.find(name, known):
        last = name
    elif qualifiers:
        schema = _resolved(".".join(qualifiers), system.inspector.get_schema_names(), "schema")
        known = system.table_names(schema)
    elif not names.find(last, known):
        _explain_missing_table(system, last)
    return TableName(schema, _resolved(last, known, "table"))


def describe(system: System, name: str) -> TableInfo:
    table = find_table(system, name)
    columns = system.columns(table)
    spellings = [column.name for column in columns]

    def actual_names(given: Sequence[str]) -> tuple[str, ...]:
        return tuple(n if n in spellings else names.find(n, spellings) or n for n in given)

    def related(other: TableName) -> str:
        schema = other.schema
        own = (None, own_schema(system) or system.inspector.default_schema_name)
        if schema is None and table.schema not in own:
            schema = table.schema if other.name in system.table_names(table.schema) else None
        return other.name if schema in own else f"{schema}.{other.name}"

    return TableInfo(
        name=table.name if table.schema == own_schema(system) else f"{table.schema}.{table.name}",
        columns=tuple(column.info for column in columns),
        key=actual_names(system.primary_key(table)),
        foreign_keys=tuple(
            ForeignKey(actual_names(key.columns), related(key.table), tuple(key.related_columns))
            for key in system.foreign_keys(table)
        ),
        description=system.comment(table),
    )


def own_schema(system: System) -> str | None:
    schema = system.settings.schema_name
    return schema and _resolved(schema, system.inspector.get_schema_names(), "schema")


def _unquoted(part: str) -> str:
    return part[1:-1] if part[0] + part[-1] in ('""', "[]", "``") else part


def _explain_missing_table(system: System, name: str) -> None:
    if re.match(r"(select|with)\s.*\sfrom\s", name, re.IGNORECASE | re.DOTALL):
        raise SourceError("`table` takes a name. Give a query in `sql`.", at=("table",))
    with suppress(sa.exc.DBAPIError):
        for schema in system.inspector.get_schema_names()[:_MOST_SCHEMAS_SEARCHED]:
            if found := names.find(name, system.table_names(schema)):
                raise SourceError(
                    f"The table '{name}' is in another schema. Write {schema}.{found}, or set the "
                    "source's `schema`.",
                    at=("table",),
                )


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
