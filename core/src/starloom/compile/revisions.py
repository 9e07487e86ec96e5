"""Chooses the revision that a relationship finds, in a pipeline that has several of each row."""

from __future__ import annotations

from sqlglot import exp

from starloom.plugin.relation import Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template

_FROM, _UNTIL = "in force from", "in force until"


def business_key(related: Relation) -> list[str]:
    """Return the part of the key that all revisions of a row share."""
    assert related.revisions
    return [n for n in related.key if n not in (related.revisions.start, related.revisions.void)]


def latest(related: Relation) -> exp.Select:
    assert related.revisions
    place = template("row_number()")
    is_newest = template(":place = 1", place=_over(place.copy(), related, descending=True))
    if _may_be_respelt(related) and (end := related.revisions.end):
        is_newest = template(
            ":is_newest AND (:end IS NULL OR :place = 1)",
            is_newest=is_newest,
            end=trees.column(end),
            place=_over(place, related, descending=True, folded=True),
        )
    return _without_cancellations(related, []).qualify(is_newest, copy=False)


def with_spans(related: Relation) -> exp.Select:
    """Return each revision with the period in which it is valid. The first one has no start."""
    assert related.revisions
    start, end = trees.column(related.revisions.start), related.revisions.end
    before = _over(exp.Lag(this=start.copy()), related, folded=bool(end))
    is_later = template(":before IS NOT NULL", before=before)
    since = template("CASE WHEN :is_later THEN :start END", is_later=is_later, start=start)
    until = trees.column(end) if end else _over(exp.Lead(this=start.copy()), related)
    return _without_cancellations(related, [trees.named(since, _FROM), trees.named(until, _UNTIL)])


def in_force(moment: Node, alias: str) -> Node:
    """Return a test for the row of `with_spans`, called `alias`, that is valid at `moment`."""
    return template(
        ":moment IS NOT NULL AND coalesce(:since <= :moment, TRUE) AND coalesce(:moment < :until, "
        "TRUE)",
        moment=moment,
        since=trees.column(_FROM, alias),
        until=trees.column(_UNTIL, alias),
    )


def _without_cancellations(related: Relation, more: list[Node]) -> exp.Select:
    assert related.revisions
    void = related.revisions.void
    return related.select(
        [*related.names, *more], exp.Not(this=trees.column(void)) if void else None
    )


def _may_be_respelt(related: Relation) -> bool:
    """Return whether a key can change its spelling, and so have revisions under several."""
    return any(related.column(name).has_spellings for name in business_key(related))


def _over(
    function: Node, related: Relation, descending: bool = False, folded: bool = False
) -> Node:
    assert related.revisions
    start = exp.Ordered(this=trees.column(related.revisions.start), desc=descending or None)
    key = map(related.column, business_key(related))
    partition = [column.folded() if folded else column.ref() for column in key]
    return exp.Window(this=function, partition_by=partition, order=exp.Order(expressions=[start]))
