"""Groups the rows of one table for a report, and computes the totals that cover those rows."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from starloom import Column, Guard, ModelError, names, sql
from starloom.semantic import Measure, Relationship, Span, Total
from starloom.sql import Node, template
from starloom_reporting.builder import TEXT, FieldRef, fields_in, replace_columns
from starloom_reporting.request import ReportRequest
from starloom_reporting.resolver import ResolvedModel
from starloom_reporting.star import StarQuery

_DAY, _FIRST, _LAST = "day", "first", "last"
_ROLLUPS = {"sum": exp.Sum, "count": exp.Sum, "min": exp.Min, "max": exp.Max}
"""Each function that can be computed day by day, with the function that combines the days."""


def group_aliases(request: ReportRequest) -> tuple[list[str], dict[str, str]]:
    """Return an alias for each field to group by, and one for each `sort_by` that these have."""
    groups = [f"by {number}" for number, _ in enumerate(request.by, 1)]
    fields = zip(groups, request.by.values(), strict=True)
    return groups, {group: f"order {group}" for group, (_, field) in fields if field.sort_by}


def group_rows(
    rows: exp.Query, groups: list[str], items: dict[str, Node], request: ReportRequest
) -> exp.Select:
    """Spellings that a column's collation takes for equal form one group, which shows the least."""
    columns = [_group_column(name, request) for name in groups]
    shown = [
        sql.named(exp.Min(this=c.ref()), c.name) if c.has_spellings else c.name for c in columns
    ]
    query = sql.select([*shown, *(sql.named(node, name) for name, node in items.items())], rows)
    return query.group_by(*(each.folded() for each in columns), copy=False) if groups else query


def _group_column(alias: str, request: ReportRequest) -> Column:
    """Return a column with this name and the collation of its field. Its type is not used."""
    groups, _ = group_aliases(request)
    source = None
    if alias in groups:
        table, field = list(request.by.values())[groups.index(alias)]
        source = table.result.find(field.name)
    return Column(alias, TEXT, collation=source.collation if source else None)


