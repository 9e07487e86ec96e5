"""The options of the DuckDB warehouse."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from starloom import Capabilities, Connection, EnvironmentFailure, Session, StarloomError, Warehouse
from starloom_duckdb import replacing

if TYPE_CHECKING:
    from starloom_duckdb.engine import Engine
    from starloom_duckdb.session import DuckDBSession


class DuckDBWarehouse(Warehouse):
    """A DuckDB file. A run works on a copy and renames it into place, so readers stay connected."""

    type = "duckdb"
    harmless_options = frozenset({"*"})
    capabilities = Capabilities(is_shared=False, asof_joins=True)
    script_dialect = "duckdb"
    location_options = ("path",)

    path: str = Field("starloom.duckdb", description="The database file.")
    memory_limit: str | None = Field(
        None,
        pattern=r"(?i)^\d+(\.\d+)? ?[KMGT]i?B$",
        description="A limit such as `2GB`, beyond which DuckDB uses the disk.",
    )
    threads: int | None = Field(None, ge=1, description="The default is one thread for each core.")
    lock_timeout: float = Field(
        30,
        ge=0,
        allow_inf_nan=False,
        description="How many seconds to wait on Windows for a program that holds the file.",
    )

    @field_validator("path")
    @classmethod
    def _is_a_file(cls, path: str) -> str:
        if path.startswith(":") or "://" in path or not Path(path).name:
            raise ValueError(f"The warehouse must be a local file, and '{path}' is not one.")
        return path

    @property
    def location(self) -> str:
        return str(self._file)

    @contextmanager
    def connect(self, timezone: str) -> Iterator[Connection | None]:
        from starloom_duckdb.connection import DuckDBConnection
        from starloom_duckdb.engine import Engine

        if not replacing.current(self._file):
            yield None
            return
        with closing(Engine(timezone, self.memory_limit, self.threads)) as engine:
            self._attach_for_reading(engine)
            yield DuckDBConnection(engine)

    def _attach_for_reading(self, engine: Engine) -> None:
        """A run may rename the file between finding and opening it."""
        from starloom_duckdb.engine import READING

        for _ in range(2):
            with suppress(EnvironmentFailure):
                return engine.attach(replacing.current(self._file) or self._file, READING)
        return engine.attach(self._file, READING)

    def begin(self, timezone: str) -> AbstractContextManager[Session]:
        from starloom_duckdb.session import DuckDBSession

        return self._session(DuckDBSession, timezone)

    def begin_in_place(self, timezone: str) -> AbstractContextManager[Session]:
        from starloom_duckdb.session import InPlaceSession

        return self._session(InPlaceSession, timezone)

    @contextmanager
    def _session(self, kind: Callable[..., DuckDBSession], timezone: str) -> Iterator[Session]:
        from starloom_duckdb.engine import Engine
        from starloom_duckdb.files import WarehouseFiles
        from starloom_duckdb.publisher import Publisher

        with (
            WarehouseFiles(self._file).locked() as files,
            closing(Engine(timezone, self.memory_limit, self.threads, files.spill)) as engine,
        ):
            session = kind(engine, files, Publisher(files, self.lock_timeout))
            try:
                yield session
            except StarloomError:  # Neither an interruption nor a bug waits for this.
                session.abandon()
                raise
            session.abandon()

    @property
    def _file(self) -> Path:
        return (self.folder / Path(self.path).expanduser()).resolve()
