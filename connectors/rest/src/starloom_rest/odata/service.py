"""The tables of a service, as seen from the source's `url`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from starloom import ColumnInfo, DataType, ForeignKey, ModelError, TableInfo
from starloom_rest import addresses
from starloom_rest.api import ApiSource
from starloom_rest.client import Call, Client
from starloom_rest.odata.metadata import EntitySet, Metadata, Property

_HEADERS = {4: {"OData-MaxVersion": "4.0"}, 2: {"MaxDataServiceVersion": "2.0"}}
_FINANCE_AND_OPERATIONS = "Microsoft.Dynamics.DataEntities"
_STEP = re.compile(r"([^/(]+)(\((?:'[^']*'|[^')])*\))?")
_FIRST_ENTITY = re.compile(r"/[^/(]+(\(|%28)")


@dataclass(frozen=True)
class Table:
    path: str
    entities: EntitySet
    properties: dict[str, Property]
    key: tuple[str, ...]


class Service:
    """If `url` names one entity, such as `companies(id)`, the tables are that entity's lists."""

    def __init__(self, metadata: Metadata, within: str) -> None:
        self._metadata = metadata
        self.version, self.headers = metadata.version, _HEADERS[metadata.version]
        self.has_default_company = _FINANCE_AND_OPERATIONS in metadata.namespaces
        """True if it returns only the rows of the user's default company, unless asked for all."""
        self.tables: Mapping[str, EntitySet] = metadata.sets
        if within:
            self.tables = self._below(self._walk(within)[1])

    @classmethod
    def of(cls, source: ApiSource) -> Service:
        url = urlsplit(source.url)
        entity = _FIRST_ENTITY.search(url.path)
        end = entity.start() if entity else len(url.path)
        with Client(source) as client:
            address = client.address("$metadata", url._replace(path=url.path[:end]).geturl())
            address = addresses.without(
                address, lambda name, _: name.startswith("$") and name != "$schemaversion"
            )
            response = client.fetch(
                Call(address, headers=_HEADERS[4] | {"Accept": "application/xml"})
            )
        return cls(Metadata(response), unquote(url.path[end:]).strip("/"))

    def table(self, name: str) -> Table:
        path, entities = self._walk(name)
        properties = self._metadata.properties(entities.type)
        return Table(path, entities, properties, self._metadata.key(entities.type))

    def describe(self, name: str) -> TableInfo:
        table = self.table(name)
        return TableInfo(
            table.path,
            tuple(ColumnInfo(n, p.type, p.description) for n, p in columns(table.properties, {})),
            table.key,
            tuple(dict.fromkeys(self._foreign_keys(table.entities))),
            self._metadata.description(table.entities.type),
        )

    def _walk(self, path: str) -> tuple[str, EntitySet]:
        """Return the path in the service's own letter case, and the entity set at its end."""
        steps, entities = [], None
        for name, key in _STEP.findall(path) or [(path, "")]:
            known = self._below(entities) if entities else self.tables
            name = _resolve(name, known)
            steps.append(name + key)
            entities = known[name]
        assert entities
        return "/".join(steps), entities

    def _below(self, entities: EntitySet) -> dict[str, EntitySet]:
        navigations = self._metadata.navigations(entities.type)
        return {each.name: EntitySet(each.target) for each in navigations if each.is_collection}

    def _foreign_keys(self, entities: EntitySet) -> Iterator[ForeignKey]:
        for link in self._metadata.navigations(entities.type):
            if link.is_collection or not link.constraints:
                continue
            bound = entities.bindings.get(link.name, "").rpartition("/")[2]
            alike = [name for name, each in self.tables.items() if each.type == link.target]
            targets = [bound] if bound in self.tables else alike
            own, related = zip(*link.constraints.items(), strict=True)
            if len(targets) == 1 and set(related) == set(self._metadata.key(link.target)):
                yield ForeignKey(own, targets[0], related)


def columns(
    properties: Mapping[str, Property], declared: Mapping[str, DataType], prefix: str = ""
) -> Iterator[tuple[str, Property]]:
    """Complex values flatten to `parent_child`, unless they are declared as JSON."""
    whole = {name.lower() for name, type_ in declared.items() if type_.kind == "json"}
    for each in properties.values():
        name = prefix + each.name
        if each.members and name.lower() not in whole:
            yield from columns(each.members, declared, f"{name}_")
        else:
            yield name, each


def _resolve(name: str, known: Collection[str]) -> str:
    if name in known:
        return name
    spellings = {each.lower(): each for each in known}
    if name.lower() in spellings:
        return spellings[name.lower()]
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    hint = f"Did you mean '{spellings[nearest[0]]}'?" if nearest else "See `starloom tables`."
    raise ModelError(f"The service has no entity set '{name}'. {hint}", at=("table",))
