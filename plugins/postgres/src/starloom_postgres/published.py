"""Replaces a published table or view, and keeps the grants and views that users put on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from starloom import EnvironmentFailure, StarloomError, names
from starloom.portable import Entry, Rendered
from starloom_postgres.connection import PostgresConnection
from starloom_postgres.server import InUse, literal
from starloom_postgres.snapshots import GUARDS, guarded

_COLUMNS = """
    SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = {0} AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_DEPENDENTS = """
    SELECT replace(pg_describe_object(classid, objid, 0), 'rule _RETURN on ', '') FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = {0} AND deptype IN ('n', 'a')
        AND objid NOT IN (SELECT oid FROM pg_rewrite WHERE ev_class = {0})
        AND objid NOT IN (SELECT oid FROM pg_constraint WHERE contype = 'n')
        AND objid NOT IN ({1})
    UNION SELECT 'row security' FROM pg_class WHERE oid = {0} AND relrowsecurity
    ORDER BY 1
"""
_VIEWS_ON_IT = """
    SELECT format(
        'CREATE OR REPLACE VIEW %s %s AS %s', oid::regclass,
        'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid)
    )
    FROM pg_class WHERE relkind = 'v' AND oid <> {0} AND oid IN (
        SELECT ev_class FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
        WHERE refobjid = {0}
    )
"""
_GRANTS = """
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        is_grantable, name
    FROM (
        SELECT relacl, '' FROM pg_class WHERE oid = {0}
        UNION ALL
        SELECT attacl, attname::text FROM pg_attribute WHERE attrelid = {0} AND NOT attisdropped
    ) AS lists(list, name), aclexplode(list)
    WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = {0})
"""


