"""The durable tables, for commands that back them up, restore them and clear them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from starloom import names
from starloom.compile.plan import HISTORY
from starloom.errors import EnvironmentFailure
from starloom.model.model import Model
from starloom.plugin.durable import StoredTable
from starloom.plugin.warehouse import Connection, Session
from starloom.run.ownership import claim_warehouse
from starloom.run.state import DurableState, State, StoredColumn
from starloom.run.store import Store
from starloom.sql import trees

if TYPE_CHECKING:
    import pyarrow as pa


class DurableTables:
    """Reads the stateful tables that steps own, as they were last published."""

    def __init__(self, connection: Connection | None) -> None:
        self._connection = connection
        self._state = State.read(connection)

    @property
    def environment(self) -> str | None:
        """The environment whose warehouse holds the tables."""
        return self._state.environment

    def all(self) -> list[StoredTable]:
        """List the tables."""
        return list(self._state.stored_tables().values())

    def count(self, table: StoredTable) -> int | None:
        """Return a table's number of rows, or None if someone has dropped it."""
        assert self._connection
        if not self._exists(table):
            return None
        query = trees.select([trees.template("count(*)")], trees.table(HISTORY, table.name))
        return int(self._connection.rows(query)[0][0])

    def read(self, table: StoredTable) -> pa.RecordBatchReader:
        """Return a table's rows."""
        assert self._connection
        if not self._exists(table):
            raise EnvironmentFailure(f"The table {HISTORY}.{table.name} is gone.")
        columns = [column.name for column in table.columns]
        return self._connection.fetch(trees.select(columns, trees.table(HISTORY, table.name)))

    def _exists(self, table: StoredTable) -> bool:
        assert self._connection
        return bool(names.find(table.name, (n for _, n in self._connection.objects([HISTORY]))))


class DurableTablesEditor(DurableTables):
    """Changes the stateful tables. The results that are made from them follow at the next run."""

    def __init__(self, session: Session, model: Model) -> None:
        session.prepare_to_publish(model.new_diagnostics().warn, may_postpone=False)
        super().__init__(session)
        claim_warehouse(model, self._state)
        self._store = Store(session, self._state.objects)

    def put(self, table: StoredTable, batches: Iterator[pa.RecordBatch]) -> None:
        """Create a table with these rows, in place of any that has its name."""
        self.drop(table.name)
        self._store.ingest(trees.table(HISTORY, table.name), table.columns, batches)
        self._state.kept[table.name] = DurableState(
            list(map(StoredColumn.of, table.columns)), dict(table.notes)
        )

    def drop(self, name: str) -> None:
        """Drop a table, if it exists."""
        if stored := names.find(name, self._state.kept):
            self._store.drop(trees.table(HISTORY, stored))
            del self._state.kept[stored]
        if pipeline := names.find(name, self._state.built):
            self._state.edit_result(pipeline, rebuild_for="its own table was replaced")

    def publish(self) -> None:
        """Commit the changes. `Project.editing_durable_tables` calls this."""
        self._state.publish(self._store)
