"""Builds the join of a relationship, and the guards that check how many rows it finds."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from starloom import names
from starloom.compile import collating, revisions, strays
from starloom.compile.pairing import Pair, collation_between, match_pairs, pair
from starloom.compile.scope import Scope, Sides
from starloom.errors import ModelError, located
from starloom.model.paths import Hop
from starloom.plugin.relation import Guard, Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template


class Match:
    """Joins `own` rows, called `own_alias` in the query, to `related` rows, called `alias`.

    Where a method takes `rows`, that is the query to which the join is about to be added.
    """

    def __init__(
        self, hop: Hop, own: Relation, own_alias: str, related: Relation, alias: str, scope: Scope
    ) -> None:
        self.hop = hop
        self.own, self.own_alias = own, own_alias
        self.related, self.alias = related, alias
        self._reads = scope.reads
        warehouse = scope.model.warehouse
        self._has_asof_joins = not warehouse or warehouse.capabilities.asof_joins
        self._rows: Node = related.source()
        self._key = list(related.key)
        self._extra_conditions: list[Node] = []
        self._latest: Pair | None = None
        with located(*hop.at, "as_of"):
            self._bind_time()
        with located(*hop.at, "match"):
            self.pairs = match_pairs(hop, own, related, self._key)
        self.collations = {
            each: found for each in self.pairs if (found := collation_between(*each))
        }
        if hop.relationship.when is not None:
            with located(*hop.at, "when"):
                sides = Sides(own_alias, hop.name, related, alias)
                when = scope.with_parameters_of(hop.owner).condition(
                    hop.relationship.when, own, sides
                )
                join = exp.Join(this=related.source(alias), on=when.copy())
                scope.binder.bind(trees.select([exp.Null()], own.source(own_alias)).join(join))
                self._extra_conditions.append(when)
                # On a further hop, a subquery of @IN reads all of the pipeline in between.
                if own.table.db and own.table.name in {t.name for t in when.find_all(exp.Table)}:
                    scope.reads.pipelines.add(hop.owner)

    def join(self, rows: exp.Select) -> exp.Join:
        if self._latest and not self._extra_conditions and not self._has_asof_joins:
            return self._join_with_spans(self._latest)
        if not (self._latest and self._extra_conditions):
            method = "ASOF" if self._latest else None
            return exp.Join(this=self._source(), side="LEFT", method=method, on=self._condition())
        keys = {f"own {column.name}": column for column in self._own_columns()}
        items = [trees.named(column.copy(), name) for name, column in keys.items()]
        found = self._matches(rows, [*items, *(c.ref(self.alias) for c in self.related.columns)])
        on = trees.all_of(
            trees.same(column, trees.column(name, self.alias)) for name, column in keys.items()
        )
        return exp.Join(this=trees.aliased(found, self.alias), side="LEFT", on=on)

    def equalities(self, pairs: Iterable[Pair]) -> list[Node]:
        equalities: list[Node] = []
        for each in pairs:
            left, right = self._sides(each)
            if collation := self.collations.get(each):
                left, right = collation.folded(left), collation.folded(right)
            if self.hop.relationship.ignore_case and each[0].type.kind == "text":
                left, right = exp.Lower(this=left), exp.Lower(this=right)
            equalities.append(exp.EQ(this=left, expression=right))
        return equalities

    @property
    def follows_collation(self) -> bool:
        return bool(self.collations)

    @property
    def reads_clock(self) -> bool:
        return self._reads.clock

    @property
    def is_plain(self) -> bool:
        """Whether the join has no condition but the equality of its `pairs`."""
        return not (
            self._as_of_column
            or self._extra_conditions
            or self._is_narrowed
            or self.hop.relationship.ignore_case
        )

    @property
    def related_columns(self) -> list[str]:
        """The related columns that the join's condition reads."""
        found = self._condition().find_all(exp.Column, bfs=False)
        read = (c.name for c in found if c.table == self.alias and self.related.find(c.name))
        return list(dict.fromkeys(read))

    @property
    def own_columns(self) -> list[str]:
        return [column.name for column in self._own_columns()]

    def is_unmatched(self) -> Node:
        """Return a test for joined rows that found no match, though no own value is NULL."""
        _, related_column = self._latest or self.pairs[0]
        return trees.all_of(
            [*self._not_null_tests(), template(":c IS NULL", c=related_column.ref(self.alias))]
        )

    def guards_against_several(self, rows: exp.Select) -> list[Guard]:
        if self._is_on_key():
            return []
        shown = [column.name for column in self._own_columns()]
        count = exp.Count(this=exp.Star())
        found = self._matches(rows, self._own_columns() or [exp.Null()])
        query = trees.select([*shown, trees.named(count, "matches")], found)
        query = query.group_by(*map(trees.column, shown)) if shown else query
        problem = (
            f"The relationship '{self.hop.name}' finds several rows of '{self.hop.target}' for "
            "one row"
        )
        cure = "Match on its key, narrow the match with `when`, or remove its duplicates."
        if self.collations:
            cure += " Spellings that the source takes for equal count as duplicates."
        return [Guard(problem, query.having(template(":n > 1", n=count)), cure, at=self.hop.at)]

    def guards_against_none(self, rows: exp.Select) -> list[Guard]:
        action = self.hop.relationship.on_unmatched
        if action not in ("warn", "fail"):
            if self.hop.relationship.unmatched:
                return []
            return self._guards_against_near_matches(rows)
        query = self._unmatched(rows)
        problem = (
            f"The relationship '{self.hop.name}' finds no row of '{self.hop.target}' for some "
            "values"
        )
        if action == "warn":
            return [Guard(problem, query, "", "warning", self.hop.at, needs_all_rows=True)]
        cure = "Add the missing rows, or say what to do with `unmatched`."
        return [Guard(problem, query, cure, "error", self.hop.at, needs_all_rows=True)]

    def _unmatched(self, rows: exp.Select) -> exp.Select:
        found = trees.select([exp.Literal.number(1)], self._source(), self._condition())
        missing = trees.all_of([*self._not_null_tests(), exp.Not(this=exp.Exists(this=found))])
        return trees.select(self._own_columns() or [exp.Null()], self._own_values(rows), missing)

    def _guards_against_near_matches(self, rows: exp.Select) -> list[Guard]:
        """Return guards for unmatched values that the source's own collation might match."""
        problem = (
            f"The relationship '{self.hop.name}' finds no row of '{self.hop.target}' for some "
            "values, but their source may, as Starloom does not know how it compares all of "
            "their characters"
        )
        cure = "Give them one spelling. If they are different, set `unmatched: keep`."
        guards = []
        for (mine, theirs), collation in self.collations.items():
            if collation.known:
                own = trees.select([mine.name], self._unmatched(rows))
                related = trees.select([theirs.name], self._source())
                query = collating.perhaps_equal(own, related, collation)
                guards.append(Guard(problem, query, cure, at=self.hop.at, needs_all_rows=True))
        return guards

    def _join_with_spans(self, latest: Pair) -> exp.Join:
        """Emulate an ASOF join: each related row is valid until the next one with its keys."""
        mine, theirs = self._sides(latest)
        until = "starloom until"
        order = exp.Order(expressions=[exp.Ordered(this=theirs.copy())])
        groups = [each.expression for each in self.equalities(self.pairs)]
        following = exp.Window(this=exp.Lead(this=theirs), partition_by=groups, order=order)
        spans = trees.select([*self.related.names, trees.named(following, until)], self._source())
        is_within = template(
            "coalesce(:mine < :until, TRUE)", mine=mine, until=trees.column(until, self.alias)
        )
        on = trees.all_of([self._condition(), is_within])
        return exp.Join(this=trees.aliased(spans, self.alias), side="LEFT", on=on)

    def _bind_time(self) -> None:
        hop, related, as_of = self.hop, self.related, self.hop.relationship.as_of
        self._as_of_column, self._is_narrowed = None, False
        if isinstance(as_of, dict):
            ((mine, theirs),) = as_of.items()
            self._latest = pair(hop, self.own.column(mine), related, theirs)
            for column in self._latest:
                strays.require_sortable(column.type)
            self._as_of_column = self._latest[0]
            self._key = [name for name in self._key if name != self._latest[1].name]
        elif related.revisions and not self._names_the_revision():
            self._key, self._rows = revisions.business_key(related), revisions.latest(related)
            self._is_narrowed = True
            if as_of:
                self._as_of_column, _ = pair(
                    hop, self.own.column(as_of), related, related.revisions.start
                )
                self._rows = revisions.with_spans(related)
                self._extra_conditions.append(
                    revisions.in_force(self._as_of_column.ref(self.own_alias), self.alias)
                )
        elif as_of:
            raise ModelError(
                f"'{hop.target}' has no history, so `as_of` must name its column too: "
                f"`as_of: {{{as_of}: its date}}`."
            )

    def _names_the_revision(self) -> bool:
        assert self.related.revisions
        match = self.hop.relationship.match
        if isinstance(match, list):
            return len(match) == len(self.related.key)
        return bool(names.find(self.related.revisions.start, match.values()))

    def _is_on_key(self) -> bool:
        """Return whether at most one related row can match.

        A comparison with a float does not ensure that, as two large integers can equal one float.
        """
        ignores_case = self.hop.relationship.ignore_case
        matched = {
            theirs.name
            for mine, theirs in self.pairs
            if not (ignores_case and theirs.type.kind == "text")
            and (mine, theirs) not in self.collations
            and (mine.type.kind != "float" or theirs.type.kind == "float")
        }
        return self.related.unique and set(self._key) <= matched

    def _source(self) -> Node:
        return trees.aliased(self._rows.copy(), self.alias)

    def _sides(self, each: Pair) -> tuple[Node, Node]:
        mine, theirs = each
        left, right = mine.ref(self.own_alias), theirs.ref(self.alias)
        if "null" in (mine.type.kind, theirs.type.kind):
            type_ = theirs.type if mine.type.kind == "null" else mine.type
            return trees.cast(left, type_), trees.cast(right, type_)
        return left, right

    def _condition(self) -> Node:
        parts = [*self.equalities(self.pairs), *(each.copy() for each in self._extra_conditions)]
        if self._latest:
            mine, theirs = self._sides(self._latest)
            parts.append(exp.GTE(this=mine, expression=theirs))
        return trees.all_of(parts)

    def _not_null_tests(self) -> list[Node]:
        columns = [*(mine for mine, _ in self.pairs), *filter(None, [self._as_of_column])]
        return [template(":c IS NOT NULL", c=column.ref(self.own_alias)) for column in columns]

    def _own_columns(self) -> list[exp.Column]:
        read = (
            c.name
            for c in self._condition().find_all(exp.Column, bfs=False)
            if c.table == self.own_alias
        )
        return [trees.column(name, self.own_alias) for name in dict.fromkeys(read)]

    def _own_values(self, rows: exp.Select) -> Node:
        items: list[Node] = [*self._own_columns()] or [exp.Null()]
        values = rows.select(*items, append=False).distinct(copy=False)
        return trees.aliased(values, self.own_alias)

    def _matches(self, rows: exp.Select, items: Iterable[Node]) -> exp.Select:
        """Return a query that pairs each distinct own value with each related row that it finds."""
        query = trees.select(items, self._own_values(rows))
        query = query.join(exp.Join(this=self._source(), on=self._condition()), copy=False)
        if self._latest is None:
            return query
        newest_first = exp.Order(
            expressions=[exp.Ordered(this=self._latest[1].ref(self.alias), desc=True)]
        )
        rank = exp.Window(
            this=template("rank()"), partition_by=self._own_columns(), order=newest_first
        )
        return query.qualify(template(":rank = 1", rank=rank), copy=False)
