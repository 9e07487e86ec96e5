"""What is remembered about a history table from one run to the next."""

from __future__ import annotations

from typing import Literal

from pydantic import AwareDatetime, BaseModel

Mode = Literal["scd2", "snapshot", "compensating"]
START, END = "RevisionStart", "RevisionEnd"


class Notes(BaseModel):
    mode: Mode
    key: list[str]
    types: dict[str, str] = {}
    """Folded name → the type that the input last gave the column. The stored one may be wider."""
    present: list[str] = []
    """The folded names of the columns that the input had at the last run."""
    last_revision: AwareDatetime | None = None
    """When a revision was last opened or closed."""
