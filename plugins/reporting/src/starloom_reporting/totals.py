"""Turns an aggregate into a total of one field, and derives the fields that this needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from starloom import ModelError, Revisions, sql
from starloom.semantic import Function, Total
from starloom.sql import Node, template
from starloom_reporting import days
from starloom_reporting.builder import (
    INTEGER,
    IS_KNOWN,
    Derivation,
    FieldRef,
    SemanticModelBuilder,
    TableBuilder,
    TableQuery,
    fields_in,
)
from starloom_reporting.definitions import Aggregate
from starloom_reporting.expressions import Expressions

_FUNCTIONS: dict[type[Node], Function] = {
    exp.Sum: "sum",
    exp.Avg: "avg",
    exp.Min: "min",
    exp.Max: "max",
    exp.Count: "count",
}


class TotalBuilder:
    def __init__(
        self,
        builder: SemanticModelBuilder,
        aggregate: Aggregate,
        measure: str,
        history_days: TableBuilder | None,
    ) -> None:
        self._builder, self._measure, self._history_days = builder, measure, history_days
        self._table = builder[aggregate.table]
        revisions = self._table.result.revisions
        if revisions and revisions.void:
            aggregate = _signed(aggregate, sql.column(revisions.void, self._table.name))
        self._aggregate, self._using = aggregate, aggregate.using

    def build(self) -> tuple[Total, Node, frozenset[FieldRef]]:
        """Return the total, its SQL over `Table.field`, and the tables and fields that it reads."""
        table, aggregate, revisions = self._table, self._aggregate, self._table.result.revisions
        if revisions and self._history_days and aggregate.over_time != "sum":
            total = self._balance(self._history_days, revisions)
        else:
            total = self._over_time()
        reads = {(table.name, ""), *self._fields_in(aggregate.call, *aggregate.conditions)}
        if total.days:
            reads.add((total.days, ""))
        for other, _ in sorted(reads):
            self._builder.path(table.name, other, self._using)  # This raises if there is none.
        function, argument = _as_simple_aggregate(aggregate.call)
        field = None if argument is None else self._value_field(argument)
        only = self._flag_field()
        reads |= {(table.name, each) for each in (field, only) if each}
        tree = aggregate.call
        if function and field:
            tree = aggregate_call(function, sql.column(field, table.name))
        return replace(total, function=function, field=field, only=only), tree, frozenset(reads)

    def _balance(self, history_days: TableBuilder, revisions: Revisions) -> Total:
        """A snapshot's balance is in one day's rows. Compensating rows add up to it over time."""
        period, shift = self._aggregate.to_date, self._aggregate.shift
        if revisions.last_day and period:
            raise ModelError("A snapshot's measure is already a balance. Remove `to_date`.")
        if not revisions.last_day:
            period = period or "all"
        span = days.span(history_days, period, shift, revisions.last_day)
        if not shift and period in (None, "all"):
            self._table.balance = span
        return Total(None, None, using=self._using, span=span)

    def _over_time(self) -> Total:
        period, shift = self._aggregate.to_date, self._aggregate.shift
        is_last = self._aggregate.over_time == "last"
        total = Total(None, None, using=self._using)
        if not (period or shift or is_last):
            return total
        dates = days.date_table(self._builder)
        self._builder.path(self._table.name, dates.name, self._using)
        if is_last:
            total = replace(total, last=dates.name)
        if period:
            return replace(total, span=days.span(dates, period, shift))
        if shift:
            return replace(total, offset=days.offset(self._table, dates, shift, self._using))
        return total

    def _value_field(self, argument: Node) -> str:
        """Return the field to aggregate. It is derived unless it is a column of the table."""
        table, using = self._table, self._using
        is_own = isinstance(argument, exp.Column) and argument.table == table.name
        if is_own and table.column_type(argument.name).kind != "null":
            return argument.name
        bound = Expressions(self._builder, [table]).bind(argument)
        type_ = INTEGER if bound.type.kind == "null" else bound.type
        needs_cast = not bound.exact or type_ != bound.type
        value = sql.cast(argument.copy(), type_) if needs_cast else argument
        derivation = self._derivation(lambda query: query.expand(value, using), value)
        return table.derive(f"{self._measure} Value", type_, derivation, key=(argument, using))

    def _flag_field(self) -> str | None:
        """Return a field that is 1 in the rows that count, or None if all rows count."""
        table, conditions, using = self._table, self._aggregate.conditions, self._using
        if not (conditions or table.has_unknown_member):
            return None

        def build(query: TableQuery) -> Node:
            parts = [query.own(IS_KNOWN)] if table.has_unknown_member else []
            parts += [query.expand(each, using) for each in conditions]
            return as_flag(sql.all_of(parts))

        title = f"In {self._measure}" if conditions else "Is Known"
        derivation = self._derivation(build, *conditions)
        return table.derive(title, INTEGER, derivation, key=("in", conditions, using))

    def _derivation(self, build: Callable[[TableQuery], Node], *trees: Node) -> Derivation:
        reads = self._fields_in(*trees)
        paths = self._builder.paths(self._table.name, self._using)
        unfiltered = {table for table, _ in reads if not all(hop.active for hop in paths[table])}
        return Derivation(build, reads, unfiltered_tables=frozenset(unfiltered))

    def _fields_in(self, *trees: Node) -> frozenset[FieldRef]:
        return frozenset(ref for each in trees for ref in fields_in(each, self._table.name))


def as_flag(condition: Node) -> Node:
    """Return an integer that is 1 where the condition holds, and 0 elsewhere."""
    return sql.cast(template("CASE WHEN :holds THEN 1 ELSE 0 END", holds=condition), INTEGER)


def aggregate_call(function: Function, argument: Node) -> Node:
    if function == "count_distinct":
        return exp.Count(this=exp.Distinct(expressions=[argument]))
    return next(kind(this=argument) for kind, name in _FUNCTIONS.items() if name == function)


def _as_simple_aggregate(call: Node) -> tuple[Function | None, Node | None]:
    """Return the function and argument of an aggregate that every target has, or else None twice.

    The argument of `count(*)` is None.
    """
    function, argument = _FUNCTIONS.get(type(call)), call.this
    if function == "count" and isinstance(argument, exp.Distinct):
        if len(argument.expressions) == 1:
            return "count_distinct", argument.expressions[0].unnest()
        return None, None
    if not function or call.expressions or isinstance(argument, exp.Distinct | exp.Order):
        return None, None
    return function, None if isinstance(argument, exp.Star) else argument.unnest()


def _signed(aggregate: Aggregate, void: Node) -> Aggregate:
    """Negate the value in each cancelling row, so that it takes back what its revision added."""
    function, argument = _as_simple_aggregate(aggregate.call)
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
