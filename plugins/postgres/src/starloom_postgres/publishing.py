"""Ends a run by putting the new tables and views in place of the old ones."""

from __future__ import annotations

import time
from dataclasses import replace

from starloom import DataError, ModelError
from starloom.portable import Catalog, Entry, Rendered
from starloom_postgres.connection import PostgresConnection
from starloom_postgres.constraints import Constraints
from starloom_postgres.dialect import READER
from starloom_postgres.published import Published
from starloom_postgres.server import InUse

# This is shorter than PostgreSQL's deadlock check, so that the check never cancels a reader.
_WAIT_FOR_A_LOCK = "300ms"


class Publication:
    def __init__(self, run: PostgresConnection, before: Catalog, constraints: Constraints) -> None:
        self._run, self._server, self._catalog = run, run.server, run.catalog
        self._before, self._constraints = before, constraints
        self._made: dict[str, str] = dict(before.notes.get("views", {}))
        """Maps each view to the fingerprint that it was created with."""

    def execute(self, lock_timeout: float) -> None:
        """Do the work that blocks no reader first. Retry the rest until it gets its locks."""
        created = []
        for new in [entry for entry in self._catalog if entry.place]:
            old = self._before.entries.get(new.key)
            if old and old.name == new.name and old.is_shaped_like(new):
                self._refill(old, new)
            else:
                created.append(new)
        self._check_references()
        self._constraints.add_missing(created)
        for new in created:
            self._catalog.put(replace(new, place={}))
        views = self._changed_views()
        deadline = time.monotonic() + lock_timeout
        self._server.configure(lock_timeout=_WAIT_FOR_A_LOCK)
        self._server.run("SAVEPOINT unaltered")
        while True:
            try:
                self._alter(created, views)
                break
            except InUse:
                if time.monotonic() > deadline:
                    raise
                self._server.run("ROLLBACK TO unaltered")
                time.sleep(0.3)
        self._constraints.comment([*created, *(view for view, _ in views)])
        self._catalog.notes["views"] = {
            _id(view): self._fingerprint(view) for view in self._catalog if view.definition
        }

    def _refill(self, old: Entry, new: Entry) -> None:
        """Copy the new rows into the old table. If it has a key, unchanged rows are left alone."""
        run, columns = self._run, self._run.column_list(list(new.types))
        run.refuse_cascades(old)
        self._constraints.drop_unwanted(old)
        target, source = f"{run.address(old)} AS old", f"{run.address(new)} AS new"
        gone = added = ""
        if key := self._constraints.primary_key(new):
            same = " AND ".join(f"old.{c} = new.{c}" for c in (run.column_list([k]) for k in key))
            rows = [
                f"ROW({', '.join(f'{side}.{run.column_list([c])}' for c in new.types)})::record"
                for side in ("old", "new")
            ]
            is_same = f"{same} AND record_image_eq({', '.join(rows)})"
            gone = f" WHERE NOT EXISTS (SELECT FROM {source} WHERE {is_same})"
            added = f" WHERE NOT EXISTS (SELECT FROM {target} WHERE {same})"
        self._server.run(f"DELETE FROM {target}{gone}")
        self._server.run(
            f"INSERT INTO {run.address(old)} ({columns}) SELECT {columns} FROM {source}{added}"
        )
        self._server.run(f"DROP TABLE {run.address(new)}")
        self._server.run(f"ANALYZE {run.address(old)}")
        self._catalog.put(old)

    def _check_references(self) -> None:
        try:
            self._server.run("SET CONSTRAINTS ALL IMMEDIATE")
        except DataError as error:
            error.message += " A run must also cover the pipelines that report under these rows."
            raise

    def _changed_views(self) -> list[tuple[Entry, Rendered]]:
        views = []
        for view in [entry for entry in self._catalog if entry.definition]:
            is_there = view.key in self._before.entries
            if not is_there or self._made.get(_id(view)) != self._fingerprint(view):
                try:
                    views.append((view, self._run.translator.query(view.query)))
                except ModelError:  # After a partial run, a view may no longer fit its tables.
                    del self._catalog.entries[view.key]
        return views

    def _alter(self, tables: list[Entry], views: list[tuple[Entry, Rendered]]) -> None:
        self._constraints.drop_unwanted()
        changed = {entry.key for entry in (*tables, *(view for view, _ in views))}
        leaving = [
            e for e in self._before if e.key in changed or e.key not in self._catalog.entries
        ]
        old = {entry.key: Published(self._run, entry) for entry in leaving}
        for each in old.values():
            each.detach_from_tables()
        for table in tables:
            if table.key in old:
                old.pop(table.key).replace_with_table(table)
            else:
                Published.put_table(self._run, table)
        for view, rendered in views:
            if view.key in old:
                old.pop(view.key).replace_with_view(view, rendered)
            else:
                Published.put_view(self._run, view, rendered)
        for each in old.values():
            each.drop()
        for view in (view for view, _ in views if _asks_who_reads(view)):
            self._server.run(f"ALTER VIEW {self._run.address(view)} SET (security_barrier)")
        self._constraints.add_missing()

    def _fingerprint(self, view: Entry) -> str:
        roles = [self._catalog.notes.get("roles")] * _asks_who_reads(view)
        return self._catalog.fingerprint(view, self._run.timezone, *roles)


def _asks_who_reads(view: Entry) -> bool:
    return READER in map(tuple, view.reads)


def _id(view: Entry) -> str:
    return ".".join(view.key)
