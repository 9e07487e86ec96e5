"""The options of the xml source."""

from __future__ import annotations

import re
from typing import Self

from pydantic import Field, model_validator

from starloom import ListOf
from starloom_structured.nested import NestedSource

_STEP = r"(\*|([\w.-]+:)?[\w.-]+)"
_PATH = re.compile(rf"/?{_STEP}(/{_STEP})*/?")


class XmlOptions(NestedSource):
    harmless_options = frozenset({"*"})
    suffixes = (".xml",)
    may_be_blank = False
    sparse = True

    records: str | None = Field(
        None,
        description="The path from the root element to the rows, such as `export/orders/order`. "
        "By default the root's children.",
    )
    namespaces: dict[str, str] = Field({}, description="Maps each prefix in `records` to its URI.")
    lists: ListOf[str] = Field(
        [], description="Elements that are lists even in a file where they never repeat."
    )

    @model_validator(mode="after")
    def _plain_path(self) -> Self:
        if self.records is not None and not _PATH.fullmatch(self.records):
            raise ValueError("`records` is element names with slashes between, as in orders/order.")
        for prefix in re.findall(r"([^/]+):", self.records or ""):
            if prefix not in self.namespaces:
                raise ValueError(f"`records` has the prefix '{prefix}'. Add it to `namespaces`.")
        return self
