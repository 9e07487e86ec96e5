"""Rewrites the warehouse's storage, after a run has erased secrets or sensitive values."""

from __future__ import annotations

from sqlglot import exp

from starloom.compile.plan import STAGING, STATE, WAREHOUSE
from starloom.errors import StarloomError
from starloom.model.diagnostics import Diagnostics
from starloom.model.model import Model
from starloom.plugin.warehouse import Warehouse
from starloom.run.failures import categorised
from starloom.run.load.stored import hidden_table
from starloom.run.state import State
from starloom.run.store import Store
from starloom.sql import trees

_ERASED = "Secrets or sensitive values have been erased from the warehouse"


def purge(model: Model, warehouse: Warehouse, diagnostics: Diagnostics) -> None:
    """The state says that it is due until it is done, so a failure only puts it off."""
    try:
        with categorised(), warehouse.begin(model.settings.timezone) as session:
            state = State.read(session)
            store = Store(session, state.objects)
            tables = [each for each in _tables(state) if store.kind_of(each) == "TABLE"]
            session.publish(None)
            left = session.purge(tables)
        with categorised(), warehouse.begin(model.settings.timezone) as session:
            now = State.read(session)
            now.must_purge &= now.runs != state.runs
            session.publish(now.dump())
    except StarloomError as error:
        left = f"Its free space may have them until the next run rewrites it: {error.message}"
    if left:
        diagnostics.warn(f"{_ERASED}. {left}", category="environment")


def _tables(state: State) -> list[exp.Table]:
    """A table that was dropped or built anew has left nothing in the storage of another."""
    tables = [trees.table(STATE, "rejects")]
    for name in state.sensitive:
        tables += [trees.table(STAGING, name), hidden_table(name)]
        tables += [trees.table(WAREHOUSE, state.built[name].table)] if name in state.built else []
    return tables
