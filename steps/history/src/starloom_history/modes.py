"""Builds each mode's query over the stored revisions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date

from sqlglot import exp

from starloom import Column, DataType, Output, Relation, Revisions, sql
from starloom.sql import Node, template
from starloom_history.notes import END, START

DURATION, CURRENT = "RevisionDuration", "IsCurrent"
COMPENSATING, DAY = "IsCompensating", "SnapshotDate"
RESERVED = {
    "scd2": (START, END, DURATION, CURRENT),
    "compensating": (START, END, DURATION, CURRENT, COMPENSATING),
    "snapshot": (START, END, DAY),
}


def scd2(table: Relation, columns: Sequence[Column], key: tuple[str, ...]) -> Output:
    query = table.select([*(column.ref() for column in columns), *_times(START)])
    return Output(query, (*key, START), revisions=Revisions(START, END))


def compensating(
    table: Relation, columns: Sequence[Column], key: tuple[str, ...], measures: Collection[str]
) -> Output:
    """Cancel each closed revision with a negated row at its end, whose duration is zero."""
    plain = scd2(table, columns, key)
    negated = [
        sql.named(exp.Neg(this=column.ref()), column.name)
        if column.name in measures and column.type.is_number
        else column.ref()
        for column in columns
    ]
    cancelling = table.select(
        [*negated, *_times(END), sql.named(exp.true(), COMPENSATING)],
        template(":until IS NOT NULL", until=sql.column(END)),
    )
    revisions = plain.query.select(sql.named(exp.false(), COMPENSATING))
    return replace(
        plain,
        query=exp.union(revisions, cancelling, distinct=False, copy=False),
        key=(*plain.key, COMPENSATING),
        revisions=Revisions(START, END, COMPENSATING),
    )


def snapshot(
    table: Relation, columns: Sequence[Column], key: tuple[str, ...], today: date
) -> Output:
    """Show for each day the revision in force at its end, and for today the current one."""
    first, after = (sql.cast(sql.column(name), DataType("date")) for name in (START, END))
    last = template("coalesce(:after - INTERVAL 1 DAY, :today)", after=after, today=today)
    days = exp.Unnest(
        expressions=[
            template("generate_series(:first, :last, INTERVAL 1 DAY)", first=first, last=last)
        ],
        alias=exp.TableAlias(this=sql.identifier("starloom days"), columns=[sql.identifier(DAY)]),
    )
    day = sql.cast(sql.column(DAY, "starloom days"), DataType("date"))
    query = table.select(
        [*(column.ref() for column in columns), sql.named(day, DAY)],
        template(":first <= :last", first=first, last=last),  # Some engines would count down.
    )
    revisions = Revisions(DAY, last_day=today)
    return Output(query.join(days, join_type="cross"), (*key, DAY), revisions=revisions)


def _times(start_column: str) -> list[Node]:
    start, end = sql.column(start_column), sql.column(END)
    seconds = template(
        "floor(extract(epoch FROM :until) - extract(epoch FROM :since))", since=start, until=end
    )
    return [
        sql.named(start, START),
        end,
        sql.named(sql.cast(seconds, DataType("integer")), DURATION),
        sql.named(template(":until IS NULL", until=end), CURRENT),
    ]
