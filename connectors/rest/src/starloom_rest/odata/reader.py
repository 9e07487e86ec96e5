"""Reads an entity set."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

import pyarrow as pa

from starloom import DataType, ReadRequest, SourceError
from starloom.batches import batch_of, record_batches
from starloom_rest import addresses
from starloom_rest.client import Call, Client
from starloom_rest.loops import LoopWatch
from starloom_rest.odata.filters import LONGEST, filter_for
from starloom_rest.odata.metadata import JSON, Property
from starloom_rest.odata.service import HEADERS, Table, columns
from starloom_rest.odata.values import plain
from starloom_rest.transport import Answer, Refused

if TYPE_CHECKING:
    from starloom_rest.odata.source import ODataSource

_NARROWEST_DECIMAL = DataType("decimal", 1)


def read_entities(source: ODataSource, request: ReadRequest) -> Iterator[pa.RecordBatch]:
    table = source.service.table(request.table or "")
    own = dict(source.query)
    selected = None if "$select" in own else _selected(table, request)
    options = {"$select": ",".join(selected)} if selected else {}
    if condition := filter_for(table.properties, request.filter, request.cursor):
        options["$filter"] = (
            f"({own['$filter']}) and {condition}" if "$filter" in own else condition
        )
    properties = selected or table.properties
    if own.get("$select", "*") != "*":
        named = {name.strip().partition("/")[0] for name in own["$select"].split(",")}
        properties = {name: each for name, each in properties.items() if name in named}
    types = {name: each.type for name, each in columns(properties, request.types)}
    # The core widens a column from the type that it is first given, and never narrows it.
    yield batch_of({name: _no_values(type_) for name, type_ in types.items()}, rows=[])
    as_json = {name: JSON for name, type_ in types.items() if type_ == JSON}
    with Client(source) as client:
        call = Call(client.address(table.path), headers=HEADERS)
        entities = _entities(client, *_first_page(client, call, options, request))
        records = (plain(entity, table.properties) for entity in islice(entities, request.limit))
        yield from record_batches(records, {**request.types, **as_json})


def _no_values(type_: DataType | None) -> pa.Array:
    return pa.array([], pa.json_() if type_ == JSON else (type_ or _NARROWEST_DECIMAL).arrow())


def _selected(table: Table, request: ReadRequest) -> dict[str, Property] | None:
    """None for all. A column that $metadata lacks may yet come, with an open or derived type."""
    if request.columns is None:
        return None
    wanted = {name.lower() for name in (*request.columns, *table.key)}
    gives = {
        name: {column.lower() for column, _ in columns({name: each}, request.types)}
        for name, each in table.properties.items()
    }
    selected = {name: table.properties[name] for name in gives if gives[name] & wanted}
    is_known = wanted <= set().union(*gives.values())
    return selected if is_known and len(",".join(selected)) <= LONGEST else None


def _first_page(
    client: Client, call: Call, options: dict[str, str], request: ReadRequest
) -> tuple[Call, Answer]:
    """Services refuse to filter by some properties, and $metadata does not always say which."""
    narrowed = Call(addresses.with_query(call.url, options.items()), headers=call.headers)
    try:
        return narrowed, client.fetch(narrowed)
    except Refused as refusal:
        if not options or refusal.status not in (400, 414, 501):
            raise
        answer = client.fetch(call)
        request.warn(
            f"The service refused {' and '.join(options)} with status {refusal.status}, so the "
            "whole table was read."
        )
        return call, answer


def _entities(client: Client, call: Call, answer: Answer) -> Iterator[Any]:
    watch = LoopWatch("That is a fault of the service.")
    watch.before(call.url)
    while True:
        body = {"value": []} if answer.status == 204 else answer.json()
        if not isinstance(body, dict) or not isinstance(body.get("value"), list):
            raise SourceError(f"{answer.place} did not answer with a list of entities in `value`.")
        if "error" in body:
            raise SourceError(f"{answer.place} broke off its list of entities with an error.")
        watch.after(body["value"])
        yield from body["value"]
        if not (link := body.get("@odata.nextLink") or body.get("@nextLink")):
            return
        call = client.follow(call, answer, _against_context(str(link), body))
        watch.before(call.url)
        answer = client.fetch(call)


def _against_context(link: str, body: dict[str, Any]) -> str:
    """A relative link starts from the context URL, where there is one."""
    context = body.get("@odata.context") or body.get("@context")
    try:
        return urljoin(context, link) if isinstance(context, str) and link[0] != "?" else link
    except ValueError:
        return link
