"""Scripts and the run log, as the model file writes them."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from starloom.plugin.options import ListOf, Options

Moment = Literal["before_load", "after_load", "after_transform"]


class Script(Options):
    """SQL of your own, inside the run's transaction."""

    sql: str = Field(
        description="SQL in the warehouse's own dialect. It may use `#Parameter#` and `$Pipeline`."
    )
    when: Moment = Field("after_transform", description="When the script runs.")
    uses: ListOf[str] = Field(
        [], description="Limits the script to runs that cover one of these pipelines."
    )


class RunLogOptions(Options):
    """What is kept about past runs."""

    keep_days: float = Field(
        28, gt=0, description="Runs are deleted from the log after this many days."
    )
