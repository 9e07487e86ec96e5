"""The options of the sql source."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, SecretStr

from starloom import JsonValue, ReadRequest, Source, TableInfo
from starloom_sql.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

    from starloom_sql.systems.base import System


def _url(given: str) -> str:
    if "://" not in given:
        raise ValueError(
            "`url` looks like sqlite:///shop.db or postgresql://host/database: it starts with the "
            "kind of database."
        )
    return given.strip()


class SqlSource(Source):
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

    url: Annotated[str, AfterValidator(_url)] = Field(
        description="An SQLAlchemy URL, such as `postgresql://host/database`."
    )
    user: str | None = Field(None, description="Replaces the user in the URL.")
    password: SecretStr | None = Field(
        None, description="Replaces the password in the URL. It needs no escaping."
    )
    schema_name: str | None = Field(
        None,
        alias="schema",
        description="The schema that has the tables. The default is the user's own.",
    )
    connect_args: dict[str, JsonValue] = Field(
        {}, description="Arguments for the driver's `connect`."
    )
    isolation_level: str | None = Field(
        None,
        description="A level such as `repeatable read` or `snapshot`. The default is the "
        "database's.",
    )
    timeout: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="How many seconds to wait for a connection (by default 30) or a query (by "
        "default no limit).",
    )
    batch_rows: int = Field(
        20_000, ge=1, le=10_000_000, description="How many rows are fetched at a time."
    )

    @property
    def settings(self) -> Settings:
        return Settings(
            self.folder,
            self.url,
            self.user,
            self.password,
            self.schema_name,
            self.connect_args,
            self.isolation_level,
            self.timeout,
            self.batch_rows,
        )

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

        return connected(self.settings)
