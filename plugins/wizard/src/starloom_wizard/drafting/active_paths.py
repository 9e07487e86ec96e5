"""Chooses active relationships, so that reports have one path from any table to another."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import pyarrow.compute as pc

from starloom_wizard.drafting.matching import related_rows
from starloom_wizard.table import Relationship, Table

Route = list[Relationship]


class Paths:
    def __init__(self, active: Iterable[tuple[str, str]] = ()) -> None:
        self._below: dict[str, set[str]] = defaultdict(set)
        for start, end in active:
            self.add(start, end)

    def reached_from(self, name: str) -> set[str]:
        return {name, *self._below[name]}

    def add(self, start: str, end: str) -> bool:
        """Add a relationship and return True, unless it would make a second path or a cycle."""
        above = [start, *(name for name, below in self._below.items() if start in below)]
        new = self.reached_from(end)
        if any(new & self.reached_from(name) for name in above):
            return False
        for name in above:
            self._below[name] |= new
        return True


def choose_paths(tables: Sequence[Table], every: Sequence[Table], paths: Paths) -> None:
    """Fact tables choose first. A shortcut comes last, as the longer path serves more tables."""
    by_name = {table.name: table for table in every}
    breadth = {table: len(_routes(table, table.relationships, by_name)) for table in tables}
    relationships = [
        (table, relationship) for table in tables for relationship in table.relationships
    ]
    shortcuts = {
        relationship
        for table, relationship in relationships
        if _is_shortcut(table, relationship, by_name)
    }

    def rank(each: tuple[Table, Relationship]) -> tuple[bool, int, int, bool]:
        table, relationship = each
        return (
            relationship in shortcuts,
            -breadth[table],
            -len(table.rows),
            not relationship.is_named_for_target,
        )

    for table, relationship in sorted(relationships, key=rank):
        relationship.is_active = paths.add(table.name, relationship.to)
        is_served = any(
            e.to == relationship.to and (e.is_active or e.needs_using) for e in table.relationships
        )
        relationship.needs_using = not (
            is_served or relationship in shortcuts or relationship.to == table.name
        )


def _is_shortcut(table: Table, relationship: Relationship, tables: Mapping[str, Table]) -> bool:
    """Return True if longer paths find the same rows. A sale's store need not be its seller's."""
    others = (
        _routes(table, [each], tables) for each in table.relationships if each.to != relationship.to
    )
    longer = [routes[relationship.to] for routes in others if relationship.to in routes]
    return bool(longer) and all(_agree(table, relationship, route, tables) for route in longer)


def _routes(
    start: Table, first: Sequence[Relationship], tables: Mapping[str, Table]
) -> dict[str, Route]:
    """Return the shortest route to each other table that begins with one of `first`."""
    found: dict[str, Route] = {}
    queue = deque([relationship] for relationship in first)
    while queue:
        route = queue.popleft()
        end = route[-1].to
        if end != start.name and end not in found:
            found[end] = route
            queue += [
                [*route, relationship] for relationship in _plain_first(tables[end].relationships)
            ]
    return found


def _plain_first(relationships: Sequence[Relationship]) -> list[Relationship]:
    return sorted(relationships, key=lambda relationship: not relationship.is_named_for_target)


def _agree(
    table: Table, relationship: Relationship, route: Route, tables: Mapping[str, Table]
) -> bool:
    stops = [table, *(tables[each.to] for each in route)]
    steps = (
        related_rows(a, b, hop.match) for a, b, hop in zip(stops, stops[1:], route, strict=False)
    )
    found = reduce(lambda rows, onward: onward.take(rows), steps)
    direct = related_rows(table, stops[-1], relationship.match)
    # A row that finds nothing in a sample proves nothing.
    is_same = pc.equal(direct, found).fill_null(any(stop.is_sample for stop in stops[1:]))
    return not is_same.filter(direct.is_valid()).false_count
