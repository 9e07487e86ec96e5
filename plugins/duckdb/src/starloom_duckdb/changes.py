"""Finds where DuckDB has changed the working copy, without reading the file.

A byte of a file changes only if it is written, or if the file is cut short before it.

- DuckDB writes through its file system layer, which logs the position and length of each write.
  The log is whole if it shows the file being opened and closed, its settings stayed as they were,
  and no write failed partway.
- Truncation is not logged. In the format of DuckDB 1.0, it is the last thing that a checkpoint does
  to the file. So the file's smallest size is one that it had between two statements.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import duckdb

from starloom import sql
from starloom_duckdb.engine import Engine

# Add a release only once the tests of the spare pass on it.
_KNOWN_RELEASES = ("2.0.",)
_KNOWN_FORMAT = "v1.0.0"

_FORMAT = """
    SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = current_database()
"""
_SETTINGS = """
    SELECT current_setting('enable_logging'), current_setting('enabled_log_types'),
           current_setting('logging_level'), current_setting('logging_mode'),
           current_setting('logging_sink')
"""
# The path in a message is not always valid JSON, so the messages are matched as text.
_EVENTS = """
    SELECT split_part(event, '"', 1), split_part(event, '"', 9), split_part(event, '"', 5)
    FROM (SELECT split_part(message, ?, 2) AS event FROM system.main.duckdb_logs)
    WHERE event <> '' AND NOT starts_with(event, 'READ')
"""


@dataclass(frozen=True)
class Changes:
    """Two files are equal in their first `shortest` bytes, but for the ranges that were written."""

    shortest: int
    written: list[tuple[int, int]]

    def ranges(self, size: int) -> list[tuple[int, int]]:
        """The start and end of all that may differ in a file of this size, in order and merged."""
        merged: list[tuple[int, int]] = []
        for start, end in sorted([*self.written, (self.shortest, size)]):
            if merged and start <= merged[-1][1]:
                start, last = merged.pop()
                end = max(end, last)
            merged.append((start, end))
        return [(start, min(end, size)) for start, end in merged if start < size]


class ChangeTracker:
    """Make it before the file is attached, and call `note_size` before each writing statement."""

    def __init__(self, engine: Engine, file: Path) -> None:
        self._engine, self._file = engine, file
        self._shortest = file.stat().st_size
        self._is_complete = duckdb.__version__.startswith(_KNOWN_RELEASES)
        self._settings: list[tuple[str, ...]] = []
        if self._is_complete:
            self._ask("CALL enable_logging('FileSystem')")
            self._settings = self._ask(_SETTINGS)

    def check_format(self) -> None:
        self._is_complete &= self._ask(_FORMAT)[0][0].startswith(_KNOWN_FORMAT)

    def check_settings(self) -> None:
        """A user's script may change them."""
        self._is_complete = self._is_complete and self._ask(_SETTINGS) == self._settings

    def note_size(self) -> None:
        try:
            self._shortest = min(self._shortest, self._file.stat().st_size)
        except OSError:
            self._is_complete = False

    def changes(self) -> Changes | None:
        """Call it once the file is detached. Returns None if they are not known for certain."""
        self.note_size()
        self.check_settings()
        if not self._is_complete or self._engine.has_failed:
            return None
        events = self._ask(_EVENTS, f'"path":"{self._file}","op":"')
        if sorted(kind for kind, _, _ in events if kind != "WRITE") != ["CLOSE", "OPEN"]:
            return None
        written = {(int(at), int(at) + int(size)) for kind, at, size in events if kind == "WRITE"}
        return Changes(self._shortest, sorted(written))

    def _ask(self, query: str, *parameters: str) -> list[tuple[str, ...]]:
        with sql.duckdb_errors():
            return self._engine.raw.execute(query, parameters).fetchall()
