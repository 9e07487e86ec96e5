"""The options of the rest source."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from starloom import JsonValue, ListOf, ReadRequest, ValueOptions
from starloom_rest.api import ApiSource
from starloom_rest.cursor import CursorFormat, format_cursor
from starloom_rest.paging import Paging

if TYPE_CHECKING:
    import pyarrow as pa


class RestSource(ValueOptions, ApiSource):
    """A web API that answers in JSON. A table is a path below `url`."""

    type = "rest"
    harmless_options = frozenset(
        {"records", "ignore_fields", "paging", "cursor_param", "cursor_format"}
    )
    pushes_down = frozenset({"cursor"})
    sparse = True

    method: Literal["GET", "POST", "get", "post"] | None = Field(
        None, description="The default is GET, or POST if there is a `body`."
    )
    body: JsonValue = Field(
        None, description="The request's body. Text is sent as it is, and anything else as JSON."
    )
    records: str | None = Field(None, description="The dotted path to the rows in a response.")
    flatten: bool = Field(
        True, description="Turns objects into `parent_child` columns instead of JSON."
    )
    paging: Paging | None = Field(
        None, description="How to get further pages. Without it, one request is made."
    )
    ignore_fields: ListOf[str] = Field(
        [],
        description="Paths and headers that only seem to report an error or more rows.",
    )
    cursor_param: str | None = Field(None, description="The parameter that carries the cursor.")
    cursor_format: CursorFormat | None = Field(
        None,
        description="The cursor's format: strftime codes, `unix` or `unix_ms`. The default is ISO "
        "8601.",
    )

    @model_validator(mode="after")
    def _format_has_param(self) -> Self:
        if self.cursor_format and not self.cursor_param:
            raise ValueError("`cursor_format` needs a `cursor_param`.")
        return self

    @property
    def verb(self) -> str:
        return (self.method or ("GET" if self.body is None else "POST")).upper()

    @property
    def paged(self) -> bool:
        return self.paging is not None

    def tables(self) -> list[str]:
        """An API does not list its paths."""
        return []

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom.batches import record_batches
        from starloom_rest.client import Call, Client
        from starloom_rest.page import PageFormat
        from starloom_rest.paginators import read_records

        page_format = PageFormat(self.records, self.ignore_fields, self.paging)
        with Client(self, request.progress) as client:
            call = Call(client.address(request.table or ""), self.verb, self.body)
            records = read_records(client, page_format, request, call, self._cursor(request))
            limited = islice(records, request.limit)
            yield from record_batches(limited, request.types, flatten=self.flatten)

    def _cursor(self, request: ReadRequest) -> tuple[str, str] | None:
        """Return the name and the value of the cursor's parameter, if the read can use one."""
        cursor = request.cursor
        if not (cursor and self.cursor_param and cursor.operator in (">", ">=")):
            return None
        return self.cursor_param, format_cursor(cursor.values[0], self.cursor_format, self.timezone)
