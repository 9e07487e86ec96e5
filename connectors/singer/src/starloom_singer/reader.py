"""Reads one stream of a tap."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from starloom import ReadRequest, SourceError
from starloom.batches import batch_of, record_batches
from starloom_singer.messages import messages
from starloom_singer.schema import JSON, NUMBER, Field, fields, without
from starloom_singer.selection import left_out
from starloom_singer.tap import TapFailed
from starloom_singer.versions import Versions

if TYPE_CHECKING:
    from starloom_singer.source import SingerSource

_OLD_FLAG = "--properties"
_USAGE_ERROR = 2
_WHOLE = "FULL_TABLE"
_OURS = "_starloom"
"""The key beside the tap's own state under which we note what the stored rows are like."""


def read_stream(source: SingerSource, request: ReadRequest) -> Iterator[pa.RecordBatch]:
    sync = _Sync(source, request)
    with closing(sync.records()) as sent:
        records = islice(sent, request.limit)
        first = list(islice(records, 1))
        whole = {name.lower() for name, type_ in request.types.items() if type_ == JSON}
        columns = list(fields(sync.schema, whole))
        as_json = {each.name: JSON for each in columns if each.type == JSON}
        conformed = _conformed(chain(first, records), columns)
        batches = record_batches(conformed, {**request.types, **as_json})
        head = list(islice(batches, 1))
        # The core widens a column from the type that it is first given, and never narrows it.
        yield batch_of({each.name: _no_values(each, head) for each in columns}, rows=[])
        yield from chain(head, batches)


class _Sync:
    def __init__(self, source: SingerSource, request: ReadRequest) -> None:
        self._source, self._request = source, request
        self._stream = source.catalog.stream(request.table or "")
        self._bookmarks = {key: value for key, value in request.state.items() if key != _OURS}
        # Where nothing was noted, the stored rows may have any column and any version.
        every = [each.name for each in fields(self._stream.schema)]
        noted = request.state.get(_OURS, {"columns": every, "versions": None})
        stored = noted if request.state else {"columns": [], "versions": []}
        self._versions = Versions(stored["versions"])
        if request.columns is None:
            self._left_out = left_out(self._stream, [*request.types, *stored["columns"]], True)
        else:
            self._left_out = left_out(self._stream, request.columns, False)
        self.schema = without(self._stream.schema, self._left_out)
        self._state: dict[str, Any] | None = None
        self._was_sent = False

    def records(self) -> Generator[dict[str, Any]]:
        """The state is kept only once the tap has ended well and all its records are taken."""
        source, request = self._source, self._request
        yield from self._run(source.catalog_flag)
        if not self._was_sent and source.catalog.can_select and source.catalog_flag != _OLD_FLAG:
            yield from self._run_as_older_tap()
        if not (self._was_sent or request.state or request.allow_empty):
            raise SourceError(
                "The tap sent neither a schema nor a row, so it may have passed over the stream. "
                "Check its `config` and rights. If the stream is empty, set `allow_empty: true`."
            )
        self._follow_version()
        state = self._bookmarks if self._state is None else self._state
        request.state.clear()
        if (versions := self._versions.after()) or state:
            columns = [each.name for each in fields(without(self._stream.schema, self._left_out))]
            request.state.update(state | {_OURS: {"columns": columns, "versions": versions}})

    def _follow_version(self) -> None:
        """A tap that lost its bookmarks takes a new version too. That is no word that rows went."""
        versions, request = self._versions, self._request
        is_whole = self._source.catalog.can_select and self._stream.replication_method == _WHOLE
        has_restarted = self._state and not request.state and not is_whole
        if (rows := versions.superseded()) or (versions.is_new and not has_restarted):
            request.truncate(rows)
        elif versions.is_mixed:
            request.warn(
                "The tap activated a version that an earlier run had begun to load, so rows of "
                "older versions stay until its next one. `--full --drop-missing` drops them."
            )

    def _run_as_older_tap(self) -> Iterator[dict[str, Any]]:
        """Older taps accept `--catalog` and ignore it, so they find no stream selected."""
        state, self._state = self._state, None
        try:
            yield from self._run(_OLD_FLAG)
        except TapFailed as failure:
            refuses_flag = failure.status == _USAGE_ERROR or _OLD_FLAG[1:] in failure.message
            if self._was_sent or not refuses_flag:
                raise
        if not self._was_sent:
            self._state = state

    def _run(self, catalog_flag: str) -> Iterator[dict[str, Any]]:
        request, catalog = self._request, self._source.catalog
        files = {"--state": self._bookmarks} if self._bookmarks else {}
        if catalog.can_select:
            files[catalog_flag] = catalog.selecting(self._stream, self._left_out)
        with closing(self._source.tap.lines(files=files)) as lines:
            for message in messages(lines, request.warn):
                kind = message["type"]
                if kind == "STATE":
                    self._state = message["value"]
                elif str(message.get("stream")) in self._stream.names:
                    self._was_sent = True
                    if kind == "RECORD" and self._versions.admit(message.get("version")):
                        yield self._selected(message["record"])
                    elif kind == "SCHEMA":
                        self.schema = without(message["schema"], self._left_out)
                    elif kind == "ACTIVATE_VERSION":
                        self._versions.activate(message["version"])
                    elif kind == "BATCH":
                        raise SourceError(
                            "The tap sends its rows in BATCH files, which are not read. Remove "
                            "`batch_config` from `config`."
                        )

    def _selected(self, record: dict[str, Any]) -> dict[str, Any]:
        """Not every tap heeds the catalog."""
        for path in self._left_out:
            _parent(record, path).pop(path[-1], None)
        return record


def _no_values(column: Field, head: list[pa.RecordBatch]) -> pa.Array:
    """Taps call a time `date-time` whether or not it has a zone, so there the values decide."""
    has_values = any(
        column.name in batch.column_names and batch[column.name].type != pa.null() for batch in head
    )
    if column.type is None or (column.type.kind == "timestamptz" and has_values):
        return pa.nulls(0)
    return pa.array([], pa.json_() if column.type == JSON else column.type.arrow())


def _conformed(records: Iterable[dict[str, Any]], columns: list[Field]) -> Iterator[dict[str, Any]]:
    """Decimals sent as text become numbers, and a null object gives no column of its own."""
    numbers = [each.path for each in columns if each.type == NUMBER]
    objects = {each.path[:end] for each in columns for end in range(1, len(each.path))}
    for record in records:
        for path in objects:
            if (parent := _parent(record, path)).get(path[-1], {}) is None:
                del parent[path[-1]]
        for path in numbers:
            if isinstance(text := (parent := _parent(record, path)).get(path[-1]), str):
                with suppress(ArithmeticError):
                    parent[path[-1]] = Decimal(text)
        yield record


def _parent(node: Any, path: tuple[str, ...]) -> dict[str, Any]:
    for name in path[:-1]:
        node = node.get(name) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}
