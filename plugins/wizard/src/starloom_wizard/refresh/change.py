"""Describes one way in which a source differs from the model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "new_table", "vanished_table", "new_column", "vanished_column", "renamed_column",
    "retyped_column", "changed_key",
]  # fmt: skip


@dataclass(frozen=True)
class Change:
    kind: Kind
    pipeline: str
    column: str | None = None
    was: str | tuple[str, ...] | None = None
    now: str | tuple[str, ...] | None = None
    """Depending on `kind`, this is a table, a type, a column's new name or a key."""
    doubt: str | None = None
    """The reason, if any, why the model is not updated automatically."""

    def __str__(self) -> str:
        was, now = (
            f"({', '.join(e)})" if isinstance(e, tuple) else e for e in (self.was, self.now)
        )
        column = f"the column '{self.column}'"
        sentences = {
            "new_table": f"the table '{now}' is new",
            "vanished_table": f"the table '{was}' has vanished",
            "new_column": f"{column} is new ({now})",
            "vanished_column": f"{column} has vanished",
            "renamed_column": f"{column} was probably renamed to '{now}'",
            "retyped_column": f"{column} was {was}, and is now {now}",
            "changed_key": f"the key {was} " + (f"is now {now}" if now else "no longer holds"),
        }
        return f"{self.pipeline}: {sentences[self.kind]}"