class TotalsQuery:
    def __init__(
        self,
        resolved: ResolvedModel,
        request: ReportRequest,
        guards: list[Guard],
        table: str,
        shared: Total,
        measures: dict[str, Measure],
    ) -> None:
        """`measures` are given by their aliases. `shared` has the options that they all have."""
        self._builder, self._trees = resolved.builder, resolved.measures.trees
        self.table = self._builder[table]
        self._request, self._guards = request, guards
        self._shared, self._measures = shared, measures
        self._star = StarQuery(self._builder, self.table, request.reader, guards)
        self._days = shared.days
        self._using = shared.using
        """The relationships by which rows are grouped and filtered. An offset moves their days."""
        if shared.offset:
            days = self._builder[shared.offset.days]
            moved = Relationship(days.name, table, shared.offset.field, days.name, days.day, False)
            self._using = (moved, *(each for each in shared.using if each.to != days.name))
        self._groups, orders = group_aliases(request)
        self._columns: dict[str, FieldRef] = {}
        """The fields to group and sort by, by their aliases."""
        for group, (owner, field) in zip(self._groups, request.by.values(), strict=True):
            self._columns[group] = self._resolve(owner.name, field.name)
            if field.sort_by:
                self._columns[orders[group]] = self._resolve(owner.name, field.sort_by)
        self._conditions = [
            replace_columns(each, self._resolve_column) for each in request.conditions
        ]
        self._values: dict[FieldRef, str] = {}
        """The alias of each field that is aggregated."""
        if shared.span and shared.span == self.table.balance and not self._has_period():
            self._use_present_state()

    def query(self) -> exp.Select:
        span, request = self._shared.span, self._request
        totals = {alias: self._aggregate(each) for alias, each in self._measures.items()}
        rows = self._rows()
        if span:
            functions = {alias: _total(each).function for alias, each in self._measures.items()}
            if not self._shared.last and set(functions.values()) <= _ROLLUPS.keys():
                # Totalling each day first leaves far fewer rows to join with the periods.
                kept = [name for name, (t, _) in self._columns.items() if not self._is_time(t)]
                rows = group_rows(rows, [*kept, _DAY], totals, request)
                totals = {
                    alias: _ROLLUPS[str(function)](this=sql.column(alias))
                    for alias, function in functions.items()
                }
            rows = self._join_periods(span, rows)
        if self._shared.last:
            day = sql.column(_DAY)
            groups = [_group_column(name, request).folded() for name in self._groups]
            last = exp.Window(this=exp.Max(this=day.copy()), partition_by=groups)
            rows = sql.select([exp.Star()], rows).qualify(exp.EQ(this=day, expression=last))
        items: dict[str, Node] = {
            name: exp.Min(this=sql.column(name))
            for name in self._columns
            if name not in self._groups
        }
        for alias, measure in self._measures.items():
            total = totals[alias]
            if span and _total(measure).function == "count":
                total = template("coalesce(:count, 0)", count=total)
            if measure.type.kind == "integer":
                total = sql.cast(total, measure.type)
            items[alias] = total
        return group_rows(rows, self._groups, items, request)

    @property
    def warning(self) -> str | None:
        span = self._shared.span
        if not span or span.first in (None, span.last) or self._is_time_chosen():
            return None
        return (
            f"With no column of '{span.days}' to report by or filter on, a measure runs to the "
            "calendar's last day."
        )

    def _is_time_chosen(self) -> bool:
        tables = [table for table, _ in self._columns.values()]
        return any(map(self._is_time, tables)) or any(map(self._tests_time, self._conditions))

    def _has_period(self) -> bool:
        """Return whether the report or the reader's role chooses days."""
        reader = self._request.reader
        filtered_tables = reader.role.rows if reader else ()
        return self._is_time_chosen() or any(map(self._is_time, filtered_tables))

    def _use_present_state(self) -> None:
        """Compute a history's present state without the calendar, which may end too early."""
        self._shared, self._days = replace(self._shared, span=None), None
        revisions = self.table.result.revisions
        if revisions and revisions.last_day:
            day = sql.column(revisions.start, self.table.name)
            self._conditions.append(template(":day = :last", day=day, last=revisions.last_day))

    def _resolve_column(self, column: exp.Column) -> Node:
        table, name = self._resolve(column.table, column.name)
        return sql.column(name, table)

    def _resolve(self, table: str, name: str) -> FieldRef:
        """Return the field to group or filter by, or raise a ModelError if it is out of reach.

        For a measure over time, the foreign key to the table of days stands for that table's date.
        """
        builder = self._builder
        if table not in builder.paths(self.table.name, self._using):
            asked = [m.name for m in self._measures.values() if not m.hidden] or ["a measure"]
            raise ModelError(
                f"'{table}.{name}' cannot divide or filter {names.listed(asked)}: no active "
                f"relationships with `report: true` lead from '{self.table.name}' to '{table}'."
            )
        path = builder.path(self.table.name, self._days, self._shared.using) if self._days else ()
        if path and path[-1].table == table:
            to_days = path[-1]
            if related := dict(builder.equal_columns.get(to_days, [])).get(name):
                return to_days.to, related
            derivation = builder[table].derivations.get(to_days.field)
            if derivation and (table, name) in derivation.reads:
                raise ModelError(
                    f"For a measure over time, choose the period by a column of '{to_days.to}', "
                    f"and not by '{table}.{name}'."
                )
        return table, name

    def _is_time(self, table: str) -> bool:
        """Return whether this table's fields choose the period, and not the rows themselves."""
        span = self._shared.span
        return bool(span and table in self._builder.paths(span.days))

    def _tests_time(self, condition: Node) -> bool:
        are_times = [self._is_time(table) for table, _ in fields_in(condition, "")]
        if any(are_times) and not all(are_times):
            raise ModelError(
                f"For a measure that runs to date, {sql.render(condition)} cannot test both the "
                "date and something else."
            )
        return any(are_times)

    def _value(self, table: str, name: str) -> exp.Column:
        return sql.column(self._values.setdefault((table, name), f"value {len(self._values) + 1}"))

    def _aggregate(self, measure: Measure) -> Node:
        call = replace_columns(self._trees[measure.name], lambda c: self._value(c.table, c.name))
        only = _total(measure).only
        # If all totals have the same filter, `_rows` applies it.
        if not only or len({_total(each).only for each in self._measures.values()}) == 1:
            return call
        counts = template(":flag = 1", flag=self._value(self.table.name, only))
        return exp.Filter(this=call, expression=exp.Where(this=counts))

    def _rows(self) -> exp.Select:
        """Return the rows that count in any of the totals."""
        star, using, shared = self._star, self._using, self._shared
        items = {
            alias: star.column(table, name, using)
            for alias, (table, name) in self._columns.items()
            if not self._is_time(table)
        }
        for (table, name), alias in self._values.items():
            items[alias] = star.column(table, name, shared.using)
        where = [star.expand(c, using) for c in self._conditions if not self._tests_time(c)]
        flags = dict.fromkeys(_total(each).only or "" for each in self._measures.values())
        if flags and all(flags):
            where.append(sql.any_of(template(":flag = 1", flag=star.own(each)) for each in flags))
        if self._days:
            date = self._builder[self._days].day
            if shared.span or shared.last:
                items[_DAY] = star.column(self._days, date, shared.using)
            where.append(template(":day IS NOT NULL", day=star.column(self._days, date, using)))
        named = [sql.named(node, name) for name, node in items.items()]
        return star.select(named or [sql.named(sql.literal(1), "one")], where)

    def _join_periods(self, span: Span, rows: exp.Select) -> exp.Select:
        """Repeat each row for every chosen period whose span includes the row's day."""
        request = self._request
        star = StarQuery(self._builder, self._builder[span.days], request.reader, self._guards)
        times = {
            alias: star.column(table, name)
            for alias, (table, name) in self._columns.items()
            if self._is_time(table)
        }
        ends = {_FIRST: star.own(span.first)} if span.first else {}
        ends[_LAST] = star.own(span.last)
        where = [star.expand(each) for each in self._conditions if self._tests_time(each)]
        days = star.select([sql.named(node, name) for name, node in (times | ends).items()], where)
        items: dict[str, Node] = {
            name: exp.Min(this=sql.column(name)) for name in times if name not in self._groups
        }
        items |= {name: exp.Max(this=sql.column(name)) for name in ends}
        groups = [name for name in times if name in self._groups]
        periods = group_rows(days, groups, items, request)
        if span.first == span.last:
            rule = ":day = :last"
        elif span.first:
            rule = ":day <= :last AND :day >= :first"
        else:
            rule = ":day <= :last"
        on = template(rule, day=sql.column(_DAY), first=sql.column(_FIRST), last=sql.column(_LAST))
        join = exp.Join(this=sql.aliased(periods, "periods"), on=on)
        return sql.select([exp.Star()], rows).join(join)


def _total(measure: Measure) -> Total:
    assert isinstance(measure.value, Total)
    return measure.value
