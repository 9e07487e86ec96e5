"""What one run leaves for the next. It is stored in the warehouse, and so commits with the rows."""

from __future__ import annotations

import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache
from typing import Annotated, Any, cast

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
    ValidationInfo,
)
from pydantic_core import to_json

from starloom.compile.compiler import Compiler
from starloom.compile.inputs import visible_part
from starloom.compile.plan import STAGING, WAREHOUSE
from starloom.datatypes import NULL, DataType, Obstacle, Strays
from starloom.formats import Format
from starloom.model.model import Model
from starloom.plugin.collation import Collation
from starloom.plugin.durable import StoredTable
from starloom.plugin.relation import Column, Origin, Relation, Revisions
from starloom.plugin.warehouse import Connection
from starloom.reading.values.evidence import Evidence
from starloom.reading.values.shape import Shape
from starloom.run import migrations
from starloom.run.store import Store
from starloom.sql import trees

FORMAT = Format[dict[str, Any]]("The warehouse", [migrations.with_load_settings])


def _position_of(collation: Collation, info: SerializationInfo) -> int:
    places = cast(dict[Collation, int], info.context)
    return places.setdefault(collation, len(places))


def _at_position(place: int, info: ValidationInfo) -> Collation:
    return cast(list[Collation], info.context)[place]


# A collation is long and many columns share it, so the document lists each once.
_Listed = Annotated[Collation, PlainValidator(_at_position), PlainSerializer(_position_of)]


@dataclass
class StoredColumn:
    name: str
    type: str
    shape: Shape | None = None
    """What its values needed, if the type was inferred."""
    readings: dict[str, str] = field(default_factory=dict)
    """How its values are read, for each source code whose files all agree."""
    strays: Strays | None = None
    obstacle: Obstacle | None = None
    """What was seen to keep an inferred column from being anything but text."""
    keeps_text: bool = False
    """Whether it stays text until a reload, as models count on the texts of format 1."""
    collation: _Listed | None = None

    @classmethod
    def of(cls, column: Column) -> StoredColumn:
        return cls(
            column.name, str(column.type), strays=column.type.strays, collation=column.collation
        )

    def without_examples(self) -> StoredColumn:
        return replace(self, strays=self.strays and replace(self.strays, examples=()))

    def column(self) -> Column:
        type_ = NULL if self.type == NULL.kind else DataType.parse(self.type)
        type_ = replace(type_, strays=self.strays) if self.strays else type_
        return Column(self.name, type_, collation=self.collation)


@dataclass
class PartState:
    """One file, or one table of one source, as it was last read."""

    code: str
    table: str
    part: str | None = None
    version: str | None = None
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    bookmarks: dict[str, Any] = field(default_factory=dict)
    delimiter: str | None = None
    """It is empty if the format has none, and None if it is not known."""
    evidence: dict[str, int] = field(default_factory=dict)
    """For each column, a position in its table's `evidence`."""

    @property
    def id(self) -> tuple[str, str, str | None]:
        return self.code, self.table, self.part

    @property
    def file(self) -> tuple[str, str | None]:
        return self.code, self.part

    def renamed(self, new_names: Mapping[str, str]) -> PartState:
        columns = dict.fromkeys(new_names.get(name, name) for name in self.columns)
        evidence = {new_names.get(name, name): each for name, each in self.evidence.items()}
        return replace(self, columns=list(columns), evidence=evidence)


@dataclass
class Identity:
    """The columns in which a row replaces the earlier ones that it equals."""

    key: list[str] = field(default_factory=list)
    group: list[str] = field(default_factory=list)
    """The columns that `replace_by` names."""
    unique: bool = False

    @property
    def sets(self) -> dict[str, list[str]]:
        return {role: each for role, each in (("key", self.key), ("group", self.group)) if each}

    def is_nullable(self, role: str) -> bool:
        return role != "key" or not self.unique

    def renamed(self, new_names: Mapping[str, str]) -> Identity:
        key, group = ([new_names.get(n, n) for n in each] for each in (self.key, self.group))
        return Identity(key, group, self.unique)


@dataclass
class LoadSettings:
    """What a load was made with, so that a later one can tell what an edit has changed."""

    mode: str = "full"
    keeps_missing: bool = False
    """Whether rows that the source had lost were left in staging."""
    cursor: str | None = None
    """The cursor's column."""
    has_all_columns: bool = True
    identity: Identity = field(default_factory=Identity)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    options: str = ""
    """Fingerprint of the options that say how the source is read, and not where it is."""
    place: str = ""
    """Fingerprint of the other options, and of the tables or the query."""
    period: str = ""
    """The year that the source's `path` names, if it names one."""
    filter: str = ""
    """Fingerprint of `where` and the like."""
    selection: str = ""
    """Fingerprint of all that decides which rows are loaded."""


