"""Options that a pipeline inherits from its source."""

from __future__ import annotations

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from starloom.plugin.duration import Duration
from starloom.plugin.options import Expression, Shorthand

UpdateMode = Literal["add_update", "add_only"]


def lookback_of(text: str) -> Decimal | timedelta:
    if re.fullmatch(r"\d+(\.\d+)?", text.strip()):
        return Decimal(text)
    try:
        return Duration(text).length
    except ValueError:
        raise ValueError(
            f"`lookback` is a number, or a time such as 2 hours or 3 days, not '{text}'."
        ) from None


def _lookback(text: str) -> str:
    lookback_of(text)
    return text


class Cursor(Shorthand):
    """A column whose value grows whenever a row changes, so that a run reads only the newer
    rows."""

    column: str = Field(description="The column that grows whenever a row changes.")
    operator: Literal[">=", ">"] = Field(
        ">=",
        description="How rows are compared with the saved value. `>` is safe only if no two rows "
        "ever have the same value.",
    )
    start: str | None = Field(None, description="Rows before this value are never read.")
    lookback: Annotated[str, AfterValidator(_lookback)] | None = Field(
        None,
        description="How far back to read again, to catch late rows. Give a time such as `2 "
        "hours`, or a number.",
    )
    last_value: Expression | None = Field(
        None,
        description="Computes the value to save from the rows that were read. The default is "
        "`MAX(@COLUMN)`.",
    )


class Update(Shorthand):
    """What a run does with the rows of a result that have changed."""

    default: UpdateMode = Field(
        "add_update", description="What an ordinary run does with changed rows."
    )
    quick: UpdateMode = Field(
        "add_only", description="What a run with `--quick` does with changed rows."
    )
