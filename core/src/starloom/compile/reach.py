"""Finds which input rows of a pipeline are affected by a change in a table that it looks up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from sqlglot import exp

from starloom.plugin.relation import Column, Relation
from starloom.sql import trees
from starloom.sql.trees import Node


class Join(Protocol):
    """One join on the way from a pipeline's rows to a related pipeline."""

    own: Relation
    own_alias: str
    related: Relation
    alias: str
    pairs: list[tuple[Column, Column]]

    def equalities(self, pairs: Iterable[tuple[Column, Column]]) -> list[Node]: ...


@dataclass(frozen=True)
class Trace:
    """The joins that lead from the rows of a CTE to a related pipeline."""

    rows: Relation
    input_key: tuple[str, ...]
    """The names that the key of the pipeline's input has in `rows`."""
    hops: tuple[Join, ...]

    @property
    def is_on_key(self) -> bool:
        """Whether the keys of changed related rows tell which rows looked them up."""
        last = self.hops[-1]
        return all(hop.pairs for hop in self.hops) and any(
            theirs.name in last.related.key for _, theirs in last.pairs
        )

    def affected(self, changed_keys: Node, names: tuple[str, ...]) -> exp.Select:
        """Return a query for the input keys, as `names`, of the rows that look up a changed row.

        It joins the current tables only. Suppose that a sale used to point to another product. Then
        either the sale has changed, or a table between the two has. Both are in the change log, so
        the sale is recomputed anyway.
        """
        hit, last = changed_keys, self.hops[-1]
        for hop in reversed(self.hops):
            pairs = [p for p in hop.pairs if hop is not last or p[1].name in last.related.key]
            found = trees.select(
                [exp.Null()], trees.aliased(hit, hop.alias), trees.all_of(hop.equalities(pairs))
            )
            hit = trees.select([exp.Star()], hop.own.source(hop.own_alias), exp.Exists(this=found))
        items = [
            trees.named(trees.column(now), name)
            for now, name in zip(self.input_key, names, strict=True)
        ]
        return trees.select(items, hit)


@dataclass
class Reads:
    """What a pipeline's SQL depends on, besides each input row. The compiler fills this in."""

    clock: bool = False
    needs_all_rows: str | None = None
    """What makes a row depend on other input rows, if anything does."""
    pipelines: set[str] = field(default_factory=set)
    """The pipelines in which any change may affect any row of this one."""
    traces: dict[str, list[Trace]] = field(default_factory=dict)
    """The lookups whose affected rows can be found by key, for each related pipeline."""

    def note_other_rows(self, reason: str) -> None:
        """Note that a row depends on other input rows. Only the first reason is kept."""
        self.needs_all_rows = self.needs_all_rows or reason
