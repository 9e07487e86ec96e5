"""Keeps transactions with an older snapshot from reading what a run has made anew.

PostgreSQL shows them the new table, but none of its rows. So each new table and view carries a
call of `snapshot_sees`, which the planner evaluates once, and which gives them an error.
"""

from __future__ import annotations

from starloom_postgres.connection import PostgresConnection
from starloom_postgres.dialect import STATE
from starloom_postgres.server import literal

GUARDS = "SELECT oid FROM pg_statistic_ext WHERE stxname ~ '^starloom guard [0-9 ]+$'"
_SCHEMAS = ("staging", "warehouse", "history", "semantic", STATE)
# A table gets a new file when it is truncated or rewritten, and a new column gets a new number.
_VERSIONS = """
    SELECT nspname::text, relname::text, pg_class.oid::bigint, relfilenode::bigint, relnatts
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind = 'r' AND nspname IN ({})
"""


class Snapshots:
    def __init__(self, run: PostgresConnection) -> None:
        self._run, self._server, self._dialect = run, run.server, run.dialect
        self._before = self._versions()

    def guard_tables(self) -> None:
        """Attach the call to each table as a statistics object, which costs nothing when rows
        change.
        """
        run, quoted = self._run, self._dialect.quoted
        ours = {run.address(entry) for entry in run.catalog}
        changed = [each for each in self._versions() - self._before if quoted(*each[:2]) in ours]
        for schema, table, id_, *_ in sorted(changed):
            older = f"SELECT stxname::text FROM pg_statistic_ext WHERE stxrelid = {id_}"
            for (name,) in self._server.rows(f"{older} AND oid IN ({GUARDS})"):
                self._server.run(f"DROP STATISTICS {quoted(schema, name)}")
            guard = quoted(schema, f"starloom guard {_transaction(run)} {id_}")
            self._server.run(
                f"CREATE STATISTICS {guard} ON ({_call(run)}) FROM {quoted(schema, table)}"
            )
            self._server.run(f"ALTER STATISTICS {guard} SET STATISTICS 0")

    def _versions(self) -> set[tuple[str, str, int, int, int]]:
        schemas = ", ".join(literal(self._dialect.schema(each)) for each in _SCHEMAS)
        return set(self._server.rows(_VERSIONS.format(schemas)))


def guarded(run: PostgresConnection, query: str, columns: str = "*") -> str:
    """Add the call to a view's query. An old snapshot would otherwise run it on the old rows."""
    return f"SELECT {columns} FROM ({query}) AS q WHERE {_call(run)}"


def _call(run: PostgresConnection) -> str:
    function = run.dialect.quoted(run.dialect.schema(STATE), "snapshot_sees")
    return f"{function}({literal(_transaction(run))})"


def _transaction(run: PostgresConnection) -> str:
    ((id_,),) = run.server.rows("SELECT pg_current_xact_id()::text")
    return str(id_)
