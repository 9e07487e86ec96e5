"""What one run leaves for the next. It is stored in the warehouse, and so commits with the rows."""

from __future__ import annotations

import hashlib
import json

from pydantic import BaseModel, ConfigDict
from sqlglot import exp

from starloom.compile.plan import STATE
from starloom.datatypes import NULL, DataType
from starloom.errors import EnvironmentFailure
from starloom.plugin.relation import Column, Relation
from starloom.plugin.warehouse import Connection
from starloom.reading.values.shape import Shape
from starloom.run.store import Store
from starloom.sql import trees

FORMAT = 1
_TABLE = trees.table(STATE, "state")


class _Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class StoredColumn(_Record):
    name: str
    type: str
    shape: Shape | None = None
    """What its values needed, if the type was inferred."""
    readings: dict[str, str] = {}

    def column(self) -> Column:
        return Column(self.name, NULL if self.type == NULL.kind else DataType.parse(self.type))


class SliceState(_Record):
    """One file, or one table of one source, as it was last read."""

    code: str
    table: str
    part: str | None = None
    version: str | None = None
    columns: list[str] = []


class Loaded(_Record):
    """A staging table."""

    origin: str
    """Fingerprint of where its columns come from. While it holds, a change in them is drift."""
    definition: str
    """Fingerprint of all that decides its rows and types."""
    columns: list[StoredColumn]
    key: list[str]
    unique: bool
    rows: int
    slices: list[SliceState] = []

    def relation(self, table: exp.Table) -> Relation:
        columns = tuple(stored.column() for stored in self.columns)
        return Relation(table, columns, tuple(self.key), unique=self.unique)


class State(_Record):
    format: int = FORMAT
    loaded: dict[str, Loaded] = {}
    objects: list[tuple[str, str]] = []
    """The tables and views that Starloom created: it drops no others."""

    @classmethod
    def read(cls, connection: Connection | None) -> State:
        if connection is None or (STATE, _TABLE.name) not in connection.objects([STATE]):
            return cls()
        stored = json.loads(connection.rows(trees.select(["document"], _TABLE.copy()))[0][0])
        if stored["format"] > FORMAT:
            raise EnvironmentFailure(
                f"The warehouse is in format {stored['format']}, from a newer Starloom than this "
                f"one, which reads format {FORMAT}. Upgrade Starloom."
            )
        return cls.model_validate(stored)

    def write(self, store: Store) -> None:
        document = trees.named(trees.literal(self.model_dump_json(exclude_none=True)), "document")
        store.create_table(_TABLE, exp.Select(expressions=[document]))


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()[:32]
