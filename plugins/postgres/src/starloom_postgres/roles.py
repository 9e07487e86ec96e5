"""Creates a PostgreSQL role for each role of the model, with its members and grants."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from starloom import EnvironmentFailure, Readers, names
from starloom_postgres.connection import PostgresConnection
from starloom_postgres.dialect import STATE
from starloom_postgres.server import literal

_MARK = "Made by Starloom, which sets its members and grants at each run."
_SCHEMAS = ("warehouse", "semantic", "staging", "history", STATE)
_ROLES = "SELECT rolname::text, shobj_description(oid, 'pg_authid') FROM pg_roles"
_MAY_MAKE_ROLES = "SELECT rolcreaterole OR rolsuper FROM pg_roles WHERE rolname = current_user"
_MEMBERS = """
    SELECT rolname::text FROM pg_auth_members JOIN pg_roles ON pg_roles.oid = member
    WHERE roleid = {0} AND rolname <> current_user
"""
_GRANTS = """
    SELECT nspname::text, relname::text, name FROM (
        SELECT oid, relacl, '' FROM pg_class
        UNION ALL SELECT attrelid, attacl, attname::text FROM pg_attribute WHERE NOT attisdropped
    ) AS lists(id, list, name)
    JOIN pg_class ON pg_class.oid = id JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname IN ({1}) AND list IS NOT NULL
        AND EXISTS (SELECT FROM aclexplode(list) WHERE grantee = {0})
    UNION ALL
    SELECT nspname::text, '', '' FROM pg_namespace
    WHERE nspname IN ({1}) AND EXISTS (SELECT FROM aclexplode(nspacl) WHERE grantee = {0})
"""
# This finds what a member can read even though none of the model's roles allows it.
_OTHER_RIGHTS = """
    SELECT DISTINCT nspname || '.' || relname
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
    WHERE nspname IN ({1}) AND relkind IN ('r', 'v')
        AND has_schema_privilege({0}, pg_namespace.oid, 'USAGE')
        AND has_column_privilege({0}, pg_class.oid, attnum, 'SELECT')
        AND NOT EXISTS (
            SELECT FROM unnest(ARRAY[{2}]::name[]) AS own(role)
            WHERE pg_has_role({0}, role, 'USAGE') AND (
                SELECT bool_or(grantee = (SELECT oid FROM pg_roles WHERE rolname = role))
                FROM aclexplode(coalesce(attacl || relacl, relacl))
            )
        )
    ORDER BY 1
"""
Grant = tuple[str, str, str]
"""A schema, a table and a column. The column, or both it and the table, may be empty."""


class Roles:
    def __init__(
        self, run: PostgresConnection, readers: Sequence[Readers], warn: Callable[[str, str], None]
    ) -> None:
        self._run, self._server, self._quoted = run, run.server, run.dialect.quoted
        self._readers, self._warn = readers, warn
        self._before: dict[str, str] = run.catalog.notes.pop("roles", {})
        self._own: dict[str, str] = {}
        self._schemas = ", ".join(literal(run.dialect.schema(each)) for each in _SCHEMAS)
        if readers:
            # Roles belong to the whole server, and another database may have the same model.
            ((database,),) = run.server.rows("SELECT current_database()::text")
            for each in readers:
                self._own[each.role] = run.dialect.name(
                    f"{database}.{run.dialect.schema(each.role)}"
                )
            run.catalog.notes["roles"] = self._own

    def refresh(self) -> None:
        if not (self._before or self._own):
            return
        present = dict(self._server.rows(_ROLES))
        for role in sorted({*self._before.values()} - {*self._own.values()}):
            if role in present:
                self._grant(role, set())
                self._drop(role)
        for each in self._readers:
            role = self._own[each.role]
            if role not in present:
                self._change(f"CREATE ROLE {self._quoted(role)} NOLOGIN")
                self._change(f"COMMENT ON ROLE {self._quoted(role)} IS {literal(_MARK)}")
            elif present[role] != _MARK:
                raise EnvironmentFailure(
                    f"The role {self._quoted(role)} exists, and Starloom did not create it. Rename "
                    "or drop it.",
                    at=("roles", each.role),
                )
            self._admit(role, {name for name in each.members if name in present})
            self._grant(role, self._wanted(each))
        for each in self._readers:
            self._point_out(each, present)

    def _admit(self, role: str, members: set[str]) -> None:
        now = {name for (name,) in self._server.rows(_MEMBERS.format(self._id(role)))}
        ((owner,),) = self._server.rows("SELECT current_user::text")
        for name in sorted(now - members):
            self._change(f"REVOKE {self._quoted(role)} FROM {self._quoted(name)}")
        for name in sorted(members - now - {owner}):
            self._change(f"GRANT {self._quoted(role)} TO {self._quoted(name)}")

    def _wanted(self, readers: Readers) -> set[Grant]:
        """Return a role's grants.

        It may use the helper functions, but not Starloom's own tables.
        """
        run, dialect = self._run, self._run.dialect
        wanted = {(dialect.schema(STATE), "", "")}
        for table, columns in readers.tables:
            if entry := run.catalog.get(table):
                schema, name = dialect.schema(entry.schema), run.table_name(entry)
                listed = [""] if columns is None else map(dialect.column_name, columns)
                wanted |= {(schema, "", ""), *((schema, name, column) for column in listed)}
        return wanted

    def _grant(self, role: str, wanted: set[Grant]) -> None:
        """Set each object's grants at once, because revoking a table also revokes its columns."""
        now = set(self._server.rows(_GRANTS.format(self._id(role), self._schemas)))
        for place in sorted({each[:2] for each in now ^ wanted}):
            columns = sorted(each[2] for each in wanted if each[:2] == place)
            on = self._quoted(*place) if place[1] else f"SCHEMA {self._quoted(place[0])}"
            self._server.run(f"REVOKE ALL ON {on} FROM {self._quoted(role)}")
            if columns:
                listed = f" ({', '.join(map(self._quoted, columns))})" if any(columns) else ""
                privilege = f"SELECT{listed}" if place[1] else "USAGE"
                self._server.run(f"GRANT {privilege} ON {on} TO {self._quoted(role)}")

    def _drop(self, role: str) -> None:
        """Drop a role, unless it has rights elsewhere, such as in the original of a copied
        database.
        """
        uses = f"SELECT 1 FROM pg_shdepend WHERE refobjid = {self._id(role)} LIMIT 1"
        if not self._server.rows(uses):
            self._change(f"DROP ROLE {self._quoted(role)}")

    def _point_out(self, readers: Readers, present: dict[str, str | None]) -> None:
        if unknown := [name for name in readers.members if name not in present]:
            message = f"PostgreSQL has no user or role {names.listed(unknown)} to make a member."
            self._warn(readers.role, message)
        own = ", ".join(map(literal, self._own.values()))
        for member in (name for name in readers.members if name in present):
            if found := self._server.rows(
                _OTHER_RIGHTS.format(literal(member), self._schemas, own)
            ):
                self._warn(
                    readers.role,
                    f"By rights that the model did not give, '{member}' can also read "
                    f"{names.listed(name for (name,) in found)}. Revoke them.",
                )

    def _change(self, statement: str) -> None:
        if self._server.rows(_MAY_MAKE_ROLES) != [(True,)]:
            raise EnvironmentFailure(
                f"The user needs CREATEROLE on {self._server.location}, to keep the model's roles.",
                at=("roles",),
            )
        self._server.run(statement)

    def _id(self, role: str) -> str:
        return f"(SELECT oid FROM pg_roles WHERE rolname = {literal(role)})"