class Published:
    def __init__(self, run: PostgresConnection, entry: Entry) -> None:
        self._run, self._server, self._entry = run, run.server, entry
        self._address = run.address(entry)
        ((self._id,),) = self._server.rows(f"SELECT {literal(self._address)}::regclass::bigint")
        self._columns: dict[str, str] = dict(self._server.rows(_COLUMNS.format(self._id)))

    @staticmethod
    def put_table(run: PostgresConnection, table: Entry) -> None:
        name = run.dialect.quoted(run.dialect.name(table.name))
        run.server.run(f"ALTER TABLE {run.address(table)} RENAME TO {name}")

    @staticmethod
    def put_view(run: PostgresConnection, view: Entry, rendered: Rendered) -> None:
        run.server.run(f"CREATE VIEW {run.address(view)} AS {guarded(run, rendered.sql)}")

    def detach_from_tables(self) -> None:
        """Make a view select only NULLs, so that the tables which it reads can be replaced.

        The view itself cannot be dropped while a user's view depends on it.
        """
        if self._entry.definition:
            quoted = self._run.dialect.quoted
            nulls = (f"NULL::{type_} AS {quoted(name)}" for name, type_ in self._columns.items())
            self._server.run(f"CREATE OR REPLACE VIEW {self._address} AS SELECT {', '.join(nulls)}")

    def replace_with_table(self, table: Entry) -> None:
        if self._dependents() and not self._entry.definition and table.name == self._entry.name:
            self._alter_in_place(table)
        else:
            self._swap(replace(table, place={}), lambda: self.put_table(self._run, table))

    def replace_with_view(self, view: Entry, rendered: Rendered) -> None:
        """Replace this by a view.

        PostgreSQL adds columns to a view only at its end. So if the order of columns changes, and
        nothing depends on the view, it is created again.
        """
        dialect, translator = self._run.dialect, self._run.translator
        types = {dialect.column_name(c.name): translator.type_name(c) for c in rendered.columns}
        is_kept = all(types.get(name) == _short(type_) for name, type_ in self._columns.items())
        order = [*self._columns, *(name for name in types if name not in self._columns)]
        fits = (
            is_kept and view.name == self._entry.name and (order == [*types] or self._dependents())
        )
        if self._entry.definition and fits:
            query = guarded(self._run, rendered.sql, ", ".join(map(dialect.quoted, order)))
            self._server.run(f"CREATE OR REPLACE VIEW {self._address} AS {query}")
        else:
            self._swap(view, lambda: self.put_view(self._run, view, rendered))

    def set_grants(self, grants: list[tuple[Any, ...]]) -> None:
        """Replace the default grants of this object by these."""
        for role in {role for _, role, _, _ in self._server.rows(_GRANTS.format(self._id))}:
            self._server.run(f"REVOKE ALL ON {self._address} FROM {role}")
        for privilege, role, may_grant, column in grants:
            if not column or column in self._columns:
                what = f"{privilege} ({self._run.dialect.quoted(column)})" if column else privilege
                option = " WITH GRANT OPTION" if may_grant else ""
                self._server.run(f"GRANT {what} ON {self._address} TO {role}{option}")

    def drop(self) -> None:
        if dependents := self._dependents():
            raise self._dependency_error("is no longer in the model", dependents)
        self._server.run(f"DROP {self._entry.kind} {self._address}")

    def _alter_in_place(self, table: Entry) -> None:
        """Alter this table and copy the new rows into it, so that all that depends on it stays.

        New columns are added at the end.
        """
        run, quoted = self._run, self._run.dialect.quoted
        types = {
            run.dialect.column_name(c.name): run.translator.type_name(c) for c in table.columns
        }
        changes = [f"DROP {quoted(name)}" for name in self._columns if name not in types]
        for name, type_ in types.items():
            if name not in self._columns:
                changes.append(f"ADD {quoted(name)} {type_}")
            elif _short(self._columns[name]) != type_:
                changes.append(f"ALTER {quoted(name)} TYPE {type_} USING NULL")
        run.refuse_cascades(self._entry)
        dependents = self._dependents()
        with self._explaining_dependencies("must change or lose a column"):
            self._server.run(f"DELETE FROM {self._address}")
            if changes:
                self._server.run(f"ALTER TABLE {self._address} {', '.join(changes)}")
        if lost := sorted({*dependents} - {*self._dependents()}):
            # Dropping a column also drops its indexes.
            raise self._dependency_error("must lose a column", lost)
        columns, source = ", ".join(map(quoted, types)), run.address(table)
        self._server.run(f"INSERT INTO {self._address} ({columns}) SELECT {columns} FROM {source}")
        self._server.run(f"DROP TABLE {source}")
        self._server.run(f"ANALYZE {self._address}")

    def _swap(self, new: Entry, create: Callable[[], object]) -> None:
        """Create the new object, give it this one's grants, and point users' views at it."""
        run, kind = self._run, self._entry.kind
        views = self._server.rows(_VIEWS_ON_IT.format(self._id))
        aside = replace(self._entry, place={"for_now": "starloom old"})
        self._server.run(f'ALTER {kind} {self._address} RENAME TO "starloom old"')
        create()
        Published(run, new).set_grants(self._server.rows(_GRANTS.format(self._id)))
        with self._explaining_dependencies("must be made anew"):
            for (definition,) in views:
                self._server.run(definition)
        if dependents := self._dependents():
            raise self._dependency_error("must be made anew", dependents)
        self._server.run(f"DROP {kind} {run.address(aside)}")

    def _dependents(self) -> list[str]:
        return [name for (name,) in self._server.rows(_DEPENDENTS.format(self._id, GUARDS))]

    @contextmanager
    def _explaining_dependencies(self, need: str) -> Iterator[None]:
        dependents = self._dependents()
        try:
            yield
        except StarloomError as error:
            if isinstance(error, InUse) or not dependents:
                raise
            raise self._dependency_error(need, dependents) from None

    def _dependency_error(self, need: str, dependents: list[str]) -> EnvironmentFailure:
        return EnvironmentFailure(
            f"{self._address} {need}, and Starloom drops nothing of yours that depends on it: "
            f"{names.listed(dependents)}. Drop or change that, and run again."
        )


def _short(type_: str) -> str:
    return type_.replace(" without time zone", "").replace(" with time zone", "tz")
