"""The options of the odata source."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from starloom import ReadRequest, TableInfo
from starloom_rest.api import ApiSource

if TYPE_CHECKING:
    import pyarrow as pa

    from starloom_rest.odata.service import Service


class ODataSource(ApiSource):
    """An OData v4 service, such as Dynamics 365 or Business Central. A table is an entity set."""

    type = "odata"
    pushes_down = frozenset({"columns", "filter", "cursor"})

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

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_rest.odata.reader import read_entities

        return read_entities(self, request)
