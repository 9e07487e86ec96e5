"""Translates measures to DAX."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from sqlglot import exp

from starloom.semantic import Formula, Measure, Relationship, SemanticModel, Span, Total
from starloom_semantic.measures import Templates, Unsupported, render_formula
from starloom_semantic.tabular.naming import Names
from starloom_semantic.tabular.storage import storage

COMPARISONS: Templates = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
}

_TEMPLATES: Templates = {
    exp.Null: "BLANK()",
    exp.Neg: "(-{0})",
    exp.Add: "({0} + {1})",
    exp.Sub: "({0} - {1})",
    exp.Mul: "({0} * {1})",
    # The quotient of a fixed decimal would be cut to four places.
    exp.Div: "DIVIDE(CONVERT({0}, DOUBLE), {1})",
    exp.Abs: "ABS({0})",
    exp.Round: "ROUND({0}, {1})",
    exp.Coalesce: "IF(ISBLANK({0}), {1}, {0})",
    exp.Nullif: "IF({0} == {1}, BLANK(), {0})",
    exp.If: "IF({0}, {1}, {2})",
    exp.Is: "ISBLANK({0})",
    # A comparison with a blank is false here, not unknown. That is right only without NOT.
    exp.And: "({0} && {1})",
    exp.Or: "({0} || {1})",
    **{
        kind: f"(NOT ISBLANK({{0}}) && NOT ISBLANK({{1}}) && {{0}} {sign} {{1}})"
        for kind, sign in COMPARISONS.items()
    },
}
_AGGREGATES = {
    "sum": "SUM",
    "avg": "AVERAGE",
    "min": "MIN",
    "max": "MAX",
    "count": "COUNTA",
    "count_distinct": "DISTINCTCOUNTNOBLANK",
}
_COUNTS = ("count", "count_distinct")


class Dax:
    """A measure's `expression`, and the `tables` and `fields` that it names."""

    def __init__(
        self, measure: Measure, model: SemanticModel, names: Names, joins: list[Relationship]
    ) -> None:
        self._model, self._names, self._joins, self._table = model, names, joins, measure.table
        self.tables = {measure.table}
        self.fields: set[tuple[str, str]] = set()
        if isinstance(measure.value, Formula):
            self.expression = render_formula(measure.value, _TEMPLATES, self._part)
        else:
            self.expression = self._total(measure.value)

    def _part(self, name: str) -> str:
        """A count of no rows is blank, so that visuals leave its cell out; in a formula it is 0."""
        value = self._model.measures[name].value
        is_count = isinstance(value, Total) and value.function in _COUNTS
        return f"({self._names.measure(name)} + 0)" if is_count else self._names.measure(name)

    def _total(self, total: Total) -> str:
        value = self._aggregate(total)
        if total.last:
            value = self._on_last_day(value, total.last)
        filters = list(self._filters(total))
        if total.span:
            return self._over_span(value, filters, total.span)
        return _call("CALCULATE", value, *filters) if filters else value

    def _aggregate(self, total: Total) -> str:
        if total.function is None:
            raise Unsupported("only sums, averages, extremes and counts are written in DAX")
        table = self._names.table(self._table)
        if total.field is None:
            return f"COUNTROWS({table})"
        column = self._column(self._table, total.field)
        held = storage(self._model.tables[self._table].field(total.field).type).data_type
        if total.function not in _COUNTS and held == "boolean":
            raise Unsupported("DAX can only count true and false")
        if total.function == "avg" and held == "decimal":
            return f"AVERAGEX({table}, CONVERT({column}, DOUBLE))"
        return f"{_AGGREGATES[total.function]}({column})"

    def _filters(self, total: Total) -> Iterator[str]:
        if total.only:
            yield f"KEEPFILTERS({self._column(self._table, total.only)} = 1)"
        yield from self._other_paths(total.using)
        if offset := total.offset:
            # DATEADD has rules of its own for the ends of months, and fails on scattered days.
            moved = self._column(self._table, offset.field)
            yield f"REMOVEFILTERS({self._names.table(offset.days)})"
            yield f"TREATAS(DISTINCT({self._day(offset.days)}), {moved})"
            yield f"NOT ISBLANK({moved})"

    def _other_paths(self, using: tuple[Relationship, ...]) -> Iterator[str]:
        reached = self._model.paths(self._table, using)
        for used in using:
            if ends(used) not in map(ends, self._joins):
                raise Unsupported(f"it uses the relationship '{used.name}', which is left out")
            yield f"USERELATIONSHIP({self._ends(used)})"
            for other in self._joins:
                is_detour = other.to == used.to and other.table != used.table
                if is_detour and other.active and other.table in reached:
                    yield f"CROSSFILTER({self._ends(other)}, NONE)"

    def _on_last_day(self, value: str, days: str) -> str:
        day = self._day(days)
        last = f"MAXX(SUMMARIZE({self._names.table(self._table)}, {day}), {day})"
        value = f"CALCULATE({value}, KEEPFILTERS({day} = __Day))"
        return f"VAR __Day = {last}\nRETURN IF(NOT ISBLANK(__Day), {value})"

    def _over_span(self, value: str, filters: list[str], span: Span) -> str:
        day = self._day(span.days)
        bounds = [f"VAR __Last = MAX({self._column(span.days, span.last)})"]
        known, within = ["NOT ISBLANK(__Last)"], [f"NOT ISBLANK({day})", f"{day} <= __Last"]
        if span.first:
            bounds.append(f"VAR __First = MAX({self._column(span.days, span.first)})")
            known.append("NOT ISBLANK(__First)")
            within.append(f"{day} >= __First")
        every_day = f"REMOVEFILTERS({self._names.table(span.days)})"
        value = _call("CALCULATE", value, *filters, every_day, " && ".join(within))
        return "\n".join([*bounds, "RETURN " + _call("IF", " && ".join(known), value)])

    def _ends(self, relationship: Relationship) -> str:
        return ", ".join(self._column(*end) for end in ends(relationship))

    def _day(self, days: str) -> str:
        field = self._model.tables[days].date
        assert field
        return self._column(days, field)

    def _column(self, table: str, field: str) -> str:
        self.tables.add(table)
        self.fields.add((table, field))
        return self._names.column(table, field)


def ends(relationship: Relationship) -> tuple[tuple[str, str], tuple[str, str]]:
    return (relationship.table, relationship.field), (relationship.to, relationship.to_field)


def _call(function: str, *arguments: str) -> str:
    listed = indent(",\n".join(arguments), "    ")
    return f"{function}(\n{listed}\n)"
