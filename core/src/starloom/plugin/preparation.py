"""Lets a step fill a table of its own before its query runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from sqlglot import exp

from starloom.errors import StarloomError
from starloom.plugin.relation import Relation
from starloom.plugin.results import Calls

if TYPE_CHECKING:
    import pyarrow as pa


class Workspace(Protocol):
    """What a step may do while it fills its table. The changes commit with the run.

    Its queries may read the step's input, the step's table, and what `Context.hold` gave.
    """

    @property
    def pipeline(self) -> str:
        """The name of the step's pipeline."""

    @property
    def folder(self) -> Path:
        """The folder that the model is in."""

    @property
    def clock(self) -> datetime:
        """The time of the run."""

    @property
    def now(self) -> float:
        """The time by which stored rows expire, in seconds since 1970.

        It is the later of the real time and `--as-of`, so a backdated run revives no expired row.
        """

    @property
    def is_patch(self) -> bool:
        """Whether the step's input has only the rows that changed or are due, and not all rows."""

    @property
    def renews(self) -> bool:
        """Whether the step should refresh rows that are due. If not, it adds only missing ones."""

    @property
    def only(self) -> exp.Table | None:
        """The keys of the input rows that have changed. It is None if any row may have.

        During an `unload`, a `Durable` may leave all other rows until the next run. If its step
        gives the key as `Output.partition_by`, it must: a patch then shows it only these rows.
        """

    @property
    def calls(self) -> Calls:
        """The counts to update. They are in the run's result if the step has `calls_service`."""

    @property
    def planned_calls(self) -> set[str]:
        """A set that all steps of a trial share, so that they count each call only once."""

    def hold(self, query: exp.Query, *, all_rows: bool = False) -> exp.Table:
        """Store a query's rows in a temporary table.

        With `all_rows`, the query reads the whole of the step's input, even in a patch.
        """

    def ingest(self, batches: Iterable[pa.RecordBatch]) -> exp.Table:
        """Store batches, which have the columns of the step's table, in a temporary table."""

    def insert(self, rows: exp.Query) -> int:
        """Add rows to the step's table, and return how many. Give all its columns, in order."""

    def delete(self, where: exp.Expr) -> int:
        """Remove rows from the step's table, and return how many.

        The condition may read temporary tables, but not the step's input.
        """

    def rows(self, query: exp.Query) -> list[tuple[Any, ...]]:
        """Run a query that has a small result, and return its rows as Python values."""

    def fetch(self, query: exp.Query) -> pa.RecordBatchReader:
        """Run a query, and return its rows as batches. Read them all before the next query."""

    def check_shrink(self, closed: int, total: int) -> None:
        """Raise an error if closing `closed` of `total` current rows would exceed `max_shrink`."""

    def progress(self, message: str) -> None:
        """Show how far the step has come. Any thread may call this."""

    def warn(self, error: StarloomError) -> None:
        """Report an error as a warning, and go on."""

    def mark_incomplete(self) -> None:
        """Say that a trial has left rows out. The rules about the result are then not checked."""


class Preparation(ABC):
    """The work that fills a step's table before its query runs. Return it as `Output.prepare`.

    The core creates the table, and keeps it between runs. It empties the table in `run --full`, and
    drops it when no step has it any more. For a table that must never be lost, use `Durable`.
    """

    activity: ClassVar[str] = "has a step with a table of its own"
    """Completes "A pipeline that ..." in messages."""

    table: Relation
    """The table to fill, which `Context.step_table` gives."""
    inputs: Sequence[str] | None = None
    """The input columns that the table's values are computed from, row by row.

    With None, the table's columns are taken for copies of the input columns of the same names.
    Lineage and `unload` rely on this.
    """

    @abstractmethod
    def run(self, workspace: Workspace) -> Mapping[str, Any] | None:
        """Add to the table all that the step's query needs for the rows of its input.

        Only a `Durable` returns something: its notes for the next run.
        """

    def trial(self, workspace: Workspace) -> Mapping[str, Any] | None:
        """Do what is possible without calling a service or changing anything but the table.

        A dry run, a preview, a test, `publish` and `unload` call this in place of `run`. By default
        it only marks the rows as incomplete.
        """
        workspace.mark_incomplete()
        return None

    def next_due(self, workspace: Workspace) -> float | None:
        """Return when the first row of the table must be refreshed, in seconds since 1970.

        From then on, a run works on the pipeline even if no input has changed.
        """
        return None

    def due_rows(self, workspace: Workspace) -> exp.Query | None:
        """Return a query for the rows of the step's input that are due. None means all rows."""
        return None

    def erase(self, workspace: Workspace) -> None:
        """Delete what was made from rows that the input no longer has. By default, delete all.

        `unload --history` calls this after the results have been brought up to date.
        """
        workspace.delete(exp.true())


@dataclass(frozen=True)
class PreparedStep:
    """A step of the model that has a preparation, as an `unload` finds it."""

    preparation: Preparation
    """What the step returned as `Output.prepare`."""
    workspace: Workspace
    """A workspace in which the step's input has the rows that remain."""
    is_affected: bool
    """Whether the preparation's `inputs` are made from the table whose rows were erased."""


@dataclass(frozen=True)
class ErasureRequest:
    """Tells a plugin that `unload --history` has erased rows, so that it erases its own copies."""

    folder: Path
    """The folder that the model is in."""
    dry_run: bool
    """If true, the plugin must only count what it would erase."""
    affected: Collection[str]
    """The pipeline whose rows were erased, and those that are made from it."""
    pipelines: Collection[str]
    """All pipelines of the model."""
    steps: Sequence[PreparedStep]
    """The steps that have a table in `staging`, in all pipelines that have been built."""
