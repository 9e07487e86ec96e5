"""Rewrites tables, so that their files have no deleted row."""

from __future__ import annotations

from collections.abc import Sequence

from starloom import DataError
from starloom_postgres.server import Server


def rewrite(server: Server, tables: Sequence[str], lock_timeout: float) -> str:
    """Rewrite the tables and their statistics, which also hold values.

    Only the database's owner can rewrite the statistics.
    """
    server.configure(lock_timeout=f"{max(lock_timeout * 1000, 1):.0f}")
    server.run("DISCARD TEMP")
    for table in tables:
        if not server.rows(f"SELECT 1 FROM {table} LIMIT 1"):
            _overwrite_statistics(server, table)
        server.run(f"VACUUM (FULL, ANALYZE) {table}")
    server.run("VACUUM FULL pg_catalog.pg_statistic")
    return (
        "PostgreSQL's write-ahead log, replicas, backups and server log may still have the values."
    )


def _overwrite_statistics(server: Server, table: str) -> None:
    """Analyse the table with a row of NULLs, because ANALYZE skips a table that is empty."""
    server.run("BEGIN")
    try:
        server.run(f"INSERT INTO {table} DEFAULT VALUES")
        server.run(f"ANALYZE {table}")
        server.run(f"DELETE FROM {table}")
        server.run("COMMIT")
    except DataError:  # Its primary key takes no NULL.
        server.run("ROLLBACK")
