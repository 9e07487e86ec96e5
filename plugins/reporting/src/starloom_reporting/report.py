"""The query of a report. Each table is aggregated by itself, and the totals are then combined."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from sqlglot import exp

from starloom import Guard, ModelError, sql
from starloom.semantic import Formula, Measure, Total
from starloom.sql import Node, template
from starloom_reporting.builder import replace_columns
from starloom_reporting.grouping import TotalsQuery, group_aliases, group_rows
from starloom_reporting.histories import guards_against_past_revisions
from starloom_reporting.request import ReportRequest
from starloom_reporting.resolver import ResolvedModel


class ReportQuery:
    def __init__(self, resolved: ResolvedModel, request: ReportRequest) -> None:
        self.guards: list[Guard] = []
        """The assertions that must hold for the numbers to be right. `query` collects them."""
        self.warnings: list[str] = []
        self._resolved, self._request = resolved, request
        self._builder, self._measures = resolved.builder, resolved.measures
        self._depths: dict[str, int] = {}
        """The depth of each needed measure. A total has 0, and a formula more than its parts."""
        for each in request.measures.values():
            self._require(each)
        self._aliases = {name: f"{number}: {name}" for number, name in enumerate(self._depths, 1)}
        self._groups, self._orders = group_aliases(request)

    def query(self) -> exp.Query:
        ctes = self._total_ctes()
        for depth in range(1, max(self._depths.values(), default=0) + 1):
            items = [self._formula(name) for name, at in self._depths.items() if at == depth]
            ctes[f"formulas {depth}"] = sql.select([exp.Star(), *items], _last_cte(ctes))
        columns = list(zip(self._groups, self._request.by, strict=True))
        for heading, measure in self._request.measures.items():
            columns.append((self._aliases[measure.name], heading))
        query = sql.select(
            [sql.named(sql.column(alias, "report"), heading) for alias, heading in columns],
            sql.aliased(_last_cte(ctes), "report"),
        )
        for group in self._groups:
            # In a parent-child hierarchy, a parent's own row comes before those of its children.
            nulls_first = self._is_lower_ragged_level(group)
            for name in [self._orders[group], group] if group in self._orders else [group]:
                order = exp.Ordered(this=sql.column(name, "report"), nulls_first=nulls_first)
                query.order_by(order, copy=False)
        return sql.with_ctes(query, ctes.items())

    def _is_lower_ragged_level(self, group: str) -> bool:
        table, field = list(self._request.by.values())[self._groups.index(group)]
        return any(h.is_ragged and field.name in h.levels[1:] for h in table.hierarchies.values())

    def _require(self, measure: Measure) -> int:
        """Note that a measure and its parts are needed, and return its depth."""
        if measure.name not in self._depths:
            parts = measure.value.measures if isinstance(measure.value, Formula) else []
            depths = [self._require(self._measures.by_name[name]) for name in parts]
            self._depths[measure.name] = max(depths, default=-1) + 1
        return self._depths[measure.name]

    def _total_ctes(self) -> dict[str, exp.Query]:
        """Totals that cover the same rows of the same table share one query."""
        by_rows: dict[tuple[str, Total], dict[str, Measure]] = defaultdict(dict)
        for name in self._depths:
            measure = self._measures.by_name[name]
            total = measure.value
            if isinstance(total, Total):
                # With `last`, the filter decides which day is the last, so it cannot be shared.
                only = total.only if total.last else None
                rows = replace(total, function=None, field=None, only=only)
                by_rows[measure.table, rows][self._aliases[name]] = measure
            if name in self._measures.over_revisions:
                fields_read = [*self._measures.reads[name], *self._request.fields]
                table = self._builder[measure.table]
                self.guards += guards_against_past_revisions(self._builder, table, fields_read)
        if not by_rows:
            by_rows[self._table_leading_to_all(), Total(None, None)] = {}
        queries = [
            TotalsQuery(self._resolved, self._request, self.guards, table, rows, measures)
            for (table, rows), measures in by_rows.items()
        ]
        ctes: dict[str, exp.Query] = {
            f"{number}: {each.table.name}": each.query() for number, each in enumerate(queries, 1)
        }
        self.warnings += [each.warning for each in queries if each.warning]
        if len(ctes) > 1:
            ctes["together"] = self._combine(dict(zip(ctes, by_rows.values(), strict=True)))
        return ctes

    def _table_leading_to_all(self) -> str:
        """A report without measures reads the one of its tables that leads to all the others."""
        tables = [table.name for table, _ in self._request.by.values()]
        for condition in self._request.conditions:
            tables += [each.table for each in condition.find_all(exp.Column)]
        for name in tables:
            if set(tables) <= self._builder.paths(name).keys():
                return name
        raise ModelError("None of these pipelines leads to all the others. Name a measure.")

    def _combine(self, ctes: dict[str, dict[str, Measure]]) -> exp.Query:
        """Combine the totals by a union, because a join would have to match NULL with NULL."""
        measures = {alias: each for own in ctes.values() for alias, each in own.items()}
        selects = []
        for name, own in ctes.items():
            totals = [
                alias if alias in own else sql.named(sql.cast(exp.Null(), each.type), alias)
                for alias, each in measures.items()
            ]
            columns = [*self._groups, *self._orders.values(), *totals]
            selects.append(sql.select(columns, sql.table(None, name)))
        rows = exp.union(*selects, distinct=False, copy=False)
        items: dict[str, Node] = {n: exp.Min(this=sql.column(n)) for n in self._orders.values()}
        for alias, each in measures.items():
            assert isinstance(each.value, Total)
            value: Node = exp.Max(this=sql.column(alias))
            if each.value.function in ("count", "count_distinct"):
                value = template("coalesce(:count, 0)", count=value)
            items[alias] = value
        return group_rows(rows, self._groups, items, self._request)

    def _formula(self, name: str) -> Node:
        tree = self._measures.trees[name]
        aliased = replace_columns(tree, lambda column: sql.column(self._aliases[column.name]))
        return sql.named(aliased, self._aliases[name])


def _last_cte(ctes: dict[str, exp.Query]) -> exp.Table:
    return sql.table(None, list(ctes)[-1])