@dataclass
class StagingState:
    """A staging table."""

    origin: str
    """Fingerprint of where its columns come from. While it holds, a change in them is drift."""
    definition: str
    """Fingerprint of all that decides its rows and types."""
    columns: list[StoredColumn]
    key: list[str]
    unique: bool
    rows: int = 0
    date_range: tuple[date, date] | None = None
    codes: list[str] = field(default_factory=list)
    """The sources that have been read in full under this definition."""
    pieces: list[PartState] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    """What its parts show about their columns. Many show the same, so each is listed once."""
    cursors: dict[str, dict[str, str]] = field(default_factory=dict)
    """The last value of the cursor, by source code and table."""
    visible: list[str] = field(default_factory=list)
    """The columns whose changes are logged: all but the bookkeeping that no step names."""
    is_awaited: bool = False
    """Whether `publish` gave it columns that no load has filled yet."""
    retired: list[StoredColumn] = field(default_factory=list)
    """Columns that are no longer loaded, and stay for the rows that the source no longer has."""
    settings: LoadSettings = field(default_factory=LoadSettings)
    lacks_hidden_rows: bool = False
    """Whether format 1, which stored no superseded rows, has left out some."""
    collated: str = ""
    """Fingerprint of the collations that decide which rows it has, if any do."""
    left_out: list[str] | None = None
    """The source's columns that are not loaded, if they are known."""

    @property
    def collations(self) -> dict[str, Collation]:
        given = ((column.name, column.collation) for column in self.columns)
        return {name: each for name, each in given if each and not each.is_uniform}

    def is_like(self, other: StagingState) -> bool:
        """Whether both have the same columns, types and key."""
        one, two = ([(c.name, c.type) for c in each.columns] for each in (self, other))
        return one == two and self.key == other.key

    def with_tables(self, new_names: Mapping[str, str]) -> StagingState:
        if not new_names:
            return self
        pieces = [
            replace(each, table=new_names.get(each.table, each.table)) for each in self.pieces
        ]
        cursors = {
            code: {new_names.get(table, table): value for table, value in own.items()}
            for code, own in self.cursors.items()
        }
        return replace(self, pieces=pieces, cursors=cursors)

    def relation(self, pipeline: str) -> Relation:
        columns = tuple(stored.column() for stored in self.columns)
        table = trees.table(STAGING, pipeline)
        left_out = None if self.left_out is None else tuple(self.left_out)
        return Relation(table, columns, tuple(self.key), unique=self.unique, left_out=left_out)


@dataclass(frozen=True)
class ResultState:
    """A pipeline's result."""

    design: str
    """Its input fingerprint. While that stays the same, it need not be compiled again."""
    definition: str
    """Its SQL fingerprint. While that stays the same, its rows can be patched."""
    table: str
    is_table: bool
    columns: list[StoredColumn]
    key: list[str]
    nullable_key: bool
    unique: bool
    revisions: Revisions | None
    log: str
    """The log of its changes: its own or, for a view that only shows its input, the input's."""
    watermarks: dict[str, int]
    """For each log that it reads, the version that its rows reflect."""
    is_settled: bool = True
    """It is false if every run must compile the pipeline, as when it reads the clock."""
    rebuild_for: str = ""
    """Why the next run that covers it must build it anew, if it must."""
    is_durable: bool = False
    rows: int | None = None
    views: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    """The tables in `staging` that its steps fill, such as the answers of external lookups."""
    due: float | None = None
    """The earliest time, in seconds since 1970, at which a step must refresh such a table."""
    checked_in_steps: list[str] = field(default_factory=list)
    checked: str = ""
    """Fingerprint of what its checks last passed on."""
    lineage: dict[str, tuple[Origin, ...]] = field(default_factory=dict)

    def is_due(self, now: float) -> bool:
        return self.due is not None and self.due <= now

    def has(self, design: str | None) -> bool:
        return self.is_settled and not self.rebuild_for and self.design == design

    def relation(self) -> Relation:
        columns = tuple(stored.column() for stored in self.columns)
        table = trees.table(WAREHOUSE, self.table)
        key = tuple(self.key)
        return Relation(
            table, columns, key, self.nullable_key, self.unique, self.revisions, self.lineage
        )


@dataclass(frozen=True)
class Log:
    """How far a table's changes are known. Versions are the numbers of runs."""

    version: int
    reset: int
    """The version at which the table was last made anew. A reader from before must rebuild."""


@dataclass(frozen=True)
class DurableState:
    """A durable table."""

    columns: list[StoredColumn]
    notes: dict[str, Any]


@dataclass(frozen=True)
class StageState:
    """What one stage has in the warehouse."""

    package: str = ""
    """The distribution that offered the stage."""
    views: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each of its views, by name."""
    checked: list[str] = field(default_factory=list)
    """A fingerprint for each guard that has passed, which also covers the rows that it read."""
    clock: datetime | None = None
    """The time that its views take for the present, if any of them reads the clock."""
    data: dict[str, Any] = field(default_factory=dict)
    """The stage's own state."""


