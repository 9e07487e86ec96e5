"""Builds aggregates for the aggregate and pivot steps, from expressions or bare functions."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from starloom import Column, Context, ModelError, Relation, located, sql

BARE_FUNCTIONS = {
    "sum": "sum(:column)",
    "min": "min(:column)",
    "max": "max(:column)",
    "avg": "avg(:column)",
    "count": "count(:column)",
    "count_distinct": "count(DISTINCT :column)",
    "first": "first(:column)",
    "last": "last(:column)",
}


def parse_aggregate(
    name: str,
    text: str,
    rows: Relation,
    groups: Sequence[Column],
    order_by: Sequence[str],
    context: Context,
) -> sql.Node:
    """Return the aggregate that the user wrote as `name: text`."""
    function = text.strip().lower()
    if function == "count" and not rows.find(name):
        raise ModelError(
            f"A bare count counts the column '{name}', and there is none. To count rows, "
            "write count(*)."
        )
    if function in BARE_FUNCTIONS:
        return column_aggregate(function, rows.column(name), rows, order_by, context)
    node = context.expression(text, rows, order_by=order_by)
    try:
        context.columns_of(grouped(rows, groups, {name: node.copy()}))
    except ModelError:
        # If the expression has another fault, this second check reports it.
        context.columns_of(grouped(rows, rows.columns, {name: node.copy()}))
        raise ModelError(
            f"{text!r} does not combine rows. Put each column that is not in `group_by` inside a "
            "function such as sum(...) or first(...)."
        ) from None
    return node


def column_aggregate(
    function: str, column: Column, rows: Relation, order_by: Sequence[str], context: Context
) -> sql.Node:
    if function in ("sum", "avg") and not (column.type.is_number or column.type.kind == "null"):
        raise ModelError(
            f"{function} needs numbers, but '{column.name}' is {column.type}.{column.type.note}"
        )
    value = column.folded() if function == "count_distinct" else column.ref()
    node = sql.template(BARE_FUNCTIONS[function], column=value)
    if function in ("first", "last"):
        with located("order_by"):
            node.set(
                "this", exp.Order(this=node.this, expressions=context.ordering(order_by, rows))
            )
    return node


def grouped(
    rows: Relation, columns: Sequence[Column], aggregates: dict[str, sql.Node]
) -> exp.Select:
    folded = {column.name for column in columns if column.has_spellings}

    def with_one_spelling(node: sql.Node) -> sql.Node:
        is_bare = isinstance(node, exp.Column) and node.name in folded and not _is_aggregated(node)
        return exp.Min(this=node.copy()) if is_bare else node

    items = [
        *map(group_value, columns),
        *(sql.named(node.transform(with_one_spelling), name) for name, node in aggregates.items()),
    ]
    return group_by(rows.select(items), columns)


def group_value(column: Column) -> sql.Node:
    """Select a grouped column. If its collation groups several spellings, take the least."""
    ref = column.ref()
    return sql.named(exp.Min(this=ref), column.name) if column.has_spellings else ref


def _is_aggregated(node: sql.Node) -> bool:
    call = node.find_ancestor(exp.AggFunc, exp.Filter, exp.Query)
    return call is not None and not isinstance(call.parent, exp.Window)


def group_by(query: exp.Select, columns: Sequence[Column]) -> exp.Select:
    """With no columns this is `GROUP BY ()`, which gives one row whatever the query selects."""
    terms: list[sql.Node] = [column.folded() for column in columns]
    return query.group_by(*(terms or [exp.Tuple()]), copy=False)
