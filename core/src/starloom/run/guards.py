"""Checks the data in a run: it runs guards, and limits how many rows a table may lose."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.errors import DataError
from starloom.model.diagnostics import Diagnostics
from starloom.plugin.relation import Guard
from starloom.plugin.warehouse import Connection
from starloom.redactor import MASK
from starloom.sql import trees
from starloom.sql.trees import Node, template

FEW_ROWS = 20
"""A run may always remove this many rows from a table."""
_SHRINK_HINT = (
    "If the source was read in part, or is cut off, mend that. If the rows are meant to go, add "
    "--allow-shrink to this run, or set `max_shrink` on a pipeline that often shrinks."
)


def enforce(
    guard: Guard, connection: Connection, diagnostics: Diagnostics, sensitive: Collection[str] = ()
) -> None:
    """Raise or warn if the guard's query returns rows."""
    if not connection.rows(trees.select([exp.Literal.number(1)], guard.query.copy()).limit(1)):
        return
    message = described(guard, connection, sensitive)
    if guard.severity == "error":
        raise DataError(message, at=guard.at)
    diagnostics.warn(message, guard.at, "data")


def described(guard: Guard, connection: Connection, sensitive: Collection[str] = ()) -> str:
    """Return a message with the problem, the first rows that have it, and what to do."""
    ((count,),) = connection.rows(trees.select([exp.Count(this=exp.Star())], guard.query.copy()))
    query = trees.select([exp.Star()], guard.query.copy()).order_by(exp.Literal.number(1))
    sample = connection.fetch(query.limit(names.SAMPLE_ROWS)).read_all()
    columns = [
        [
            MASK if names.find(name, sensitive) else names.shown(value)
            for value in column.to_pylist()
        ]
        for name, column in zip(sample.column_names, sample.columns, strict=True)
    ]
    lines = [
        ", ".join(f"{name} = {value}" for name, value in zip(sample.column_names, row, strict=True))
        for row in zip(*columns, strict=True)
    ]
    return names.with_samples(
        f"{guard.problem} ({names.counted(count, 'case')}):", lines, count, guard.cure
    )


@dataclass(frozen=True)
class ShrinkLimit:
    """Limits the share of a table's rows that one run may remove, since a read may be partial."""

    share: float = 1.0

    @property
    def is_set(self) -> bool:
        return self.share < 1

    def is_exceeded(self, removed: int, total: int) -> bool:
        return self.is_set and removed > FEW_ROWS and removed / max(total, 1) > self.share

    def exceeded(self, before: Node, after: Node) -> Node:
        """Return the test of `is_exceeded` as SQL, given the numbers of rows before and after."""
        test = ":before - :after > :few AND (:before - :after) * 1000000 > :before * :millionths"
        millionths = round(self.share * 1_000_000)
        return template(test, before=before, after=after, few=FEW_ROWS, millionths=millionths)

    def check(self, removed: int, total: int, action: str = "remove") -> None:
        if self.is_exceeded(removed, total):
            raise DataError(
                f"This run would {action} {removed:,} of its {total:,} rows and leave "
                f"{total - removed:,}, where the limit is {self.share:.0%}. {_SHRINK_HINT}",
                at=("max_shrink",),
            )
