"""Reads one stream of a tap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from starloom import ReadRequest, SourceError
from starloom.batches import batch_of, record_batches
from starloom_singer.catalog import Stream
from starloom_singer.messages import Message, messages
from starloom_singer.schema import JSON, NUMBER, Field, fields

if TYPE_CHECKING:
    from starloom_singer.source import SingerSource


def read_stream(source: SingerSource, request: ReadRequest) -> Iterator[pa.RecordBatch]:
    catalog = source.catalog
    stream = catalog.stream(request.table or "")
    files = {"--state": request.state} if request.state else {}
    if catalog.can_select:
        files[source.catalog_flag] = catalog.selecting(stream)
    with closing(source.tap.lines(files=files)) as lines:
        sync = _Sync(stream, request)
        records = islice(sync.records(messages(lines, request.warn)), request.limit)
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
    def __init__(self, stream: Stream, request: ReadRequest) -> None:
        self.schema = stream.schema
        self._names, self._request = stream.names, request

    def records(self, found: Iterable[Message]) -> Iterator[dict[str, Any]]:
        """The state is kept only once the tap has ended well and all its records are taken."""
        request, state, was_sent = self._request, None, False
        for message in found:
            kind = message["type"]
            if kind == "STATE":
                state = message["value"]
            elif str(message.get("stream")) in self._names:
                was_sent = True
                if kind == "RECORD":
                    yield message["record"]
                elif kind == "SCHEMA":
                    self.schema = message["schema"]
                elif kind == "BATCH":
                    raise SourceError(
                        "The tap sends its rows in BATCH files, which are not read. Remove "
                        "`batch_config` from `config`."
                    )
        if not was_sent and not request.state:
            request.warn(
                "The tap sent neither a schema nor a row for this stream. An older tap may need "
                "`catalog_flag: --properties`."
            )
        if state is not None:
            request.state.clear()
            request.state.update(state)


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
