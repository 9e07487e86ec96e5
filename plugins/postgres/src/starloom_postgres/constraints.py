"""Manages keys, indexes and comments. The name of a key or index changes with its definition."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from starloom import Outline, names
from starloom.portable import Entry
from starloom_postgres.connection import PostgresConnection
from starloom_postgres.server import literal

_OURS = """
    SELECT name, kind, own.relnamespace::regnamespace::text, own.relname::text,
        coalesce(related.relname::text, '')
    FROM (
        SELECT conname::text, contype::text, conrelid, confrelid FROM pg_constraint
        UNION ALL
        SELECT relname::text, CASE WHEN indisunique THEN 'u' ELSE 'i' END, indrelid, 0
        FROM pg_index JOIN pg_class ON oid = indexrelid WHERE NOT indisprimary
    ) AS found(name, kind, own_id, related_id)
    JOIN pg_class AS own ON own.oid = own_id
    LEFT JOIN pg_class AS related ON related.oid = related_id
    WHERE own.relnamespace IN ({})
        AND name ~ ' starloom [0-9a-f]{{10}}$'
    ORDER BY kind
"""
_SCHEMAS = ("staging", "warehouse")


@dataclass(frozen=True)
class _Wanted:
    table: exp.Table
    kind: str
    columns: str
    related: exp.Table | None = None
    related_columns: str = ""


class Constraints:
    def __init__(self, connection: PostgresConnection) -> None:
        self._connection, self._dialect = connection, connection.dialect
        self._outlines: dict[tuple[str, str], Outline] | None = None
        self._wanted: dict[str, _Wanted] = {}

    def want(self, outlines: Iterable[Outline]) -> None:
        self._outlines = {_key(each.table): each for each in outlines}
        self._wanted = {
            self._name(w): w for each in self._outlines.values() for w in self._of(each)
        }

    def primary_key(self, entry: Entry) -> tuple[str, ...]:
        outline = (self._outlines or {}).get(entry.key)
        return outline.primary_key if outline else ()

    def drop_unwanted(self, changing: Entry | None = None) -> None:
        """Drop the keys and indexes that the model no longer has.

        A drop blocks readers until the run commits. So, with `changing`, it drops only those that
        could refuse a change to that table, and leaves the rest for the end of the run.
        """
        if self._outlines is None:
            return
        for name, kind, schema, table, related in self._present():
            tables = [self._dialect.quoted(schema, each) for each in (table, related)]
            may_refuse = changing and self._connection.address(changing) in tables
            is_due = not changing or (may_refuse and kind != "i")
            if name not in self._wanted and is_due:
                self._connection.server.run(
                    f"DROP INDEX {self._dialect.quoted(schema, name)}"
                    if kind in ("i", "u")
                    else f"ALTER TABLE {tables[0]} DROP CONSTRAINT {self._dialect.quoted(name)}"
                )

    def add_missing(self, only: Iterable[Entry] | None = None) -> None:
        """Create the missing keys and indexes.

        With `only`, do those tables, without foreign keys.
        """
        connection, present = self._connection, {name for name, *_ in self._present()}
        chosen = None if only is None else {entry.key for entry in only}
        for name, wanted in sorted(self._wanted.items(), key=lambda pair: bool(pair[1].related)):
            tables = [connection.catalog.get(t) for t in (wanted.table, wanted.related) if t]
            found = [each for each in tables if each and self._is_as_outlined(each)]
            if name in present or len(found) < len(tables):
                continue
            if chosen is None or (found[0].key in chosen and not wanted.related):
                connection.server.run(
                    self._statement(name, wanted, *map(connection.address, found))
                )

    def comment(self, remade: Iterable[Entry]) -> None:
        """Write the model's descriptions as comments. Other comments are left alone."""
        connection, fresh = self._connection, {entry.key for entry in remade}
        notes = connection.catalog.notes.setdefault("comments", {})
        for outline in (self._outlines or {}).values():
            if not (entry := connection.catalog.get(outline.table)):
                continue
            address, key = connection.address(entry), ".".join(entry.key)
            texts = {"": outline.description, **outline.column_descriptions}
            given, wanted = notes.pop(key, {}), {name: text for name, text in texts.items() if text}
            for name in ["", *(column.name for column in outline.columns)]:
                text = wanted.get(name)
                if text != given.get(name) or (text and entry.key in fresh):
                    on = (
                        f"COLUMN {address}.{connection.column_list([name])}"
                        if name
                        else f"{entry.kind} {address}"
                    )
                    connection.server.run(f"COMMENT ON {on} IS {literal(text) if text else 'NULL'}")
            notes |= {key: wanted} if wanted else {}

    def _is_as_outlined(self, entry: Entry) -> bool:
        outline = (self._outlines or {})[entry.key]
        return entry.is_shaped_like(Entry.of_table(outline.table, outline.columns))

    def _of(self, outline: Outline) -> Iterator[_Wanted]:
        table, listed = outline.table, self._connection.column_list
        if outline.primary_key:
            yield _Wanted(table, "PRIMARY KEY", listed(outline.primary_key))
        yield from (_Wanted(table, "UNIQUE INDEX", listed(each)) for each in outline.unique)
        yield from (_Wanted(table, "INDEX", listed(each)) for each in outline.indexes)
        for each in outline.references:
            yield _Wanted(table, "FOREIGN KEY", listed(each.columns), each.table, listed(each.key))

    def _name(self, wanted: _Wanted) -> str:
        assert self._outlines
        outlines = [self._outlines[_key(t)] for t in (wanted.table, wanted.related) if t]
        shapes = [Entry.of_table(each.table, each.columns) for each in outlines]
        parts = [wanted.table.db, wanted.kind, wanted.columns, wanted.related_columns]
        parts += [f"{each.name} {each.types}" for each in shapes]
        mark = hashlib.sha256(repr(parts).encode()).hexdigest()[:10]
        start = wanted.table.name.encode()[:30].decode(errors="ignore")
        return f"{start} {wanted.kind.lower()} starloom {mark}"

    def _statement(self, name: str, wanted: _Wanted, table: str, related: str = "") -> str:
        name = self._dialect.quoted(name)
        if wanted.kind.endswith("INDEX"):
            return f"CREATE {wanted.kind} {name} ON {table} ({wanted.columns})"
        add = f"ALTER TABLE {table} ADD CONSTRAINT {name} {wanted.kind} ({wanted.columns})"
        if not related:
            return add
        # The check is deferred, because a run deletes a row before it inserts the new version.
        return f"{add} REFERENCES {related} ({wanted.related_columns}) INITIALLY DEFERRED"

    def _present(self) -> list[tuple[str, ...]]:
        schemas = (f"to_regnamespace({literal(self._dialect.schema(s))})" for s in _SCHEMAS)
        return self._connection.server.rows(_OURS.format(", ".join(schemas)))


def _key(table: exp.Table) -> tuple[str, str]:
    return table.db, names.fold(table.name)
