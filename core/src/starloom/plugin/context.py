"""What the compiler lends to steps and calculations."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from sqlglot import exp

    from starloom.datatypes import DataType
    from starloom.plugin.conditions import Condition
    from starloom.plugin.durable import StoredTable
    from starloom.plugin.relation import Column, Relation
    from starloom.plugin.scalars import Value
    from starloom.sql import Node


class Context(Protocol):
    """Turns what the user wrote into trees. Each method raises ModelError for a wrong name."""

    @property
    def clock(self) -> datetime:
        """The run's clock, in the model's time zone."""

    def expression(self, text: str, rows: Relation, *, order_by: Sequence[str] = ()) -> Node:
        """An expression over the columns of `rows`, with its placeholders filled in.

        `order_by` is for aggregates such as `first` that give no order of their own.
        """

    def condition(self, condition: Condition, rows: Relation) -> Node:
        """A condition, in any of its forms, over the columns of `rows`."""

    def query(self, text: str, rows: Relation | None) -> exp.Query:
        """A whole query, in which `@IN` is `rows`."""

    def ordering(self, terms: Sequence[str], rows: Relation) -> list[exp.Ordered]:
        """Columns or expressions, each with an optional `desc`. Ties break by the key."""

    def literal(self, value: Value | None, meets: DataType | None = None) -> Node:
        """A literal, typed by the column that it `meets`, or else by how it was written."""

    def type_of(self, node: Node, rows: Relation) -> DataType:
        """The type of an expression over the columns of `rows`."""

    def columns_of(self, query: exp.Query) -> list[Column]:
        """The columns that a query gives."""

    def stored_table(self, name: str | None = None) -> StoredTable | None:
        """The durable table that this pipeline, or one of another `name`, has filled before."""

    def aliases(self, column: str) -> list[str]:
        """The other names that `aliases` gives a column, here or in a pipeline that this reads."""

    def durable_table(self, columns: Sequence[Column]) -> Relation:
        """This pipeline's durable table, with the columns that it is to have; see `Durable`."""

    def pipeline(self, name: str) -> Relation:
        """The result of a pipeline that the step names in `uses` or as `$Pipeline`."""
