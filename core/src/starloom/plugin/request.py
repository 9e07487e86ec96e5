"""What a source is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from starloom.datatypes import DataType, PythonValue

TestOperator = Literal["=", "<>", "<", "<=", ">", ">=", "in", "not in", "is null", "is not null"]
"""The comparisons that a `Test` can make."""


@dataclass(frozen=True)
class Test:
    """A predicate that compares a column with values."""

    __test__ = False

    column: str
    """The name of the column."""
    operator: TestOperator
    """The SQL operator. A cursor's is `>=`, unless the model asks for `>`."""
    values: tuple[str, ...] = ()
    """The values as text, such as `41` or `2026-01-01 09:00:00+00:00`. `DataType.value` converts
    such a text to a Python value."""
    declared: DataType | None = None
    """The type that the pipeline declares for the column, if any. Compare the values in that
    type."""


@dataclass(frozen=True)
class AllOf:
    """A predicate that holds if all its parts do, like SQL's AND."""

    parts: tuple[Filter, ...]
    """The predicates that must all hold."""


@dataclass(frozen=True)
class AnyOf:
    """A predicate that holds if any of its parts does, like SQL's OR."""

    parts: tuple[Filter, ...]
    """The predicates of which at least one must hold."""


Filter = Test | AllOf | AnyOf
"""A predicate for a source. It has no NOT, so a part that the source cannot apply counts as
true."""


@dataclass(frozen=True)
class SourceQuery:
    """A query in the source's own SQL dialect, with its parameters kept apart."""

    fragments: tuple[str, ...]
    """The pieces of SQL text. A parameter goes between each two of them."""
    values: tuple[PythonValue, ...] = ()
    """The values to bind to those parameters, in order."""


@dataclass(frozen=True)
class Part:
    """A piece of a table that is read as a whole, such as a file."""

    name: str
    """The name that identifies the part from run to run."""
    version: str | None = None
    """A text that changes whenever the content does. A part without one is read on every run."""


@dataclass(frozen=True)
class ReadRequest:
    """Says what to read from a source.

    `columns`, `filter`, `cursor` and `limit` only save work, and the core applies them again. So a
    source may return more than they ask for, but never less.
    """

    table: str | None = None
    """The name of the table to read."""
    query: SourceQuery | None = None
    """The query to run in place of reading `table`. Only a source that `takes_sql` gets one."""
    part: Part | None = None
    """The part to read, if the table has parts."""
    columns: tuple[str, ...] | None = None
    """The columns that are wanted, in any letter case, or None for all. The core reports any that
    the table lacks."""
    types: Mapping[str, DataType] = field(default_factory=dict)
    """The types that the pipeline declares. The core converts the values to them."""
    filter: Filter | None = None
    """Only rows that pass this predicate are wanted."""
    cursor: Test | None = None
    """The rows that pass this test are wanted, and so are rows in which its column is NULL. It is
    None when the whole table is to be read."""
    limit: int | None = None
    """If this is set, the source may stop after so many rows."""
    state: dict[str, Any] = field(default_factory=dict)
    """The source's own bookmarks, as JSON. Changes to it are committed with the rows. It is empty
    at the start of a full read."""
    clock: datetime = field(default_factory=lambda: datetime.now(UTC))
    """The time of the run."""
    warn: Callable[[str], None] = lambda message: None
    """Call this to add a warning to the run."""
    allow_empty: bool = False
    """Whether a file without content counts as a table without rows."""
    key: tuple[str, ...] = ()
    """A `paged` source gets the columns of the pipeline's key here, if that key is unique."""
    progress: Callable[[str], None] = lambda message: None
    """Call this to show what the read is waiting for. It raises if the run is being stopped."""
    truncate: Callable[[int], None] = lambda rows: None
    """Call this if the table has started anew and this read gives all of it. The core drops the
    stored rows, and also the first `rows` rows of this read. A source with parts must not call
    it."""
