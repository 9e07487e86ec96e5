"""The table or query that a statement reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import sqlalchemy as sa

from starloom import names
from starloom_sql.columns import Column, Sql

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


def _folded(name: str) -> str:
    return names.fold(name.strip())
