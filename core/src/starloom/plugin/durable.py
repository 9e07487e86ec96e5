"""Tables that a step owns and fills, and that outlive every rebuild."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from sqlglot import exp

    from starloom.plugin.relation import Column, Relation


@dataclass(frozen=True)
class StoredTable:
    """A durable table, as the last run left it. It has the name of the pipeline that filled it."""

    name: str
    columns: tuple[Column, ...]
    notes: Mapping[str, Any]
    """What the step's `fill` returned."""


class Workspace(Protocol):
    """What a step may do while it fills its table. All of it commits with the run, or none."""

    @property
    def clock(self) -> datetime: ...

    @property
    def only(self) -> exp.Table | None:
        """In an `unload`, the keys of the input rows that it changed. The others can wait."""

    def hold(self, query: exp.Query) -> exp.Table:
        """Keep a query's rows in a temporary table. The query may read the step's input."""

    def insert(self, rows: exp.Query) -> int:
        """Add rows, with all its columns in order, to the durable table. Returns how many."""

    def delete(self, where: exp.Expr) -> int:
        """Remove rows from the durable table. Returns how many."""

    def rows(self, query: exp.Query) -> list[tuple[Any, ...]]:
        """A small result, as Python values."""

    def check_shrink(self, closed: int, total: int) -> None:
        """Raises if ending so many of `total` current rows is past the pipeline's `max_shrink`."""


@dataclass(frozen=True)
class Durable:
    """The core creates `table`, or brings the stored one to its columns, and then calls `fill`.

    It does so only in a run, and only while the step's input is up to date.
    """

    table: Relation
    fill: Callable[[Workspace], Mapping[str, Any]]
    """Returns notes, as JSON, for the next run."""
    takes_over: str | None = None
    """A former pipeline, whose stored table this one goes on with if it has none of its own."""
    is_self_contained: bool = False
    """Whether `fill` only uses its workspace. Only then does a dry run call it, and undo that."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """A stored column → the column of `table` that goes on with its values."""
