"""The options of the odata source."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import Field

from starloom import ListOf
from starloom_rest.api import ApiSource

if TYPE_CHECKING:
    from starloom_rest.odata.service import Service


class ODataOptions(ApiSource):
    """The options are apart from the source, so that its readers can import them."""

    company: ListOf[str] = Field(
        [], description="The companies to read from Finance and Operations; by default all."
    )

    @cached_property
    def service(self) -> Service:
        from starloom_rest.odata.service import Service

        return Service.of(self)
