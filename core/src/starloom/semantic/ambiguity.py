"""Refuses a second active path from one table to another."""

from __future__ import annotations

from collections import defaultdict

from starloom.semantic.drafts import Drafts, Path
from starloom.semantic.model import Relationship


def refuse_second_paths(drafts: Drafts) -> None:
    leaving: dict[str, list[Relationship]] = defaultdict(list)
    for each in drafts.relationships:
        leaving[each.table] += [each] * each.active
    circles: set[frozenset[Relationship]] = set()
    for pipeline, table in drafts.of_pipelines():
        ways = drafts.paths(table.name)
        for way in (  # Paths that part later are reported where they do.
            (*before, each)
            for reached, before in ways.items()
            for each in leaving[reached]
            if ways[each.to][:1] != (*before, each)[:1]
        ):
            first = ways[way[-1].to]
            if not first and frozenset(way) in circles:
                continue
            circles.add(frozenset(way))
            problem = (
                f"Reports have two paths from '{table.name}' to '{way[-1].to}': {_shown(first)} "
                f"and {_shown(way)}"
                if first
                else f"Reports would go in a circle: {_shown(way)}"
            )
            drafts.diagnostics.error(
                f"{problem}. Give one of these relationships `active: false`, or no `report`.",
                ("pipelines", pipeline, "relationships", (first or way)[0].name),
            )


def _shown(path: Path) -> str:
    return " → ".join([path[0].table, *(each.name for each in path)])
