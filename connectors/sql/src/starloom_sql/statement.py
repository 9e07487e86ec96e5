"""The statement that a request becomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import sqlalchemy as sa

from starloom import ReadRequest, names
from starloom_sql.columns import Column, Sql
from starloom_sql.pushdown import conditions

if TYPE_CHECKING:
    from starloom_sql.systems.base import System

Select: TypeAlias = "sa.Select[*tuple[Any, ...]]"


@dataclass
class Rows:
    """A table, or a query, whose columns are known."""

    source: sa.FromClause
    columns: list[Column]

    def find(self, name: str) -> tuple[Column, Sql] | None:
        matches = self._by_name.get(_folded(name), [])
        return matches[0] if len(matches) == 1 else None

    def exact(self) -> Rows:
        """As a cursor sees them, which compares text by code point."""
        return Rows(self.source, [replace(column, collation=None) for column in self.columns])

    def wanted(self, asked: Sequence[str] | None) -> list[tuple[Column, Sql]]:
        """All, if some differ in letter case alone: the core tells those apart by position."""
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


def select(system: System, rows: Rows, request: ReadRequest) -> tuple[Select, list[Column]]:
    wanted = rows.wanted(request.columns)
    # Without a type, SQLAlchemy leaves the driver's values alone.
    fetched = [
        sa.type_coerce(column.fetched(sql), sa.types.NullType()).label(f"c{position}")
        for position, (column, sql) in enumerate(wanted, 1)
    ]
    statement = sa.select(*fetched).where(*conditions(system, rows, request))
    # The first rows of a wider filter might all fail the real one.
    if request.limit and system.has_limit and not (request.filter or request.cursor):
        statement = statement.limit(request.limit)
    return statement, [column for column, _ in wanted]


def _folded(name: str) -> str:
    return names.fold(name.strip())
