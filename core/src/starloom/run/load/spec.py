"""What a pipeline asks of its source."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, cast

from pydantic import SecretStr

from starloom import names
from starloom.compile.inputs import BOOKKEEPING
from starloom.compile.pairing import SOURCE
from starloom.compile.pushdown import columns_in, pushed_filter
from starloom.datatypes import PythonValue
from starloom.errors import KeyPath
from starloom.model.diagnostics import Diagnostics
from starloom.model.masking import Option, without_login_and_query
from starloom.model.model import Model
from starloom.model.pipeline import Pipeline
from starloom.model.secrets import without_url_passwords
from starloom.plugin.loading import Cursor
from starloom.plugin.options import walk
from starloom.plugin.parameters import Parameter
from starloom.plugin.parts import PartOrder
from starloom.plugin.request import Part, ReadRequest, SourceQuery, Test, TestOperator
from starloom.plugin.source import Source
from starloom.reading.options import NO_OPTIONS, ValueOptions
from starloom.run.replay import Replay
from starloom.run.state import Identity, LoadSettings, PartState, fingerprint
from starloom.sql import placeholders

if TYPE_CHECKING:
    import pyarrow as pa

# These options of every source have no effect on the rows that it gives.
_OPERATIONAL = {
    "retries",
    "max_parallel",
    "profile_rows",
    "parameters",
    "children",
    "cursor",
    "update",
}
_FILTERS = ("where", "date_filter")
TABLE = "starloom table"
"""In the rows that a cursor is taken from, the column that names their table."""


@dataclass(frozen=True, eq=False)
class ReadSplit:
    """What is read in one go: a file, or a table of a source or of one of its children."""

    code: str
    source: Source
    table: str
    part: Part | None = None

    @property
    def id(self) -> tuple[str, str, str | None]:
        return self.code, self.table, self.part.name if self.part else None

    @property
    def version(self) -> str | None:
        """A part's version, or a table's scope."""
        return self.part.version if self.part else self.source.scope_of(self.table)

    @property
    def file(self) -> tuple[str, str | None]:
        return self.code, self.part.name if self.part else None

    def __str__(self) -> str:
        name = self.part.name if self.part else without_login_and_query(self.table)
        name = name or "its query"
        return f"{name} of {self.code}" if self.code else name


@dataclass
class LoadSpec:
    model: Model
    name: str
    clock: datetime
    diagnostics: Diagnostics
    date_range: tuple[date, date] | None = None
    limit: int | None = None
    feeds_history: bool = False
    offline: set[str] = field(default_factory=set)
    """The codes of the sources that could not be reached."""
    stand_in: Pipeline | None = None
    drops_missing: bool = False
    """Whether this run is to drop the rows that the source no longer has."""
    on_wait: Callable[[str], None] = lambda message: None
    replay: Replay | None = None
    is_of_format_1: bool = False
    """Whether its fingerprints are those of that format, from which a secret could be looked up."""

    @classmethod
    def of(cls, model: Model, name: str) -> LoadSpec:
        """A spec to look at, such as for its fingerprints, and not to read with."""
        return cls(model, name, model.clock(), model.new_diagnostics())

    @property
    def pipeline(self) -> Pipeline:
        return self.stand_in or self.model.pipelines[self.name]

    @property
    def at(self) -> tuple[str, str]:
        return "pipelines", self.name

    @property
    def codes(self) -> list[str]:
        """Of its source and that source's children."""
        codes = list(self.model.origins[self.name])
        return codes if self.is_merged else codes[:1]

    @property
    def mode(self) -> str:
        pipeline = self.pipeline
        is_incremental = pipeline.cursor or self.source.cursor or pipeline.replace_by
        return pipeline.load or ("incremental" if is_incremental else "full")

    @property
    def cursor(self) -> Cursor | None:
        return (self.pipeline.cursor or self.source.cursor) if self.mode == "incremental" else None

    @cached_property
    def now(self) -> datetime:
        """The clock, unless that is in the future."""
        return min(self.clock, datetime.now(self.clock.tzinfo))

    @property
    def drops_deleted(self) -> bool:
        return self.mode == "incremental" and self.pipeline.sync_deletes

    @property
    def keeps_missing(self) -> bool:
        """Whether staging holds on to rows that the source no longer has."""
        return self.mode != "full" and not self.drops_deleted

    @property
    def keeps_types(self) -> bool:
        """Whether types must hold values that are not read: of revisions, or of offline sources."""
        return bool(self.offline) or self.feeds_history

    def value_options(self, code: str) -> ValueOptions:
        source = self.model.origins[self.name].get(code)
        return source if isinstance(source, ValueOptions) else NO_OPTIONS

    @property
    def source(self) -> Source:
        return next(iter(self.model.origins[self.name].values()))

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(self.pipeline.table)) or [""]

    @cached_property
    def is_merged(self) -> bool:
        """Whether its rows come from several sources of the same shape."""
        return bool(self.source.children) and not all(map(self._is_shared, self.tables))

    def whole_tables(self) -> list[ReadSplit]:
        """Each table of each source that can be reached, before it is split into parts."""
        return [
            ReadSplit(code, source, table)
            for position, (code, source) in enumerate(self.model.origins[self.name].items())
            for table in self.tables
            if code not in self.offline and not (position and self._is_shared(table))
        ]

    @cached_property
    def key(self) -> list[str]:
        """The pipeline's key, or else the one that the source declares, if all of it is loaded."""
        pipeline, key = self.pipeline, self.pipeline.key
        if key is None:
            first = self.whole_tables()[0]
            key = list(first.source.describe(first.table).key) if len(pipeline.table) == 1 else []
            key = [self.renames.get(names.fold(name), name) for name in key]
            if pipeline.columns and not all(names.find(name, pipeline.columns) for name in key):
                key = []
        return [SOURCE, *key] if key and self.is_merged and not names.find(SOURCE, key) else key

    @cached_property
    def renames(self) -> dict[str, str]:
        """Folded other spelling → the column that it is loaded into."""
        aliases = self.pipeline.aliases
        return {names.fold(other): name for name in aliases for other in (name, *aliases[name])}

    @cached_property
    def filter_columns(self) -> list[str]:
        """The columns that decide whether a row is loaded."""
        pipeline = self.pipeline
        return [*columns_in(pipeline.where), *filter(None, [pipeline.date_filter])]

    @property
    def filter_and_cursor_columns(self) -> list[str]:
        return [*self.filter_columns, *([self.cursor.column] if self.cursor else [])]

    @property
    def named_columns(self) -> list[str]:
        """Those that the pipeline cannot do without."""
        named = [*(self.wanted or []), *self.key, *self.pipeline.replace_by]
        return [*named, *self.filter_and_cursor_columns]

    @cached_property
    def wanted(self) -> list[str] | None:
        """The source's columns to read, or None for all."""
        if self.pipeline.columns is None:
            return None
        wanted = [*self.pipeline.columns, *(self.pipeline.key or []), *self.filter_columns]
        wanted += [*self.pipeline.replace_by, *([self.cursor.column] if self.cursor else [])]
        return [name for name in wanted if names.fold(name) not in BOOKKEEPING]

    @cached_property
    def origin(self) -> str:
        pipeline = self.pipeline
        own = (self._tables, pipeline.sql, pipeline.columns, pipeline.aliases)
        return fingerprint(self.source.type, *own, *self._slowing("sql"))

    @cached_property
    def definition(self) -> str:
        pipeline = self.pipeline
        sources, used = self._sources, self._parameters(pipeline.where, pipeline.sql)
        own: list[object] = [
            pipeline.types,
            pipeline.key,
            pipeline.unique_key,
            pipeline.where,
            pipeline.on_bad_row,
        ]
        cursor = self.cursor and (names.fold(self.cursor.column), self.cursor.start)
        own += [self.mode == "full", cursor, pipeline.replace_by, *pipeline.file_order]
        own += self._slowing(*_FILTERS)
        return fingerprint(
            self.origin, sources, used, own, pipeline.date_filter, self.model.settings.timezone
        )

    @cached_property
    def options(self) -> str:
        places = self.source.location_options
        return fingerprint([each for each in self._content(self.source) if each[0] not in places])

    @cached_property
    def place(self) -> str:
        options = [each for own in self._sources.values() for each in own]
        places = [each for each in options if each[0] in self.source.location_options]
        sql = self.pipeline.sql
        return fingerprint(places, self._tables, sql, self._parameters(sql), *self._slowing("sql"))

    def settings(self, identity: Identity) -> LoadSettings:
        pipeline, start = self.pipeline, self.cursor and self.cursor.start
        place = self.place
        given = (pipeline.where, self._parameters(pipeline.where), pipeline.date_filter, start)
        filter_ = fingerprint(*given, *self._slowing(*_FILTERS))
        return LoadSettings(
            mode=self.mode,
            keeps_missing=self.keeps_missing,
            cursor=self.cursor.column if self.cursor else None,
            has_all_columns=self.wanted is None,
            identity=identity,
            aliases={str(n): list(map(str, each)) for n, each in pipeline.aliases.items()},
            options=self.options,
            place=place,
            period=self.source.location_period(),
            filter=filter_,
            selection=fingerprint(place, self.options, filter_, identity.sets, pipeline.file_order),
        )

    def order_of(self, pieces: Iterable[ReadSplit | PartState]) -> PartOrder:
        parts = dict.fromkeys(each.file[1] for each in pieces)
        return self.source.order_parts(list(filter(None, parts)), self.pipeline.file_order)

    def request(self, piece: ReadSplit) -> ReadRequest:
        source, pipeline = piece.source, self.pipeline
        columns = None
        if self.wanted is not None and "columns" in source.pushes_down:
            spellings = [
                s
                for name in self.wanted
                for s in pipeline.aliases.get(names.find(name, pipeline.aliases) or "", [])
            ]
            asked = [*self.wanted, *spellings]
            # A source's own `_file` is known to the model as `_file_2`.
            reserved = [name for name in BOOKKEEPING if names.find(f"{name}_2", asked)]
            columns = tuple(dict.fromkeys([*asked, *reserved]))
        types = dict(pipeline.types)
        types |= {
            other: types[n]
            for other, name in self.renames.items()
            if (n := names.find(name, types))
        }
        key = self.key if source.paged and pipeline.unique_key else []
        return ReadRequest(
            table=piece.table or None,
            query=self._query(),
            part=piece.part,
            columns=columns,
            types=types,
            filter=pushed_filter(self.model, self.name, self.date_range)
            if self._can_filter(source)
            else None,
            limit=self.limit and self.limit + 1,  # To tell whether there are more.
            allow_empty=pipeline.allow_empty,
            key=tuple(name for name in key if name != SOURCE),
            clock=self.clock,
            warn=lambda message: self.diagnostics.warn(f"{piece}: {message}", self.at, "source"),
        )

    def read(self, split: ReadSplit, request: ReadRequest) -> Iterable[pa.RecordBatch]:
        if self.replay:
            return self.replay.read(self.name, split.source, request)
        return split.source.read(request)

    def test(self, column: str, operator: str, value: str) -> Test:
        declared = self.pipeline.types.get(names.find(column, self.pipeline.types) or "")
        return Test(column, cast(TestOperator, operator), (value,), declared)

    def for_columns(self, columns: list[str]) -> LoadSpec:
        """The job of reading just these columns, of every row."""
        changes = {
            "columns": columns,
            "key": [],
            "load": "full",
            "where": None,
            "date_filter": None,
            "replace_by": [],
        }
        return replace(self, stand_in=self.pipeline.model_copy(update=changes), date_range=None)

    @cached_property
    def _sources(self) -> dict[str, list[tuple[object, ...]]]:
        return {code: self._content(s) for code, s in self.model.origins[self.name].items()}

    @cached_property
    def _tables(self) -> list[str]:
        return [
            each
            if self.is_of_format_1 or without_login_and_query(each) == each
            else self.model.secrets.fingerprints.of(each)
            for each in self.tables
        ]

    def _content(self, source: Source) -> list[tuple[object, ...]]:
        """Where some may be secret, the places and the other options each have one fingerprint."""
        options = _content_options(source)
        for is_place in () if self.is_of_format_1 else (True, False):
            own = [each for each in options if (each[0] in source.location_options) == is_place]
            if any(_is_withheld(source, each[:-1], str(each[-1])) for each in own):
                options = [each for each in options if each not in own]
                options.append((own[0][0], self.model.secrets.fingerprints.of(fingerprint(own))))
        return options

    def _slowing(self, *options: str) -> list[str]:
        """For the variables in these options of the pipeline, and in their parameters."""
        given = [getattr(self.pipeline, option) for option in options]
        used = {names.fold(name) for _, value in walk(given) for name in _parameters_in(value)}

        def is_used(at: KeyPath) -> bool:
            if at[:2] == self.at and at[2] in options:
                return True
            return any(a == "parameters" and names.fold(str(b)) in used for a, b in pairwise(at))

        return [] if self.is_of_format_1 else self.model.secrets.slow_fingerprints(is_used)

    def _parameters(self, *options: object) -> list[Parameter]:
        return [
            self.model.parameter(name, self.name)
            for _, value in walk(list(options))
            for name in _parameters_in(value)
        ]

    def _is_shared(self, table: str) -> bool:
        return bool(names.find(table, self.source.shared))

    def _can_filter(self, source: Source) -> bool:
        """A source cannot judge values that Starloom is still to respell."""
        respelt = source.model_fields_set & set(ValueOptions.model_fields)
        return "filter" in source.pushes_down and not respelt and bool(self.filter_columns)

    def _query(self) -> SourceQuery | None:
        if not self.pipeline.sql:
            return None
        values: list[PythonValue] = []

        def bind(placeholder: placeholders.Placeholder) -> str | None:
            if placeholder.kind != "parameter":
                return None
            values.append(self.model.parameter(placeholder.name, self.name).typed())
            return "\0"

        fragments = placeholders.substitute(self.pipeline.sql.strip().rstrip(";"), bind).split("\0")
        return SourceQuery(tuple(fragments), tuple(values))


def _parameters_in(value: object) -> list[str]:
    if isinstance(value, str):
        return [each.name for each in placeholders.scan(value) if each.kind == "parameter"]
    return [name] if (name := getattr(value, "parameter", None)) else []


def _is_withheld(source: Source, path: Any, text: str) -> bool:
    return Option("source", type(source), path).shown(text) != text


def _content_options(source: Source) -> list[tuple[object, ...]]:
    return [
        (*path, without_url_passwords(str(value)))
        for path, value in walk(source)
        if path
        and path[0] not in _OPERATIONAL
        and path[0] not in source.operational_options
        and not isinstance(value, SecretStr | dict)
        and not hasattr(value, "model_fields_set")
        and not (isinstance(value, list) and value)
    ]
