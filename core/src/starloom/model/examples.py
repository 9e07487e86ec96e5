"""A pipeline's `tests`, as the model file writes them."""

from __future__ import annotations

from datetime import datetime

from pydantic import Field

from starloom.plugin.options import ByName, ListOf, LiteralValue, Options

Rows = ListOf[ByName[LiteralValue]]


class Example(Options):
    """Rows that go in, and the rows that must come out."""

    description: str | None = Field(None, description="What the test shows.")
    given: ByName[Rows] = Field(
        {},
        description="Maps pipelines to rows. Give this pipeline's input, or the result of one "
        "that it reads.",
    )
    expect: Rows = Field(
        description="The expected rows, in any order. Only the listed columns are compared."
    )
    as_of: datetime | None = Field(
        None, description="The time of the test's run. The default is now."
    )
