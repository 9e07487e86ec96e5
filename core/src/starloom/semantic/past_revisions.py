"""Keeps a report from counting the past revisions of a row as rows of their own, unasked."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from starloom.compile.revisions import business_key
from starloom.plugin.relation import Guard
from starloom.semantic.drafts import Draft, Drafts, Place
from starloom.semantic.histories import History
from starloom.sql import trees
from starloom.sql.trees import template


def guards_against_past(drafts: Drafts, table: Draft, read: Iterable[Place]) -> list[Guard]:
    """There is none if a column that is `read` is about the times of the revisions."""
    rows, paths = table.result, drafts.paths(table.name)
    assert rows.revisions
    own = (paths[to][0].field if paths[to] else name for to, name in read if to in paths)
    if any(map(History(drafts, table, rows.revisions).is_time, own)):
        return []
    key = business_key(rows)
    if end := rows.revisions.end:
        query = rows.select(key, template(":end IS NOT NULL", end=trees.column(end))).distinct()
    else:
        several = template(":n > 1", n=exp.Count(this=exp.Star()))
        query = rows.select(key).group_by(*map(trees.column, key)).having(several)
    problem = f"The report would count past revisions of '{table.name}' beside the present ones"
    cure = (
        "For the present rows, give the measure `where: IsCurrent`, or filter the report so. For "
        "all revisions, give it `over_time: sum`."
    )
    return [Guard(problem, query, cure, at=("pipelines", str(table.pipeline)))]
