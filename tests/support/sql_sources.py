"""One face for the databases that the sql source is tested on."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sa

from starloom import ReadRequest
from starloom_sql.source import SqlSource


@dataclass(frozen=True)
class SqliteFile:
    path: Path
    system = "sqlite"

    @property
    def url(self):
        return f"sqlite:///{self.path}"

    @contextmanager
    def connect(self):
        with sa.create_engine(self.url, poolclass=sa.NullPool).begin() as connection:
            yield connection

    def execute(self, *statements):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


@dataclass(frozen=True)
class Target:
    """A database, and the URL by which Starloom is to reach it."""

    database: object
    url: str

    @property
    def system(self):
        return self.database.system

    def execute(self, *statements):
        """Names are written in double quotes."""
        modes = ["SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'"] * (self.system == "mariadb")
        return self.database.execute(*modes, *statements)

    def options(self, **more):
        return {"type": "sql", "url": self.url, **more}

    def source(self, **more):
        return SqlSource.model_validate({"url": self.url, **more})

    def read(self, table, **request):
        return list(self.source().read(ReadRequest(table, **request)))

    def ids(self, table, **request):
        batches = self.read(table, columns=("id",), **request)
        return sorted(pa.Table.from_batches(batches)["id"].to_pylist())

    def load(self, bench, source=None, **pipelines):
        """Run a model of these pipelines, which all read this database."""
        bench.model(
            sources={"s": self.options(**source or {})},
            pipelines={name: {"source": "s", **each} for name, each in pipelines.items()},
        )
        return bench.run()
