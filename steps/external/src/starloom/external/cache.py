"""The cache of answers, which is a SQLite file beside the model and survives a failed run.

It stores the hashes of questions and options, and never their text.
"""

from __future__ import annotations

import hashlib
import json
import math
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from starloom import EnvironmentFailure, Format, own_folder

FORMAT = Format[sqlite3.Connection]("The cache of external lookups")
"""A migration sets `user_version` in its own transaction."""
_SECONDS_FOR_A_LOCK = 60
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS answers (
        service TEXT, question TEXT, answer TEXT NOT NULL, fetched INTEGER NOT NULL,
        PRIMARY KEY (service, question)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS uses (
        service TEXT, pipeline TEXT, type TEXT NOT NULL, name TEXT NOT NULL, lifetime REAL,
        PRIMARY KEY (service, pipeline)
    );
    PRAGMA user_version = {FORMAT.version};
    COMMIT;
"""
_FIND = """
    SELECT question, answer, fetched FROM answers
    WHERE service = ? AND question IN (SELECT value FROM json_each(?)) AND fetched > ?
"""
_EXPIRE = """
    DELETE FROM answers WHERE service = :service AND fetched <= :now - (
        SELECT max(lifetime) FROM uses WHERE service = :service HAVING count(lifetime) = count(*)
    )
"""
_LIST = """
    SELECT * FROM (
        SELECT service, min(type), min(name), json_group_array(pipeline) FROM uses GROUP BY service
    ) JOIN (
        SELECT service, count(*), min(fetched), max(fetched) FROM answers GROUP BY service
    ) USING (service)
    ORDER BY 2, 3, 4, 6
"""


@dataclass(frozen=True)
class CachedAnswers:
    """The answers of one service, under one set of options."""

    id: str
    """A hash of the step's type, the service's name and its `identity`."""
    type: str
    """The type of the steps that asked."""
    service: str
    """The name of the service."""
    pipelines: list[str]
    """The pipelines that have used these answers."""
    answers: int
    """How many answers there are."""
    oldest: datetime
    """When the oldest answer was fetched."""
    newest: datetime
    """When the newest answer was fetched."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Cache:
    """The answers that external lookups have fetched. Several threads and runs may share it."""

    def __init__(self, folder: Path) -> None:
        """Open the cache of the model in `folder`. The file is created only by the first write."""
        self._folder, self.file = folder, own_folder(folder) / "cache.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def find(
        self, service: str, questions: Collection[str], after: float
    ) -> dict[str, tuple[Any, int]]:
        """Return each question's answer and when it was fetched, if that was later than `after`.

        Here and below, a service is given by its `CachedAnswers.id` and a question by its digest.
        """
        rows = self._read(_FIND, service, json.dumps(list(questions)), after)
        return {question: (json.loads(answer), fetched) for question, answer, fetched in rows}

    def keep(self, service: str, answers: Mapping[str, object]) -> None:
        """Store the answer to each question."""
        fetched = math.ceil(time.time())
        rows = [(service, key, json.dumps(answer), fetched) for key, answer in answers.items()]
        with self._transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)

    def begin_use(
        self, service: str, pipeline: str, type_: str, name: str, lifetime: float | None
    ) -> None:
        """Record that a pipeline uses a service, and delete what has expired for all its users.

        Since this writes, a cache that cannot be written fails before any call is paid for.
        """
        with self._transaction() as connection:
            use = (service, pipeline, type_, name, lifetime)
            connection.execute("INSERT OR REPLACE INTO uses VALUES (?, ?, ?, ?, ?)", use)
            connection.execute(_EXPIRE, {"service": service, "now": time.time()})

    def entries(self) -> list[CachedAnswers]:
        """Return a summary for each service that has answers."""
        return [
            CachedAnswers(id_, type_, name, sorted(json.loads(users)), count, *map(_moment, times))
            for id_, type_, name, users, count, *times in self._read(_LIST)
        ]

    def forget(self, entries: Collection[CachedAnswers]) -> None:
        """Delete all answers of these services."""
        services = [(entry.id,) for entry in entries]
        with self._transaction() as connection:
            connection.executemany("DELETE FROM answers WHERE service = ?", services)
            connection.executemany("DELETE FROM uses WHERE service = ?", services)
        self._read("VACUUM")

    def questions(self, service: str) -> set[str]:
        """Return the questions that have an answer from this service."""
        rows = self._read("SELECT question FROM answers WHERE service = ?", service)
        return {question for (question,) in rows}

    def erase(self, service: str, questions: Collection[str]) -> None:
        """Delete the answers to these questions, and leave no trace of them in the file."""
        rows = [(service, question) for question in questions]
        with self._transaction() as connection:
            connection.executemany("DELETE FROM answers WHERE service = ? AND question = ?", rows)
        self._read("VACUUM")

    def close(self) -> None:
        """Close the file."""
        if self._connection:
            self._connection.close()

    def _read(self, query: str, *values: object) -> list[Any]:
        if not (self._connection or self.file.exists()):
            return []
        with self._transaction() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection or self._connect() as connection:
                yield connection
        except (sqlite3.Error, OSError) as error:
            message = f"Cannot use the cache {self.file}: {error}."
            # SQLite raises this very class, and none of its subclasses, for a damaged file.
            if type(error) is sqlite3.DatabaseError:
                message += " Restore it, or delete it and pay for its answers again."
            raise EnvironmentFailure(message) from None

    def _connect(self) -> sqlite3.Connection:
        if not self.file.exists():
            own_folder(self._folder, create=True)
            self.file.touch(0o600)
        connection = sqlite3.connect(self.file, _SECONDS_FOR_A_LOCK, check_same_thread=False)
        try:
            connection.execute("PRAGMA secure_delete = ON")
            if found := connection.execute("PRAGMA user_version").fetchone()[0]:
                FORMAT.upgraded(connection, found)
            else:
                connection.executescript(_SCHEMA)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
