"""The options of the rest source."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from starloom import JsonValue, ListOf, ValueOptions
from starloom_rest.api import ApiSource
from starloom_rest.cursor import CursorFormat
from starloom_rest.paging import Paging

if TYPE_CHECKING:
    pass


class RestOptions(ValueOptions, ApiSource):
    """The options are apart from the source, so that its readers can import them."""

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
