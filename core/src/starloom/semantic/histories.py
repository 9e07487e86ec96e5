"""Snapshots and compensating rows, whose measures are balances: their rows and their days."""

from __future__ import annotations

from sqlglot import exp

from starloom.compile.plan import HISTORY, SEMANTIC, WAREHOUSE
from starloom.compile.revisions import business_key
from starloom.datatypes import DATE
from starloom.plugin.relation import Column, Guard, Origin, Relation, Revisions
from starloom.semantic.drafts import Draft, Drafts, Recipe, free_name
from starloom.semantic.model import Field, Relationship
from starloom.semantic.star import Star
from starloom.sql import trees
from starloom.sql.trees import Node, template

_DAY = "Day"


class History:
    def __init__(self, drafts: Drafts, table: Draft, revisions: Revisions) -> None:
        self.revisions = revisions
        self._drafts, self._table = drafts, table
        self._results = {each.table.name: each for each in drafts.compiler.results.values()}

    @classmethod
    def of(cls, drafts: Drafts, table: Draft) -> History | None:
        revisions = table.result.revisions
        is_one = revisions and (revisions.last_day or revisions.void)
        return cls(drafts, table, revisions) if revisions and is_one else None

    def is_time(self, column: str) -> bool:
        """Whether it is made from the times of the revisions alone."""
        roots = self._roots(column)
        return bool(roots) and all(each.schema == HISTORY for each in roots)

    def restore_cancelled_values(self) -> None:
        """A cancelling row gets the values of the row that it cancels, so that any expression
        gives the same for both, and a sign can take it back."""
        rows, start, void = self._table.result, self.revisions.start, self.revisions.void
        if not void:
            return
        order = [
            exp.Ordered(this=trees.column(start)),
            exp.Ordered(this=trees.column(void), desc=True),
        ]
        window = exp.Window(
            partition_by=[trees.column(name) for name in business_key(rows)],
            order=exp.Order(expressions=order),
        )

        def restored(column: Column) -> Node:
            if column.name in rows.key or column.type.kind == "null" or self.is_time(column.name):
                return column.ref()
            before = window.copy()
            before.set("this", exp.Lag(this=column.ref()))
            return exp.case().when(trees.column(void), before).else_(column.ref())

        self._table.query = rows.select(trees.named(restored(c), c.name) for c in rows.columns)

    def relate_to_days(self) -> Draft:
        """The table of days that its revisions lead to, through a new relationship if need be."""
        drafts, table, dates = self._drafts, self._table, self._drafts.dates
        field, way = self.revisions.start, drafts.paths(table.name).get(dates or "", ())
        if len(way) == 1 and self._roots(way[0].field) == self._roots(field):
            return drafts[way[0].to]
        is_free = dates and not any(
            table.name in reached and not reached.keys().isdisjoint(drafts.paths(dates))
            for reached in (drafts.paths(each.name) for each in drafts)
        )
        days = drafts[dates] if dates and is_free else self._own_days()
        if table.fields[field].type != DATE:
            field = self._day_of_revision(days)
        new = Relationship(days.name, table.name, field, days.name, days.day)
        drafts.relationships.append(new)
        drafts.equal[new] = [(field, days.day)]
        drafts.guards += [self._outside_the_calendar(days)] if is_free else []
        return days

    def _day(self, start: Node) -> Node:
        if self._table.fields[self.revisions.start].type.kind == "timestamptz":
            zone = self._drafts.model.settings.timezone
            start = template(":at AT TIME ZONE :zone", at=start, zone=zone)
        return trees.cast(start, DATE)

    def _day_of_revision(self, days: Draft) -> str:
        """What came before the calendar counts from its first day."""
        table, start = self._table, self.revisions.start

        def build(star: Star) -> Node:
            day = self._day(star.own(start))
            if not days.pipeline:
                return day
            first = days.result.select([exp.Min(this=trees.column(days.day))])
            return template("greatest(:day, :first)", day=day, first=exp.Subquery(this=first))

        return table.add("Revision Day", DATE, Recipe(build, frozenset({(table.name, start)})))

    def _own_days(self) -> Draft:
        drafts, last_day = self._drafts, self.revisions.last_day
        taken = [*drafts.tables, *self._results, *drafts.model.settings.pipelines]
        name = free_name(f"{self._table.name} Days", taken)
        day = trees.named(self._day(trees.column(self.revisions.start)), _DAY)
        query: exp.Query = self._table.result.select([day]).distinct()
        if last_day:
            query = exp.union(query, exp.Select(expressions=[trees.literal(last_day)]))
        rows = Relation(trees.table(SEMANTIC, name), (Column(_DAY, DATE),), (_DAY,), unique=True)
        days = drafts.tables[name] = Draft(name, None, rows, query, date=_DAY)
        days.fields[_DAY] = Field(name=_DAY, label=_DAY, stored=_DAY, type=DATE)
        return days

    def _outside_the_calendar(self, days: Draft) -> Guard:
        """A BI tool would take the calendar's last day for the present."""
        last = days.result.select([exp.Max(this=trees.column(days.day))])
        day = self._day(trees.column(self.revisions.start))
        later = template(":day > :last", day=day, last=exp.Subquery(this=last))
        return Guard(
            f"Its history goes on after '{days.name}' ends, so no period has these days",
            self._table.result.select([trees.named(day.copy(), "day")], later).distinct(),
            "Extend the calendar.",
            "error" if self._drafts.model.settings.semantic else "warning",
            ("pipelines", str(self._table.pipeline)),
        )

    def _roots(self, column: str) -> set[Origin]:
        """The columns outside `warehouse` that this one is made from."""
        table = self._table
        if recipe := table.recipes.get(column):
            own = (name for owner, name in recipe.reads if owner == table.name)
            return set[Origin]().union(*map(self._roots, own))
        roots, pending = set(), list(table.result.lineage.get(column, ()))
        while pending:
            origin = pending.pop()
            if origin.schema == WAREHOUSE and origin.table in self._results:
                pending += self._results[origin.table].lineage.get(origin.column, ())
            else:
                roots.add(origin._replace(is_copy=True))
        return roots