@dataclass
class State:
    format: int = FORMAT.version
    model: str = ""
    environment: str | None = None
    published: str | None = None
    """The model, as `model.stored` writes it."""
    identity: str = field(default_factory=lambda: secrets.token_hex(8))
    """Tells a warehouse from one that was made anew in its place."""
    runs: int = 0
    """How many runs have changed something."""
    loaded: dict[str, StagingState] = field(default_factory=dict)
    built: dict[str, ResultState] = field(default_factory=dict)
    logs: dict[str, Log] = field(default_factory=dict)
    kept: dict[str, DurableState] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    """The former name of each pipeline whose tables have been renamed."""
    stages: dict[str, StageState] = field(default_factory=dict)
    objects: list[tuple[str, str]] = field(default_factory=list)
    """The tables and views that Starloom created: it drops no others."""
    holds_secrets: bool = False
    """Whether it is still as format 1 left it, which guessed secrets by their names."""
    sensitive: dict[str, dict[str, bool]] = field(default_factory=dict)
    """The sensitive columns of each pipeline at the last scrub, and whether staging has each."""
    unscrubbed: list[str] = field(default_factory=list)
    """The pipelines that a partial run left with what has been erased elsewhere."""
    must_purge: bool = False
    """Whether the warehouse's free space may have what has been erased."""
    stored_names: Annotated[dict[str, str], Field(exclude=True)] = field(default_factory=dict)
    """What is stored in place of each table name that may hold a secret."""

    @classmethod
    def read(cls, connection: Connection | None) -> State:
        document = connection and connection.state()
        if not document:
            return cls()
        stored = json.loads(document)
        stored = FORMAT.upgraded(stored, stored["format"]) | {"format": FORMAT.version}
        collations = [Collation.parse(each) for each in stored.get("collations", [])]
        return _adapter().validate_python(stored, context=collations)

    def dump(self) -> str:
        loaded = {name: each.with_tables(self.stored_names) for name, each in self.loaded.items()}
        places: dict[Collation, int] = {}
        document = _adapter().dump_python(replace(self, loaded=loaded), mode="json", context=places)
        return to_json(document | {"collations": [*map(str, places)]}).decode()

    def copy(self) -> State:
        """A state in which entries can be replaced without changing this one."""
        tables = {name: dict(getattr(self, name)) for name in _BY_NAME}
        return replace(self, **tables)  # type: ignore[arg-type]

    def edit_result(self, pipeline: str, **changes: Any) -> None:
        self.built[pipeline] = replace(self.built[pipeline], **changes)

    def version(self, log: str) -> int:
        """The number of the run that last added to a change log."""
        return self.logs[log].version if log in self.logs else 0

    def is_behind(self, built: ResultState) -> bool:
        """Whether the inputs of a result have changes that it does not reflect."""
        return any(self.version(log) != seen for log, seen in built.watermarks.items())

    def staged(self, model: Model, name: str) -> Relation | None:
        """The part of a pipeline's staging table that its steps see, if it has been loaded."""
        if name not in model.origins or name not in self.loaded:
            return None
        return visible_part(self.loaded[name].relation(name), model.pipelines[name])

    def compiler(self, model: Model, clock: datetime) -> Compiler:
        """Return a compiler that knows the model's results as they are stored."""
        compiler = Compiler(model, clock, self.stored_tables())
        for name in model.uses:
            if name in self.built:
                compiler.assume(name, self.built[name].relation())
        return compiler

    def publish(self, store: Store) -> None:
        self.runs += 1
        self.objects = store.owned
        store.session.publish(self.dump())

    def stored_tables(self) -> dict[str, StoredTable]:
        return {
            name: StoredTable(name, tuple(each.column() for each in kept.columns), kept.notes)
            for name, kept in self.kept.items()
        }


_BY_NAME = ("loaded", "built", "logs", "kept", "stages")


@dataclass(frozen=True)
class StateChange:
    """What one task has changed in the state."""

    entries: Mapping[tuple[str, str], object]
    """The new entries by field and name. A removed entry is None."""
    values: Mapping[str, object]
    """The new values of the other fields."""

    @classmethod
    def between(cls, before: State, after: State) -> StateChange:
        entries: dict[tuple[str, str], object] = {}
        values = {}
        for name, new in vars(after).items():
            old = getattr(before, name)
            if name in _BY_NAME:
                changed = (key for key in old | new if old.get(key) is not new.get(key))
                entries |= {(name, key): new.get(key) for key in changed}
            elif old is not new and old != new:
                values[name] = new
        return cls(entries, values)

    def apply_to(self, state: State) -> None:
        for (name, key), entry in self.entries.items():
            if entry is None:
                del getattr(state, name)[key]
            else:
                getattr(state, name)[key] = entry
        for name, value in self.values.items():
            setattr(state, name, value)


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]
