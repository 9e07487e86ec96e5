"""Opens an in-memory DuckDB that can reach no file, network or Python variable."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

_OFF = ("autoinstall_known_extensions", "enable_external_access", "python_enable_replacements")


def closed_engine(timezone: str | None = None) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB in memory that can reach no file, network or Python variable."""
    import duckdb

    config = {**dict.fromkeys(_OFF, False), "threads": 1, "temp_directory": ""}
    engine = duckdb.connect(config=config)  # type: ignore[arg-type]
    if timezone:
        engine.execute("SET TimeZone = ?", [timezone])
    return engine
