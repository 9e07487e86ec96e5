"""The limit on how many of a table's rows one run may remove, since a read may be partial."""

from __future__ import annotations

from dataclasses import dataclass

from starloom.errors import DataError
from starloom.sql.trees import Node, template

FEW_ROWS = 20
"""So many may always go."""
CURE = (
    "If the source was read in part, or is cut off, mend that. If the rows are meant to go, add "
    "--allow-shrink to this run, or set `max_shrink` on a pipeline that often shrinks."
)


@dataclass(frozen=True)
class ShrinkLimit:
    share: float = 1.0

    @property
    def is_set(self) -> bool:
        return self.share < 1

    def is_exceeded(self, removed: int, total: int) -> bool:
        return self.is_set and removed > FEW_ROWS and removed / max(total, 1) > self.share

    def exceeded(self, before: Node, after: Node) -> Node:
        """Like `is_exceeded`, for two counts in a query."""
        test = ":before - :after > :few AND (:before - :after) * 1000000 > :before * :millionths"
        millionths = round(self.share * 1_000_000)
        return template(test, before=before, after=after, few=FEW_ROWS, millionths=millionths)

    def check(self, removed: int, total: int, deed: str = "remove") -> None:
        if self.is_exceeded(removed, total):
            raise DataError(
                f"This run would {deed} {removed:,} of its {total:,} rows and leave "
                f"{total - removed:,}, where the limit is {self.share:.0%}. {CURE}",
                at=("max_shrink",),
            )
