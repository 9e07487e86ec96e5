"""A connection through ADBC, whose errors are Starloom's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error
from adbc_driver_postgresql import connect  # type: ignore[import-untyped]

from starloom import DataError, EnvironmentFailure, ModelError, StarloomError, note_sql

T = TypeVar("T")
_OLDEST_VERSION = 14


class InUse(EnvironmentFailure):
    """Another session holds a lock that is needed."""


class Server:
    def __init__(self, url: str, location: str) -> None:
        self.location = location
        self._thread = ThreadPoolExecutor(1)
        try:
            self._database = connect(url)
            self._connection = AdbcConnection(self._database)
        except Error as error:
            raise self._refusal(str(error)) from None
        ((version, encoding),) = self.rows(
            "SELECT current_setting('server_version_num'), current_setting('server_encoding')"
        )
        if int(version) // 10_000 < _OLDEST_VERSION or encoding != "UTF8":
            self.close()
            raise EnvironmentFailure(
                f"{location} must be on PostgreSQL {_OLDEST_VERSION} or later, in UTF8."
            )

    def configure(self, **settings: str) -> None:
        calls = (f"set_config({literal(n)}, {literal(v)}, false)" for n, v in settings.items())
        self.rows(f"SELECT {', '.join(calls)}")

    def run(self, sql: str) -> int:
        """Run a statement, and return the number of rows that it wrote."""
        return max(self.execute(sql), 0)

    def execute(self, sql: str) -> int:
        """Do the same as `run`, but return -1 for a statement that counts no rows."""
        note_sql(sql)
        with AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            return int(self._wait_for(statement.execute_update))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        columns = self.fetch(sql).read_all().columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def fetch(self, sql: str, is_select: bool = True) -> pa.RecordBatchReader:
        """Return the rows of a statement.

        Only a SELECT is streamed, because the driver uses COPY.
        """
        note_sql(sql)
        statement = AdbcStatement(self._connection)
        statement.set_options(**{"adbc.postgresql.use_copy": str(is_select).lower()})
        statement.set_sql_query(sql)
        stream, _ = self._wait_for(statement.execute_query)
        reader = self._wait_for(lambda: pa.RecordBatchReader.from_stream(stream))

        def batches() -> Iterator[pa.RecordBatch]:
            with statement, reader:
                while (batch := self._wait_for(lambda: next(iter(reader), None))) is not None:
                    yield batch

        return pa.RecordBatchReader.from_batches(reader.schema, batches())

    def copy(self, schema: str, table: str, batches: pa.RecordBatchReader) -> int:
        """Load batches into an existing table with a binary COPY."""
        with AdbcStatement(self._connection) as statement, self._translated():
            statement.set_options(
                **{
                    "adbc.ingest.target_db_schema": schema,
                    "adbc.ingest.target_table": table,
                    "adbc.ingest.mode": "adbc.ingest.mode.append",
                }
            )
            statement.bind_stream(batches.__arrow_c_stream__())
            return int(statement.execute_update())

    def close(self) -> None:
        self._thread.shutdown()
        with suppress(Error, RuntimeError):
            self._connection.close()
            self._database.close()

    def _wait_for(self, call: Callable[[], T]) -> T:
        """Make a call in another thread, so that this thread can still receive Ctrl-C."""
        future = self._thread.submit(call)
        try:
            with self._translated():
                return future.result()
        except KeyboardInterrupt:
            with suppress(Error):
                self._connection.cancel()
            raise

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (Error, OSError, pa.ArrowInvalid) as error:
            raise self._failure(str(error), getattr(error, "sqlstate", None) or "") from None

    def _failure(self, text: str, state: str) -> StarloomError:
        said = re.split(r"Query was:|\nLINE \d|\nCONTEXT:|\nHINT:|\. SQLSTATE:", text)[0]
        said = " ".join(re.split(r"(?:ERROR|FATAL): ", said, maxsplit=1)[-1].split())
        if state in ("55P03", "40P01"):
            return InUse(
                f"Other sessions on {self.location} hold a table that this run must change. End "
                "their transactions, or raise `lock_timeout`."
            )
        if state == "40001":
            return EnvironmentFailure(
                f"A run changed the tables of {self.location} while they were read. Try again."
            )
        if state == "42501":
            return EnvironmentFailure(
                f"The user lacks a privilege on {self.location}: {said}. It needs CREATE and "
                "TEMPORARY on the database, and must own what it has published."
            )
        if state == "25006":
            return ModelError("A query can only read the warehouse.")
        if state[:2] in ("22", "21", "23", "54", "P0") or (not state and "ERROR: " in text):
            return DataError(f"The SQL failed on the data: {said}")
        if state[:2] in ("42", "0A", "3F"):
            return ModelError(f"The SQL is not valid: {said}")
        if state[:2] in ("", "08") or state.startswith("57P"):
            return EnvironmentFailure(
                f"The connection to {self.location} was lost: {said}. Run again when it is back."
            )
        return EnvironmentFailure(f"PostgreSQL cannot go on: {said}")

    def _refusal(self, text: str) -> StarloomError:
        if "invalid" in text.lower() and "FATAL" not in text:  # libpq would quote the URL.
            return ModelError(
                "PostgreSQL cannot read `url`. Write characters such as @, / and % in a password "
                "as %40, %2F and %25, or give it in `password`.",
                at=("warehouse", "url"),
            )
        said = " ".join(re.split(r"FATAL: |failed: ", text)[-1].split()).partition(" Is the")[0]
        cure = "Check `url`, and that the server is running."
        if "password" in said or "role" in said:
            cure = "Check the user and the password."
        return EnvironmentFailure(
            f"Cannot connect to {self.location}: {said}. {cure}", at=("warehouse", "url")
        )


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
