"""Stateful tables, which a step owns and fills, and which survive every rebuild."""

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
    """A durable table, as the last run left it."""

    name: str
    """The name of the pipeline that filled the table."""
    columns: tuple[Column, ...]
    """The columns that the table has now."""
    notes: Mapping[str, Any]
    """The notes that the step's `fill` returned in that run."""


class Workspace(Protocol):
    """What a step may do while it fills its durable table. The changes commit with the run."""

    @property
    def clock(self) -> datetime:
        """The time of the run."""

    @property
    def only(self) -> exp.Table | None:
        """During an `unload`, this table holds the keys of the input rows that were changed.

        The step may leave all other rows until the next run. In other runs it is None.
        """

    def hold(self, query: exp.Query) -> exp.Table:
        """Store a query's rows in a temporary table. The query may read the step's input."""

    def insert(self, rows: exp.Query) -> int:
        """Add rows to the durable table, and return how many. Give all its columns, in order."""

    def delete(self, where: exp.Expr) -> int:
        """Remove rows from the durable table, and return how many."""

    def rows(self, query: exp.Query) -> list[tuple[Any, ...]]:
        """Run a query that has a small result, and return its rows as Python values."""

    def check_shrink(self, closed: int, total: int) -> None:
        """Raise an error if closing `closed` of `total` current rows would exceed `max_shrink`."""


@dataclass(frozen=True)
class Durable:
    """A stateful table that a step owns, such as a history. It survives every rebuild.

    The core creates the table, or alters the stored one to have its columns, and then calls `fill`.
    It does so only in a run, and only while the step's input is up to date.
    """

    table: Relation
    """The table to fill, which `Context.durable_table` gives."""
    fill: Callable[[Workspace], Mapping[str, Any]]
    """The function that fills the table. It returns JSON notes for the next run."""
    takes_over: str | None = None
    """The name of a former pipeline. If this pipeline has no stored table, it continues that
    one's."""
    is_self_contained: bool = False
    """Whether `fill` uses nothing but its workspace. A dry run calls it only if so, and then undoes
    its changes."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """Maps a stored column to the column of `table` that takes over its values."""
