"""What a pipeline reads besides its input, and which of its rows a change there affects."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from sqlglot import exp

from starloom.plugin.relation import Column, Guard, Relation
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
    columns: tuple[str, ...]
    """The columns of `rows` that tell what to recompute, such as the key of the input."""
    hops: tuple[Join, ...]

    @property
    def is_on_key(self) -> bool:
        """Whether the keys of changed related rows tell which rows looked them up."""
        last = self.hops[-1]
        return all(hop.pairs for hop in self.hops) and any(
            theirs.name in last.related.key for _, theirs in last.pairs
        )

    def affected(self, changed_keys: Node, names: tuple[str, ...]) -> exp.Select:
        """Return a query for the `columns`, as `names`, of the rows that look up a changed row.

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
            for now, name in zip(self.columns, names, strict=True)
        ]
        return trees.select(items, hit)


@dataclass(frozen=True)
class JoinTrace:
    """A join in a step's own SQL. Its condition may read any column of the related pipeline."""

    rows: Relation
    columns: tuple[str, ...]
    """The columns of `rows` that tell what to recompute."""
    query: exp.Select
    """The step's query, which selects from `rows`."""
    position: int
    """The position of the join among those of the query."""

    def affected(self, changed_rows: Node, names: tuple[str, ...]) -> exp.Select:
        """Return a query for the `columns`, as `names`, of the rows that join an old or new row.

        The joins before it read the current tables, for the reason that `Trace.affected` gives.
        """
        source = self.query.args["from_"].this
        *earlier, join = (each.copy() for each in self.query.args["joins"][: self.position + 1])
        join.set("this", trees.aliased(changed_rows, join.this.alias_or_name))
        join.set("side", None)
        join.set("kind", None)
        own = (trees.column(name, source.alias_or_name) for name in self.columns)
        query = trees.select(map(trees.named, own, names), source.copy())
        query.set("joins", [*earlier, join])
        return query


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
    guards: dict[str, list[Guard]] = field(default_factory=dict)
    """For each related pipeline, the guards that a change there may break for any row."""

    def note_other_rows(self, reason: str) -> None:
        """Note that a row depends on other input rows. Only the first reason is kept."""
        self.needs_all_rows = self.needs_all_rows or reason

    def add(self, other: Reads) -> None:
        self.clock |= other.clock
        self.needs_all_rows = self.needs_all_rows or other.needs_all_rows
        self.pipelines |= other.pipelines
        for pipeline, traces in other.traces.items():
            self.traces.setdefault(pipeline, []).extend(traces)
        for pipeline, guards in other.guards.items():
            self.guards.setdefault(pipeline, []).extend(guards)
