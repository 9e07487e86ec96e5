"""Allows one run at a time. Trino has no locks, so the lock is a view that only one can create."""

from __future__ import annotations

import socket
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from starloom import EnvironmentFailure, StarloomError
from starloom_trino.cluster import Cluster, Refused
from starloom_trino.dialect import STATE, TrinoDialect

LEASE_SECONDS = 120
"""A run on another machine counts as ended if it has sent no heartbeat for this long."""
_ACTIVE = (
    "SELECT query_id FROM system.runtime.queries "
    "WHERE source = 'starloom {}' AND state NOT IN ('FINISHED', 'FAILED')"
)


class Lock:
    def __init__(self, cluster: Cluster, dialect: TrinoDialect) -> None:
        self.was_left = False
        """Whether the last run ended without cleaning up."""
        self.is_clean = False
        """Whether this run has cleaned up.

        If not, the lock stays and tells the next run to do so.
        """
        self._cluster, self._dialect, self._view = cluster, dialect, dialect.own("lock")
        self._file = _process_lock(cluster.token)
        self._done = threading.Event()
        self._heart = threading.Thread(target=self._heartbeat, daemon=True)

    def __enter__(self) -> Self:
        self._file.acquire()
        try:
            schema = self._dialect.quoted(self._dialect.schema(STATE))
            if not self._take(schema):
                self._take_over()
        except BaseException:
            self._release_file()
            raise
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._heart.join()
        with suppress(StarloomError):
            if self.is_clean and self._holder()[0] == self._cluster.token:
                self._cluster.rows(f"DROP VIEW {self._view}")
        self._release_file()

    def require(self) -> None:
        if self._holder()[0] != self._cluster.token:
            raise EnvironmentFailure(
                f"Another run has taken {self._cluster.location} over, as this one seemed dead."
            )

    def stop_queries(self, token: str) -> None:
        """Cancel an earlier run's queries.

        They outlive their client, and could commit in this run.
        """
        while True:
            own = "AND query NOT LIKE '%system.runtime.queries%'"
            if not (queries := self._cluster.rows(f"{_ACTIVE.format(token)} {own}")):
                return
            for (query,) in queries:
                with suppress(Refused):  # It has just ended.
                    self._cluster.rows(
                        f"CALL system.runtime.kill_query('{query}', 'Its run ended')"
                    )
            time.sleep(0.5)

    def _take(self, schema: str | None = None) -> bool:
        try:
            self._cluster.rows(f"CREATE VIEW {self._view} AS {self._claim()}")
        except Refused as error:
            if schema and error.name.endswith("NOT_FOUND"):
                self._cluster.rows(f"CREATE SCHEMA IF NOT EXISTS {schema}")
                return self._take()
            if not error.name.endswith("ALREADY_EXISTS"):
                raise
            return False
        return True

    def _take_over(self) -> None:
        token, host, silence = self._holder()
        busy = EnvironmentFailure(
            f"Another run, from {host or 'somewhere'}, is working on {self._cluster.location}. "
            f"Wait until it has finished, or for {LEASE_SECONDS} s if it was killed there."
        )
        if not token or (silence < LEASE_SECONDS and not _has_ended(token, host)):
            raise busy
        try:  # If two runs try to take the lock over, only one rename succeeds.
            self._cluster.rows(
                f"ALTER VIEW {self._view} RENAME TO {self._dialect.own(f'lock_{token}')}"
            )
        except Refused:
            raise busy from None
        if not self._take():
            raise busy
        self.was_left = True
        self.stop_queries(token)

    def _holder(self) -> tuple[str, str, float]:
        """Return the holder's token, its machine, and the seconds since its last heartbeat."""
        with suppress(Refused):
            query = f"SELECT token, host, to_unixtime(now()) - seen FROM {self._view}"
            ((token, host, silence),) = self._cluster.rows(query)
            return token, host, silence
        return "", "", 0

    def _claim(self) -> str:
        ((now,),) = self._cluster.rows("SELECT CAST(to_unixtime(now()) AS bigint)")
        host = self._dialect.string(socket.gethostname())
        return f"SELECT '{self._cluster.token}' AS token, {host} AS host, {now} AS seen"

    def _heartbeat(self) -> None:
        while not self._done.wait(LEASE_SECONDS / 4):
            with suppress(StarloomError):
                self.require()
                self._cluster.rows(f"CREATE OR REPLACE VIEW {self._view} AS {self._claim()}")

    def _release_file(self) -> None:
        """Release the lock file.

        If the lock's view stays, so does the file, to tell the next run that this one has ended.
        """
        self._file.release()
        if self.is_clean or not self._heart.ident:
            Path(self._file.lock_file).unlink(missing_ok=True)
        else:
            Path(self._file.lock_file).touch()


def _process_lock(token: str) -> FileLock:
    """Return a file lock, which the system releases however the process ends."""
    return FileLock(Path(tempfile.gettempdir(), f"starloom-{token}.lock"), timeout=0)


def _has_ended(token: str, host: str) -> bool:
    sign = _process_lock(token) if token.isalnum() else None
    if not sign or host != socket.gethostname() or not Path(sign.lock_file).exists():
        return False
    with suppress(Timeout, OSError), sign:
        Path(sign.lock_file).unlink(missing_ok=True)
        return True
    return False
