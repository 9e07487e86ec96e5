"""The rest source."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from starloom import ReadRequest
from starloom_rest.options import RestOptions

if TYPE_CHECKING:
    import pyarrow as pa


class RestSource(RestOptions):
    """A web API that answers in JSON. A table is a path below `url`."""

    type = "rest"
    harmless_options = frozenset(
        {"records", "ignore_fields", "paging", "cursor_param", "cursor_format"}
    )
    pushes_down = frozenset({"cursor"})
    sparse = True

    @property
    def paged(self) -> bool:
        return self.paging is not None

    def tables(self) -> list[str]:
        """An API does not list its paths."""
        return []

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom.batches import record_batches
        from starloom_rest.client import Client
        from starloom_rest.pages import Pages

        with Client(self, request.progress) as client:
            records = islice(Pages(self, client, request).records(), request.limit)
            yield from record_batches(records, request.types, flatten=self.flatten)
