"""Makes orderings total, so that the same rows always give the same result."""

from __future__ import annotations

from sqlglot import exp

from starloom.plugin.relation import Relation
from starloom.sql import trees
from starloom.sql.trees import Node

_TIE_BREAKER = "starloom tie breaker"
_POSITIONAL = (exp.RowNumber, exp.Lag, exp.Lead, exp.Ntile)
_PICKING = (exp.FirstValue, exp.LastValue, exp.NthValue)
_ORDER_SENSITIVE = (exp.First, exp.Last, exp.AnyValue, exp.GroupConcat, exp.ArrayAgg)


def tie_breakers(rows: Relation, ordered: list[exp.Ordered]) -> list[exp.Ordered]:
    """Return the sort terms to add to `ordered`, so that no two different rows tie.

    They are the key's columns. If the key is not known to be unique, they are all the columns.
    """
    taken = {term.this.name for term in ordered if isinstance(term.this, exp.Column)}
    columns = rows.key if rows.unique else [*rows.key, *rows.names]
    terms = [
        exp.Ordered(this=trees.column(name), nulls_first=False)
        for name in dict.fromkeys(columns)
        if name not in taken
    ]
    for term in terms:
        term.meta[_TIE_BREAKER] = True
    return terms


def is_tie_breaker(node: Node) -> bool:
    """Return whether this sort term was added here. Any order will do for it, if it is stable."""
    return isinstance(node, exp.Ordered) and _TIE_BREAKER in node.meta


def break_ties(expression: Node, rows: Relation, default: list[exp.Ordered]) -> None:
    """Extend the order of each window or aggregate whose result would depend on chance."""
    for node in list(expression.walk(prune=lambda node: isinstance(node, exp.Query))):
        if isinstance(node, exp.Window) and _depends_on_ties(node):
            node.set("order", _extended(node.args.get("order") or exp.Order(), rows))
        elif isinstance(node, _ORDER_SENSITIVE) and not _window_of(node):
            order = node.this if isinstance(node.this, exp.Order) else None
            order = order or exp.Order(
                this=node.this, expressions=[term.copy() for term in default]
            )
            if not isinstance(order.this, exp.Distinct):
                node.set("this", _extended(order, rows))


def _window_of(function: Node) -> exp.Window | None:
    node = function.parent
    while isinstance(node, exp.IgnoreNulls | exp.RespectNulls | exp.Filter):
        node = node.parent
    return node if isinstance(node, exp.Window) else None


def _depends_on_ties(window: exp.Window) -> bool:
    function, frame = window.this, window.args.get("spec")
    while isinstance(function, exp.IgnoreNulls | exp.RespectNulls | exp.Filter):
        function = function.this
    if frame:
        return bool(frame.text("kind").lower() == "rows")
    picks = isinstance(function, _PICKING + _ORDER_SENSITIVE) and bool(window.args.get("order"))
    return picks or isinstance(function, _POSITIONAL)


def _extended(order: exp.Order, rows: Relation) -> exp.Order:
    order.set("expressions", [*order.expressions, *tie_breakers(rows, order.expressions)])
    return order
