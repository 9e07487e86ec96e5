"""Rewrites tables, so that their files have no deleted row."""

from __future__ import annotations

from collections.abc import Sequence

from starloom import DataError
from starloom_postgres.server import Server


def rewrite(server: Server, tables: Sequence[str], lock_timeout: float) -> str:
    """The statistics quote values too. Only the database's owner can rewrite those."""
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
    """ANALYZE leaves those of an empty table as they were, so it is shown a row of NULLs."""
    server.run("BEGIN")
    try:
        server.run(f"INSERT INTO {table} DEFAULT VALUES")
        server.run(f"ANALYZE {table}")
        server.run(f"DELETE FROM {table}")
        server.run("COMMIT")
    except DataError:  # Its primary key takes no NULL.
        server.run("ROLLBACK")
