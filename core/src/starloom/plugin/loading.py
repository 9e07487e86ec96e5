"""Options that a pipeline inherits from its source."""

from __future__ import annotations

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from starloom.plugin.options import Expression, Shorthand

UpdateMode = Literal["add_update", "add_only"]

_LOOKBACK = re.compile(r"(\d+(?:\.\d+)?)\s*(?:(second|minute|hour|day|week)s?)?", re.IGNORECASE)


def lookback_of(text: str) -> Decimal | timedelta:
    if not (match := _LOOKBACK.fullmatch(text.strip())):
        raise ValueError(
            f"`lookback` is a number, or a time such as 2 hours or 3 days, not '{text}'."
        )
    amount, unit = match.groups()
    return timedelta(**{f"{unit.lower()}s": float(amount)}) if unit else Decimal(amount)


def _lookback(text: str) -> str:
    lookback_of(text)
    return text


class Cursor(Shorthand):
    """A column that grows whenever a row changes."""

    column: str = Field(description="The column.")
    operator: Literal[">=", ">"] = Field(">=", description="`>` is safe only if values never tie.")
    start: str | None = Field(None, description="Rows before this value are never read.")
    lookback: Annotated[str, AfterValidator(_lookback)] | None = Field(
        None, description="How far back to read again, for late rows: `2 hours`, or a number."
    )
    last_value: Expression | None = Field(
        None,
        description="The value to save, from the rows that were read; by default `MAX(@COLUMN)`.",
    )


class Update(Shorthand):
    """What a run does with the rows of a result that have changed."""

    default: UpdateMode = Field("add_update", description="In an ordinary run.")
    quick: UpdateMode = Field("add_only", description="In a run with `--quick`.")
