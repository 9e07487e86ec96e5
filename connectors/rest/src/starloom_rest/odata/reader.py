"""Reads an entity set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa

from starloom import DataType, ModelError, ReadRequest
from starloom.batches import batch_of, record_batches
from starloom_rest import addresses
from starloom_rest.api import ApiSource
from starloom_rest.client import Call, Client
from starloom_rest.odata.filters import LONGEST, filter_for, quoted
from starloom_rest.odata.metadata import JSON, Property
from starloom_rest.odata.pages import EntityPages
from starloom_rest.odata.service import Service, Table, columns
from starloom_rest.odata.values import plain

_NARROWEST_DECIMAL = DataType("decimal", 1)
_COMPANY = "dataAreaId"


def read_entities(
    source: ApiSource, service: Service, companies: Sequence[str], request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    table = service.table(request.table or "")
    scope = _scope(source, service, companies, table)
    own = dict(source.query) | scope
    selected = None if "$select" in own else _selected(table, request)
    options = {"$select": ",".join(selected)} if selected else {}
    if condition := filter_for(table.properties, request.filter, request.cursor):
        options["$filter"] = _both(own.get("$filter"), condition)
    properties = selected or table.properties
    if own.get("$select", "*") != "*":
        named = {name.strip().partition("/")[0] for name in own["$select"].split(",")}
        properties = {name: each for name, each in properties.items() if name in named}
    types = {name: each.type for name, each in columns(properties, request.types)}
    # The core widens a column from the type that it is first given, and never narrows it.
    yield batch_of({name: _no_values(type_) for name, type_ in types.items()}, rows=[])
    as_json = {name: JSON for name, type_ in types.items() if type_ == JSON}
    with Client(source, request.progress) as client:
        address = addresses.with_query(client.address(table.path), scope.items())
        pages = EntityPages(client, request, service.version)
        entities = pages.entities(Call(address, headers=service.headers), options)
        records = (plain(entity, table.properties) for entity in islice(entities, request.limit))
        yield from record_batches(records, {**request.types, **as_json})


def _no_values(type_: DataType | None) -> pa.Array:
    return pa.array([], pa.json_() if type_ == JSON else (type_ or _NARROWEST_DECIMAL).arrow())


def _selected(table: Table, request: ReadRequest) -> dict[str, Property] | None:
    """Return the properties for `$select`, or None for all.

    All are read if $metadata lacks a wanted column, which an open or derived type may still have.
    """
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


def _scope(
    source: ApiSource, service: Service, companies: Sequence[str], table: Table
) -> dict[str, str]:
    """Return the options that decide which rows the table has. They are never dropped."""
    if not service.has_default_company:
        if companies:
            raise ModelError(
                "`company` is for Dynamics 365 Finance and Operations. For Business Central, end "
                "`url` with `companies(ID)`.",
                at=("company",),
            )
        return {}
    own = dict(source.query)
    scope = {} if "cross-company" in own and not companies else {"cross-company": "true"}
    if companies and _COMPANY in table.properties:
        chosen = " or ".join(f"{_COMPANY} eq {quoted(code)}" for code in companies)
        scope["$filter"] = _both(own.get("$filter"), f"({chosen})")
    return scope


def _both(given: str | None, condition: str) -> str:
    return f"({given}) and {condition}" if given else condition
