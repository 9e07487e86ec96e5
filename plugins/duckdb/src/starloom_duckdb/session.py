"""One run. It reads the published file until it first writes, and a copy from then on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom import Column, Session, sql
from starloom_duckdb.connection import DuckDBConnection
from starloom_duckdb.engine import READING, WORKING, WRITING, Engine, FileInUse
from starloom_duckdb.files import WarehouseFiles
from starloom_duckdb.tuning import with_early_filters

if TYPE_CHECKING:
    import pyarrow as pa

_STREAM = "starloom batches"


class DuckDBSession(DuckDBConnection, Session):
    def __init__(self, engine: Engine, files: WarehouseFiles) -> None:
        super().__init__(engine)
        self._files = files
        self._has_copy = False
        if files.has_log:  # Opening it for writing moves the log's commits into the file.
            engine.attach(files.published, WRITING)
            engine.run("CHECKPOINT")
        try:
            if files.published.exists():
                engine.attach(files.published, READING)
        except FileInUse:  # A program that connects for writing, but has written nothing.
            self._use_copy()

    def execute(self, statement: exp.Expr) -> int:
        self._prepare_for(statement)
        counted = self._engine.run(with_early_filters(statement)).fetchone()
        return int(counted[0]) if counted else 0

    def ingest(
        self, table: exp.Table, columns: Sequence[Column], batches: Iterator[pa.RecordBatch]
    ) -> None:
        import pyarrow as pa

        from starloom_duckdb.feed import feed

        items = [sql.named(sql.cast(column.ref(), column.type), column.name) for column in columns]
        create = exp.Create(
            this=table.copy(),
            kind="TABLE",
            expression=sql.select(items, exp.Table(this=sql.identifier(_STREAM))),
            properties=None if table.db else exp.Properties(expressions=[exp.TemporaryProperty()]),
        )
        self._prepare_for(create)

        def consume(stream: object) -> None:
            self._engine.raw.register(_STREAM, stream)
            try:
                self._engine.run(create)
            finally:
                self._engine.raw.unregister(_STREAM)

        feed(
            pa.schema([(column.name, column.type.arrow()) for column in columns]), batches, consume
        )

    def publish(self) -> None:
        if not self._has_copy:
            return
        self._engine.run("CHECKPOINT")
        self._engine.detach()
        if self._files.has_log:
            raise FileInUse(self._files.published)
        self._files.publish()

    def _prepare_for(self, statement: exp.Expr) -> None:
        target = statement.args["tables"][0] if isinstance(statement, exp.Drop) else statement.this
        table = target.this if isinstance(target, exp.Schema) else target
        if not self._has_copy and not (isinstance(table, exp.Table) and not table.db):
            self._use_copy()

    def _use_copy(self) -> None:
        self._engine.detach()
        self._files.copy()
        self._engine.attach(self._files.work, WORKING)
        self._has_copy = True
