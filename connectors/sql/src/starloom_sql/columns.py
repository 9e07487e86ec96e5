"""Describes how the columns of a table or query are fetched, converted and compared."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, TypeAlias

import sqlalchemy as sa

from starloom import Collation, ColumnInfo, DataType, names
from starloom.batches import DECLARED_TEXT
from starloom_sql import arrays
from starloom_sql.arrays import Convert

Sql = sa.ColumnElement[Any]
Select: TypeAlias = "sa.Select[*tuple[Any, ...]]"

ANY_DECIMAL = DataType("decimal")
"""A decimal whose precision and scale must be inferred from its values."""
MOST_DIGITS = 38

_TYPES = {
    str: DataType("text"),
    int: DataType("integer"),
    float: DataType("float"),
    bool: DataType("boolean"),
    bytes: DataType("binary"),
    bytearray: DataType("binary"),
    date: DataType("date"),
    time: DataType("time"),
    datetime: DataType("timestamp"),
    Decimal: ANY_DECIMAL,
}


@dataclass(frozen=True)
class Column:
    name: str
    type: DataType | None = None
    convert: Convert = arrays.by_value
    fetched: Callable[[Sql], Sql] = lambda column: column
    compares: Literal["never", "equality", "order"] = "order"
    """Which comparisons with a value may be pushed down to the database."""
    tolerance: timedelta = timedelta()
    """How far a time, as the database compares it, may differ from the one that is loaded."""
    description: str | None = None
    collation: Collation | None = None
    collation_name: Hashable = None
    """This is set only if the catalog gives it."""
    is_declared_text: bool = False
    """True if the database declares it as text, though its type is inferred from its values."""

    @classmethod
    def native(cls, name: str, type_: DataType | None, **rest: Any) -> Column:
        """Return a column whose values the driver gives exactly."""
        return cls(name, type_, arrays.typed(type_) if type_ else arrays.by_value, **rest)

    @classmethod
    def as_text(cls, name: str, type_: DataType, text: Callable[[Sql], Sql], **rest: Any) -> Column:
        """Return a column that is fetched as text, because the driver would alter some values."""
        return cls(name, type_, arrays.parsed(type_), text, **rest)

    @property
    def may_be_text(self) -> bool:
        return self.type is None or self.type.kind == "text"

    @property
    def metadata(self) -> dict[bytes, bytes] | None:
        """The metadata of its Arrow field."""
        found = self.collation.metadata if self.collation else {}
        if self.is_declared_text:
            return found | {DECLARED_TEXT: b""}
        return found or None

    @property
    def info(self) -> ColumnInfo:
        type_ = None if self.type == ANY_DECIMAL else self.type
        return ColumnInfo(self.name, type_, self.description or None)


@dataclass
class Rows:
    """A table or a query whose columns are known."""

    source: sa.FromClause
    columns: list[Column]

    def find(self, name: str) -> tuple[Column, Sql] | None:
        matches = self._by_name.get(_folded(name), [])
        return matches[0] if len(matches) == 1 else None

    def without_collations(self) -> Rows:
        """Return the rows as a cursor sees them: it compares text by code point."""
        return Rows(self.source, [replace(column, collation=None) for column in self.columns])

    def wanted(self, asked: Sequence[str] | None) -> list[tuple[Column, Sql]]:
        """Return the columns to fetch.

        If two names differ only in case, all are fetched: the core tells those apart by position.
        """
        every = list(zip(self.columns, self.source.columns, strict=True))
        if asked is None or len(self._by_name) < len(every):
            return [*every]
        folded = set(map(_folded, asked))
        return [each for each in every if _folded(each[0].name) in folded] or [*every[:1]]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Column, Sql]]]:
        found: dict[str, list[tuple[Column, Sql]]] = {}
        for column, sql in zip(self.columns, self.source.columns, strict=True):
            found.setdefault(_folded(column.name), []).append((column, sql))
        return found


def _folded(name: str) -> str:
    return names.fold(name.strip())


def decimal(precision: int | None, scale: int | None) -> DataType:
    if precision and 0 <= (scale or 0) <= precision <= MOST_DIGITS:
        return DataType("decimal", precision, scale or 0)
    return ANY_DECIMAL


def number(value: int) -> Sql:
    """Return an integer that is written into the statement, and not bound as a parameter."""
    return sa.literal_column(str(value), sa.Integer)


def type_of_class(python_class: Any) -> DataType | None:
    return _TYPES.get(python_class)


def type_of(reflected: sa.types.TypeEngine[Any]) -> DataType | None:
    if isinstance(reflected, sa.Float):
        return DataType("float")
    if isinstance(reflected, sa.Numeric):
        return decimal(reflected.precision, reflected.scale)
    if isinstance(reflected, sa.DateTime) and reflected.timezone:
        return DataType("timestamptz")
    return type_of_class(reflected.python_type)
