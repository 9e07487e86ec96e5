"""Rewrites tables, so that their files have no deleted row."""

from __future__ import annotations

from collections.abc import Sequence

from starloom_postgres.server import Server


def rewrite(server: Server, tables: Sequence[str], lock_timeout: float) -> str:
    """The statistics quote values too. Only the database's owner can rewrite those."""
    server.configure(lock_timeout=f"{max(lock_timeout * 1000, 1):.0f}")
    for table in tables:
        server.run(f"VACUUM (FULL, ANALYZE) {table}")
    server.run("VACUUM FULL pg_catalog.pg_statistic")
    return (
        "PostgreSQL's write-ahead log, replicas, backups and server log may still have the values."
    )
