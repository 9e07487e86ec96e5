"""The sql source."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from starloom import ReadRequest, TableInfo
from starloom_sql.options import SqlOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from starloom_sql.systems.base import System


class SqlSource(SqlOptions):
    """A relational database."""

    type = "sql"
    harmless_options = frozenset(
        {"url", "user", "schema", "isolation_level", "timeout", "batch_rows"}
    )
    harmless_parameters = frozenset({
        "host", "port", "user", "dbname", "unix_socket", "service_name", "driver", "charset", "uri",
        "mode", "sslmode", "Encrypt", "TrustServerCertificate", "Trusted_Connection",
    })  # fmt: skip
    location_options = ("url",)
    takes_sql = True
    pushes_down = frozenset({"columns", "filter", "cursor"})

    def tables(self) -> list[str]:
        from starloom_sql.catalog import table_names

        with self._connected() as system:
            return table_names(system)

    def describe(self, table: str) -> TableInfo:
        from starloom_sql.catalog import describe

        with self._connected() as system:
            return describe(system, table)

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_sql.reader import read

        with self._connected() as system:
            yield from read(system, request)

    def _connected(self) -> AbstractContextManager[System]:
        from starloom_sql.connection import connected

        return connected(self)
