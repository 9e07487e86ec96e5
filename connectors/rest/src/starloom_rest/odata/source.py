"""The options of the odata source."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import Field

from starloom import ListOf, ReadRequest, TableInfo
from starloom_rest.api import ApiSource

if TYPE_CHECKING:
    import pyarrow as pa

    from starloom_rest.odata.service import Service


class ODataSource(ApiSource):
    """An OData 2 or 4 service, such as Dynamics 365 or SAP. A table is an entity set."""

    type = "odata"
    harmless_options = frozenset({"company"})
    pushes_down = frozenset({"columns", "filter", "cursor"})

    company: ListOf[str] = Field(
        [], description="The companies to read from Finance and Operations; by default all."
    )

    @cached_property
    def service(self) -> Service:
        from starloom_rest.odata.service import Service

        return Service.of(self)

    @property
    def paged(self) -> bool:
        return True

    def tables(self) -> list[str]:
        return list(self.service.tables)

    def describe(self, table: str) -> TableInfo:
        return self.service.describe(table)

    def scope_of(self, table: str) -> str | None:
        is_widened = self.service.has_default_company and "cross-company" not in dict(self.query)
        return "cross-company" if is_widened else None

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_rest.odata.reader import read_entities

        return read_entities(self, self.service, self.company, request)
