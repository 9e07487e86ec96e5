"""Which of a pipeline's input rows a change in a table that it reads can affect."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom.plugin.relation import Relation
from starloom.sql import trees
from starloom.sql.trees import Node

if TYPE_CHECKING:
    from starloom.compile.matching import Match


@dataclass(frozen=True)
class Trace:
    """The way from a layer's rows, through lookups, to a related pipeline."""

    rows: Relation
    carried: tuple[str, ...]
    """The names that the key of the pipeline's input has in `rows`."""
    hops: tuple[Match, ...]

    @property
    def is_on_key(self) -> bool:
        """Whether the keys of changed related rows tell which rows looked them up."""
        last = self.hops[-1]
        return all(hop.pairs for hop in self.hops) and any(
            theirs.name in last.related.key for _, theirs in last.pairs
        )

    def affected(self, changed_keys: Node, names: tuple[str, ...]) -> exp.Select:
        """The input keys, under `names`, of the rows that reach one of the changed related rows.

        Today's rows are enough: one that took another way before has itself changed, or has met a
        change at an earlier hop.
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
            for now, name in zip(self.carried, names, strict=True)
        ]
        return trees.select(items, hit)


@dataclass
class Reads:
    """What a pipeline's SQL reads besides each input row itself. Compiling it fills this in."""

    clock: bool = False
    whole: str | None = None
    """What makes a row depend on other input rows, if anything does."""
    pipelines: set[str] = field(default_factory=set)
    """Those in which any change may affect any row."""
    traces: dict[str, list[Trace]] = field(default_factory=dict)
    """Pipeline → the lookups into it."""

    def other_rows(self, reason: str) -> None:
        self.whole = self.whole or reason
