"""Binds a relationship to the columns on its two sides."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.compile.scope import Scope, Sides
from starloom.errors import ModelError, located
from starloom.model.paths import Hop
from starloom.plugin.relation import Column, Guard, Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template

SOURCE = "_source"


@dataclass
class Match:
    """A relationship from `own` rows, called `own_alias` in the query, to `related` ones."""

    hop: Hop
    own: Relation
    own_alias: str
    related: Relation
    alias: str
    pairs: list[tuple[Column, Column]]
    when: Node | None

    @classmethod
    def bind(
        cls, hop: Hop, own: Relation, own_alias: str, related: Relation, alias: str, scope: Scope
    ) -> Match:
        with located(*hop.at, "match"):
            pairs = _pairs(hop, own, related)
        when = None
        if hop.relationship.when is not None:
            with located(*hop.at, "when"):
                sides = Sides(own_alias, hop.name, related, alias)
                when = scope.condition(hop.relationship.when, own, sides)
                join = exp.Join(this=related.source(alias), on=when.copy())
                scope.binder.bind(
                    trees.select([exp.Null()], own.source(own_alias)).join(join, copy=False)
                )
        return cls(hop, own, own_alias, related, alias, pairs, when)

    @property
    def is_on_key(self) -> bool:
        """Whether no two related rows can match: the columns cover a key that is sure not to
        repeat."""
        blurred = self.hop.relationship.ignore_case
        matched = {
            r.name
            for o, r in self.pairs
            if not (blurred and r.type.kind == "text") and _exact(o, r)
        }
        return self.related.unique and set(self.related.key) <= matched

    def join(self) -> exp.Join:
        return exp.Join(this=self.related.source(self.alias), side="LEFT", on=self._condition())

    def guards_against_several(self, rows: exp.Select) -> list[Guard]:
        """`rows` is the query that the join is about to be added to."""
        if self.is_on_key:
            return []
        join = exp.Join(this=self.related.source(self.alias), on=self._condition())
        count = exp.Count(this=exp.Star())
        query = self._per_value(rows, trees.named(count, "matches")).join(join, copy=False)
        problem = (
            f"The relationship '{self.hop.name}' finds several rows of '{self.hop.target}' for "
            "one row"
        )
        cure = "Match on its key, narrow the match with `when`, or remove its duplicates."
        return [
            Guard(
                problem, query.having(template(":n > 1", n=count), copy=False), cure, at=self.hop.at
            )
        ]

    def guards_against_none(self, rows: exp.Select) -> list[Guard]:
        action = self.hop.relationship.on_unmatched
        if action not in ("warn", "fail"):
            return []
        found = trees.select(
            [exp.Literal.number(1)], self.related.source(self.alias), self._condition()
        )
        given = [template(":own IS NOT NULL", own=own.ref(self.own_alias)) for own, _ in self.pairs]
        query = self._per_value(rows).where(
            trees.all_of([*given, exp.Not(this=exp.Exists(this=found))])
        )
        problem = (
            f"The relationship '{self.hop.name}' finds no row of '{self.hop.target}' for some "
            "values"
        )
        cure = (
            "Add the missing rows, or say what to do with `unmatched`." if action == "fail" else ""
        )
        return [
            Guard(problem, query, cure, "error" if action == "fail" else "warning", self.hop.at)
        ]

    def _per_value(self, rows: exp.Select, *aggregates: Node) -> exp.Select:
        """A query over the distinct values of the own columns that the relationship reads."""
        read = [c.name for c in self._condition().find_all(exp.Column) if c.table == self.own_alias]
        columns: list[Node] = [trees.column(name, self.own_alias) for name in dict.fromkeys(read)]
        values = rows.select(*(columns or [exp.Null()]), append=False).distinct(copy=False)
        query = trees.select(
            [*(c.copy() for c in columns), *aggregates] or [exp.Null()],
            trees.aliased(values, self.own_alias),
        )
        return (
            query.group_by(*(c.copy() for c in columns), copy=False)
            if aggregates and columns
            else query
        )

    def _condition(self) -> Node:
        parts: list[Node] = []
        for own, related in self.pairs:
            left: Node = own.ref(self.own_alias)
            right: Node = related.ref(self.alias)
            if "null" in (own.type.kind, related.type.kind):
                left, right = trees.cast(left, own.type), trees.cast(right, own.type)
            elif self.hop.relationship.ignore_case and own.type.kind == "text":
                left, right = exp.Lower(this=left), exp.Lower(this=right)
            parts.append(exp.EQ(this=left, expression=right))
        return trees.all_of([*parts, self.when.copy()] if self.when else parts)


def _exact(own: Column, related: Column) -> bool:
    """Two large integers can equal the same float."""
    return own.type.kind != "float" or related.type.kind == "float"


def _pairs(hop: Hop, own: Relation, related: Relation) -> list[tuple[Column, Column]]:
    match = hop.relationship.match
    merged = bool(own.find(SOURCE)) and SOURCE in related.key
    if isinstance(match, list):
        implied = merged and not names.find(SOURCE, match)
        key = [name for name in related.key if not (implied and name == SOURCE)]
        if match and len(key) != len(match):
            has = f"the key {names.listed(key)}" if key else "no key"
            raise ModelError(
                f"`match` names {names.counted(len(match), 'column')}, but '{hop.target}' has "
                f"{has}. "
                "Match its key column by column, or write `match: {own: related}`."
            )
        if names.find(SOURCE, match) and SOURCE in key:
            key.remove(SOURCE)
            key.insert([names.fold(name) for name in match].index(SOURCE), SOURCE)
        match = dict(zip(match, key, strict=False))
    if merged and not names.find(SOURCE, match.values()):
        match = {SOURCE: SOURCE} | match
    pairs = [
        (own.column(mine), _related_column(hop, related, theirs)) for mine, theirs in match.items()
    ]
    for mine, theirs in pairs:
        if not mine.type.compares_with(theirs.type):
            raise ModelError(
                f"'{mine.name}' is {mine.type}, but '{theirs.name}' of '{hop.target}' is "
                f"{theirs.type}, "
                "so they cannot match. Declare the same type for both in `types`."
            )
    return pairs


def _related_column(hop: Hop, related: Relation, name: str) -> Column:
    if column := related.find(name):
        return column
    raise ModelError(f"'{hop.target}' has no column '{name}'. {names.suggest(name, related.names)}")
