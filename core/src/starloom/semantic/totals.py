"""Turns an aggregate into a total of one field, adding the fields that this needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from starloom.datatypes import INTEGER
from starloom.errors import ModelError
from starloom.plugin.relation import Revisions
from starloom.semantic import days
from starloom.semantic.definitions import Aggregate
from starloom.semantic.drafts import KNOWN, Draft, Drafts, Place, Recipe, places_in
from starloom.semantic.model import Function, Total
from starloom.semantic.star import Star
from starloom.semantic.terms import Terms
from starloom.sql import trees
from starloom.sql.trees import Node, template

_FUNCTIONS: dict[type[Node], Function] = {
    exp.Sum: "sum", exp.Avg: "avg", exp.Min: "min", exp.Max: "max", exp.Count: "count",
}  # fmt: skip


class Totalling:
    def __init__(
        self, drafts: Drafts, aggregate: Aggregate, name: str, history_days: Draft | None
    ) -> None:
        self._drafts, self._name, self._table = drafts, name, drafts[aggregate.table]
        table, revisions = self._table, self._table.result.revisions
        if revisions and revisions.void:
            aggregate = _signed(aggregate, trees.column(revisions.void, table.name))
        self._aggregate, self._using = aggregate, aggregate.using
        if revisions and history_days and aggregate.over_time != "sum":
            total = self._balance(history_days, revisions)
        else:
            total = self._over_time()
        reads = {(table.name, ""), *self._places(aggregate.call, *aggregate.conditions)}
        reads |= {(total.days, "")} if total.days else set()
        for other, _ in sorted(reads):
            drafts.path(table.name, other, self._using)
        function, argument = _plain(aggregate.call)
        field, only = None if argument is None else self._value(argument), self._flag()
        self.total = replace(total, function=function, field=field, only=only)
        self.sql = (
            call(function, trees.column(field, table.name))
            if function and field
            else aggregate.call
        )
        """Its aggregate, over `Table.field`."""
        self.reads = frozenset(reads | {(table.name, each) for each in (field, only) if each})

    def _balance(self, history_days: Draft, revisions: Revisions) -> Total:
        period, shift = self._aggregate.to_date, self._aggregate.shift
        if revisions.last_day and period:
            raise ModelError("A snapshot's measure is already a balance. Remove `to_date`.")
        period = None if revisions.last_day else period or "all"
        span = days.span(history_days, period, shift, revisions.last_day)
        if not shift and period in (None, "all"):
            self._table.balance = span
        return Total(None, None, using=self._using, span=span)

    def _over_time(self) -> Total:
        period, shift = self._aggregate.to_date, self._aggregate.shift
        total, is_last = Total(None, None, using=self._using), self._aggregate.over_time == "last"
        if not (period or shift or is_last):
            return total
        dates = days.date_table(self._drafts)
        self._drafts.path(self._table.name, dates.name, self._using)
        total = replace(total, last=dates.name if is_last else None)
        if period:
            return replace(total, span=days.span(dates, period, shift))
        if shift:
            return replace(total, offset=days.offset(self._table, dates, shift, self._using))
        return total

    def _value(self, argument: Node) -> str:
        table, using = self._table, self._using
        is_own = isinstance(argument, exp.Column) and argument.table == table.name
        if is_own and table.column_type(argument.name).kind != "null":
            return argument.name
        bound = Terms(self._drafts, [table]).described(argument)
        type_ = INTEGER if bound.type.kind == "null" else bound.type
        value = (
            argument if bound.exact and type_ == bound.type else trees.cast(argument.copy(), type_)
        )
        recipe = self._recipe(lambda star: star.filled(value, using), value)
        return table.add(f"{self._name} Value", type_, recipe, same=(argument, using))

    def _flag(self) -> str | None:
        table, conditions, using = self._table, self._aggregate.conditions, self._using
        if not (conditions or table.has_unknown_member):
            return None

        def build(star: Star) -> Node:
            known = [star.own(KNOWN)] if table.has_unknown_member else []
            return flag(trees.all_of([*known, *(star.filled(each, using) for each in conditions)]))

        title = f"In {self._name}" if conditions else "Is Known"
        return table.add(
            title, INTEGER, self._recipe(build, *conditions), ("in", conditions, using)
        )

    def _recipe(self, build: Callable[[Star], Node], *parts: Node) -> Recipe:
        reads = self._places(*parts)
        paths = self._drafts.paths(self._table.name, self._using)
        peeks = {table for table, _ in reads if not all(hop.active for hop in paths[table])}
        return Recipe(build, reads, peeks=frozenset(peeks))

    def _places(self, *parts: Node) -> frozenset[Place]:
        return frozenset(place for each in parts for place in places_in(each, self._table.name))


def flag(condition: Node) -> Node:
    return trees.cast(template("CASE WHEN :holds THEN 1 ELSE 0 END", holds=condition), INTEGER)


def call(function: Function, argument: Node) -> Node:
    if function == "count_distinct":
        return exp.Count(this=exp.Distinct(expressions=[argument]))
    return next(kind(this=argument) for kind, name in _FUNCTIONS.items() if name == function)


def _plain(aggregate: Node) -> tuple[Function | None, Node | None]:
    """Its function and its argument, if it is one of the few that every target has."""
    function, argument = _FUNCTIONS.get(type(aggregate)), aggregate.this
    if function == "count" and isinstance(argument, exp.Distinct):
        is_single = len(argument.expressions) == 1
        return ("count_distinct", argument.expressions[0].unnest()) if is_single else (None, None)
    if not function or aggregate.expressions or isinstance(argument, exp.Distinct | exp.Order):
        return None, None
    return function, None if isinstance(argument, exp.Star) else argument.unnest()


def _signed(aggregate: Aggregate, void: Node) -> Aggregate:
    """A cancelling row takes back what its revision added."""
    function, argument = _plain(aggregate.call)
    if function not in ("sum", "count"):
        if aggregate.over_time == "sum":
            return replace(aggregate, conditions=(*aggregate.conditions, exp.Not(this=void)))
        raise ModelError(
            "Only sum and count can be taken back by compensating rows. For one over all "
            "revisions, add `over_time: sum`."
        )
    value: Node | int = 1 if argument is None else argument
    if function == "count" and argument:
        value = template("CASE WHEN :value IS NOT NULL THEN 1 END", value=argument)
    signed = template("CASE WHEN :void THEN - :value ELSE :value END", void=void, value=value)
    return replace(aggregate, call=exp.Sum(this=signed))
