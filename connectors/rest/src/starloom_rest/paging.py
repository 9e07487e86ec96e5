"""The options under `paging`."""

from __future__ import annotations

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from starloom import Options


class Paging(Options):
    """How to get from one page to the next."""

    type: Literal["page", "offset", "token", "link"] = Field(
        description="How the API identifies a page."
    )
    param: str | None = Field(
        None,
        description="The parameter for the page number, offset or token. The default is `page` or "
        "`offset`.",
    )
    start: int | str | None = Field(
        None, description="The first value of `param`. The default is page 1, offset 0 or no token."
    )
    size: int | None = Field(None, ge=1, description="How many rows to ask for in a page.")
    size_param: str | None = Field(None, description="The parameter that carries `size`.")
    next: str | None = Field(
        None,
        description="The dotted path or header of the next token or link. The default is the Link "
        "header. For `page` and `offset`, name a value that is null or false on the last page.",
    )
    total: str | None = Field(
        None,
        description="The dotted path or header of the total row count, if its name is unusual.",
    )
    max_pages: int | None = Field(
        None, ge=1, description="The read fails if it needs more pages than this."
    )

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "token" and not self.param:
            raise ValueError("Paging by `token` needs the `param` that carries it.")
        if self.type == "link" and (self.param or self.start is not None):
            raise ValueError("Paging by `link` takes no `param` or `start`: the link has them.")
        if self.is_numbered and not str(self.start or 0).isdecimal():
            raise ValueError(f"For paging by `{self.type}`, `start` is a whole number.")
        if self.size_param and not self.size:
            raise ValueError("`size_param` needs a `size`.")
        return self

    @property
    def is_numbered(self) -> bool:
        return self.type in ("page", "offset")

    @property
    def parameter(self) -> str | None:
        return self.param or (self.type if self.is_numbered else None)

    @property
    def goes_backwards(self) -> bool:
        """True if paging runs backwards, so that `hasNextPage` refers to pages already read."""
        return bool(re.search(r"(start.?cursor|prev\w*|before)$", self.next or "", re.IGNORECASE))

    @property
    def starts_midway(self) -> bool:
        return self.is_numbered and int(self.first or 0) > 1

    @property
    def first(self) -> int | str | None:
        if not self.is_numbered:
            return self.start
        if self.start is not None:
            return int(self.start)
        return 1 if self.type == "page" else 0
