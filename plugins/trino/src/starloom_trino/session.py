"""One run. Its rows carry a run number that readers ignore until the pointer row reaches it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

import pyarrow as pa
from sqlglot import exp

from starloom import Column, Outline, Session, StarloomError, names
from starloom.portable import Catalog, Entry, Stored
from starloom_trino.cluster import Cluster
from starloom_trino.connection import TrinoConnection, fields_of
from starloom_trino.dialect import TrinoDialect
from starloom_trino.housekeeping import Housekeeping
from starloom_trino.lock import Lock
from starloom_trino.staging import Staging
from starloom_trino.views import Views


class TrinoSession(TrinoConnection, Session):
    def __init__(
        self, cluster: Cluster, dialect: TrinoDialect, timezone: str, lock: Lock, staging: Staging
    ) -> None:
        super().__init__(cluster, dialect, timezone)
        self._lock, self._staging = lock, staging
        self._housekeeping = Housekeeping(self, Catalog(self.catalog.dump()))
        self._views = Views(self)
        self._numbers = count(1)
        self._is_committing = False
        self._reader_grace = 0.0

    @contextmanager
    def running(self, reader_grace: float) -> Iterator[None]:
        """Clean up after the previous run first, and after this run at the end."""
        lock, house = self._lock, self._housekeeping
        self._reader_grace = reader_grace
        house.clean_up(reader_grace, lock.was_left)
        if lock.was_left:
            self._staging.clear(after_others=True)
            self._views.repair()
        self.catalog.notes = house.published.notes
        self.run += 1
        try:
            yield
        finally:
            with suppress(StarloomError):  # The lock then stays, and the next run cleans up.
                if not self._is_committing:
                    lock.require()
                    lock.stop_queries(self.cluster.token)
                    house.finish()
                    self._staging.clear()
                    lock.is_clean = True

    def ingest(
        self, table: exp.Table, columns: Sequence[Column], batches: Iterator[pa.RecordBatch]
    ) -> None:
        types = [self.translator.type_name(column) for column in columns]
        source = self._staging.load(self._new_name("files"), columns, types, batches)
        self.catalog.put(Entry.of_table(table, columns, source=source))

    def create_table(self, table: exp.Table, query: exp.Query) -> int:
        rendered = self.translator.query(query)
        return self._write(Entry.of_table(table, rendered.columns), f"({rendered.sql})")

    def create_view(self, view: exp.Table, query: exp.Query) -> None:
        self.catalog.put(Entry.of_view(view, query))

    def insert(self, table: exp.Table, columns: Sequence[str], rows: exp.Query) -> int:
        entry = self._to_change(self.catalog[table])
        own = zip(entry.columns, fields_of(entry), strict=True)
        by_name = {names.fold(column.name): (column, field) for column, field in own}
        into, fields = zip(*(by_name[names.fold(name)] for name in columns), strict=True)
        return self._append(entry, fields, f"({self.translator.query(rows, into).sql})")

    def delete(self, table: exp.Table, where: exp.Expr) -> int:
        entry = self._to_change(self.catalog[table])
        target = self.dialect.own(entry.place["table"])
        condition = self.translator.condition(
            where, table, Stored(target, entry.columns, fields_of(entry))
        )
        return self.cluster.run(
            f"UPDATE {target} SET until = {self.run} "
            f"WHERE generation = {entry.place['generation']} AND until IS NULL AND {condition}"
        )

    def rename(self, table: exp.Table, to: exp.Table) -> None:
        self.catalog.put(replace(self.catalog[table], name=to.name))
        self.catalog.pop(table)

    def drop(self, table: exp.Table, kind: str) -> None:
        self.catalog.pop(table)

    def describe(self, outlines: Iterable[Outline]) -> None:
        self._views.descriptions = {
            names.fold(each.table.name): each.description for each in outlines if each.description
        }

    def publish(self, state: str | None) -> None:
        for entry in [each for each in self.catalog if not each.definition]:
            existing = self._existing_table(entry)
            if "table" not in entry.place or (existing and existing != entry.place["table"]):
                self._write(entry, self._rows_of(entry))
        self._switch(state)

    def purge(self, tables: Sequence[exp.Table]) -> str:
        """Copy the remaining rows to new tables, because Iceberg only marks rows as deleted."""
        self._housekeeping.published = Catalog(self.catalog.dump())
        for entry in filter(None, map(self.catalog.get, tables)):
            self._write(entry, self._rows_of(entry), is_moving=True)
        self._switch(self._housekeeping.state)
        self._housekeeping.drop_replaced(self._reader_grace)
        return (
            "Older versions of the files in the object store, its trash and backups, and Trino's "
            "log of queries may still have the values."
        )

    def _switch(self, state: str | None) -> None:
        statements = self._views.changes(self._housekeeping.published)
        self._lock.require()
        self._is_committing = True
        self._housekeeping.switch(self.run, state or self.state() or "", self.catalog)
        for statement in statements:
            self.cluster.rows(statement)
        self._is_committing = False

    def _existing_table(self, entry: Entry) -> str | None:
        """Return the Iceberg table that the published view reads, if it has the right columns."""
        old = self._housekeeping.published.entries.get(entry.key)
        return old.place["table"] if old and old.is_shaped_like(entry) else None

    def _write(self, entry: Entry, rows: str, is_moving: bool = False) -> int:
        """Write rows as a new generation of the existing table, or else into a new table."""
        generation, fields = self._housekeeping.next_generation(), fields_of(entry)
        existing = None if is_moving else self._existing_table(entry)
        place = {"table": existing or self._new_name("rows"), "generation": generation}
        self.catalog.put(entry := replace(entry, place=place))
        if existing:
            self._housekeeping.note_change(existing)
            return self._append(entry, fields, rows)
        self._housekeeping.made.add(str(place["table"]))
        return self.cluster.run(
            f"CREATE TABLE {self.dialect.own(str(place['table']))} "
            "WITH (partitioning = ARRAY['generation']) AS "
            f"SELECT *, BIGINT '{generation}' AS generation, BIGINT '{self.run}' AS since, "
            f"CAST(NULL AS bigint) AS until FROM {rows} AS q({', '.join(fields)})"
        )

    def _append(self, entry: Entry, fields: Sequence[str], rows: str) -> int:
        return self.cluster.run(
            f"INSERT INTO {self.dialect.own(entry.place['table'])} "
            f"({', '.join(fields)}, generation, since) "
            f"SELECT *, {entry.place['generation']}, {self.run} FROM {rows}"
        )

    def _to_change(self, entry: Entry) -> Entry:
        """Prepare a table for changes. If its rows are still in a file, move them to Iceberg."""
        if "table" not in entry.place:
            self._write(entry, self._rows_of(entry))
        entry = self.catalog.entries[entry.key]
        self._housekeeping.note_change(entry.place["table"])
        return entry

    def _rows_of(self, entry: Entry) -> str:
        return f"(SELECT {', '.join(fields_of(entry))} FROM {self.stored(entry).sql})"

    def _new_name(self, kind: str) -> str:
        return f"{kind}_{self.cluster.token}_{next(self._numbers)}"
