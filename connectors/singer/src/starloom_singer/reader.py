"""Reads one stream of a tap."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from starloom import ReadRequest, SourceError
from starloom.batches import batch_of, record_batches
from starloom_singer.catalog import Catalog
from starloom_singer.messages import messages
from starloom_singer.schema import JSON, NUMBER, Field, fields, without
from starloom_singer.selection import left_out
from starloom_singer.tap import Tap, TapFailed
from starloom_singer.versions import Versions

_OLD_FLAG = "--properties"
_USAGE_ERROR = 2
_FULL_TABLE = "FULL_TABLE"
_STATE_KEY = "_starloom"
"""Beside the tap's own state, this key holds the columns and versions of the stored rows."""


def read_stream(
    tap: Tap, catalog: Catalog, catalog_flag: str, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    sync = _Sync(tap, catalog, catalog_flag, request)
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
    def __init__(self, tap: Tap, catalog: Catalog, catalog_flag: str, request: ReadRequest) -> None:
        self._tap, self._catalog, self._catalog_flag = tap, catalog, catalog_flag
        self._request = request
        self._stream = catalog.stream(request.table or "")
        self._bookmarks = {key: value for key, value in request.state.items() if key != _STATE_KEY}
        # If the state lacks our key, the stored rows may have any column and any version.
        every = [each.name for each in fields(self._stream.schema)]
        noted = request.state.get(_STATE_KEY, {"columns": every, "versions": None})
        stored = noted if request.state else {"columns": [], "versions": []}
        self._versions = Versions(stored["versions"])
        if request.columns is None:
            known = [*request.types, *stored["columns"]]
            self._left_out = left_out(self._stream, known, with_defaults=True)
        else:
            self._left_out = left_out(self._stream, request.columns, with_defaults=False)
        self.schema = without(self._stream.schema, self._left_out)
        self._state: dict[str, Any] | None = None
        self._was_sent = False

    def records(self) -> Generator[dict[str, Any]]:
        """Yield the records. The state is saved only after the last, and if the tap succeeded."""
        request = self._request
        yield from self._run(self._catalog_flag)
        if not self._was_sent and self._catalog.can_select and self._catalog_flag != _OLD_FLAG:
            yield from self._run_as_older_tap()
        if not (self._was_sent or request.state or request.allow_empty):
            raise SourceError(
                "The tap sent neither a schema nor a row, so it may have skipped the stream. "
                "Check its `config` and rights. If the stream is empty, set `allow_empty: true`."
            )
        self._follow_version()
        state = self._bookmarks if self._state is None else self._state
        request.state.clear()
        versions = self._versions.after()
        if versions or state:
            columns = [each.name for each in fields(without(self._stream.schema, self._left_out))]
            request.state.update(state | {_STATE_KEY: {"columns": columns, "versions": versions}})

    def _follow_version(self) -> None:
        """Drop the rows of older versions, if the tap activated a new one.

        A tap that lost its bookmarks also starts a new version, but that does not mean that rows
        were deleted.
        """
        versions, request = self._versions, self._request
        is_full_table = self._catalog.can_select and self._stream.replication_method == _FULL_TABLE
        has_restarted = self._state and not request.state and not is_full_table
        rows = versions.superseded()
        if rows or (versions.is_new and not has_restarted):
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
        request, catalog = self._request, self._catalog
        files = {"--state": self._bookmarks} if self._bookmarks else {}
        if catalog.can_select:
            files[catalog_flag] = catalog.selecting(self._stream, self._left_out)
        with closing(self._tap.lines(files=files)) as lines:
            for message in messages(lines, request.warn):
                kind = message["type"]
                if kind == "STATE":
                    self._state = message["value"]
                elif str(message.get("stream")) in self._stream.names:
                    self._was_sent = True
                    if kind == "RECORD" and self._versions.accept(message.get("version")):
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
        """Remove the unselected properties, because not every tap obeys the catalog."""
        for path in self._left_out:
            _parent(record, path).pop(path[-1], None)
        return record


def _no_values(column: Field, head: list[pa.RecordBatch]) -> pa.Array:
    """Return an empty column of the declared type.

    Taps declare `date-time` whether or not a time has a zone, so in that case the values decide.
    """
    has_values = any(
        column.name in batch.column_names and batch[column.name].type != pa.null() for batch in head
    )
    if column.type is None or (column.type.kind == "timestamptz" and has_values):
        return pa.nulls(0)
    return pa.array([], pa.json_() if column.type == JSON else column.type.arrow())


def _conformed(records: Iterable[dict[str, Any]], columns: list[Field]) -> Iterator[dict[str, Any]]:
    """Convert decimals that came as text, and drop null objects, which are not columns."""
    numbers = [each.path for each in columns if each.type == NUMBER]
    objects = {each.path[:end] for each in columns for end in range(1, len(each.path))}
    for record in records:
        for path in objects:
            parent = _parent(record, path)
            if parent.get(path[-1], {}) is None:
                del parent[path[-1]]
        for path in numbers:
            parent = _parent(record, path)
            text = parent.get(path[-1])
            if isinstance(text, str):
                with suppress(ArithmeticError):
                    parent[path[-1]] = Decimal(text)
        yield record


def _parent(node: Any, path: tuple[str, ...]) -> dict[str, Any]:
    for name in path[:-1]:
        node = node.get(name) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}
