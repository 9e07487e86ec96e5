"""Aggregates as the aggregate and pivot steps write them: an expression, or a function's bare
name."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from starloom import Column, Context, ModelError, Relation, located, sql

BARE = {
    "sum": "sum(:column)",
    "min": "min(:column)",
    "max": "max(:column)",
    "avg": "avg(:column)",
    "count": "count(:column)",
    "count_distinct": "count(DISTINCT :column)",
    "first": "first(:column)",
    "last": "last(:column)",
}


def of_column(
    function: str, column: Column, rows: Relation, order_by: Sequence[str], context: Context
) -> sql.Node:
    if function in ("sum", "avg") and not (column.type.is_number or column.type.kind == "null"):
        raise ModelError(f"{function} needs numbers, but '{column.name}' is {column.type}.")
    node = sql.template(BARE[function], column=column.ref())
    if function in ("first", "last"):
        with located("order_by"):
            node.set(
                "this", exp.Order(this=node.this, expressions=context.ordering(order_by, rows))
            )
    return node


def grouped(
    rows: Relation, columns: Sequence[Column], summaries: dict[str, sql.Node]
) -> exp.Select:
    items = [
        *(column.ref() for column in columns),
        *(sql.named(node, name) for name, node in summaries.items()),
    ]
    query = rows.select(items)
    return query.group_by(*(column.ref() for column in columns), copy=False) if columns else query
