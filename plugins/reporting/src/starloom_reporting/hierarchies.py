"""Adds hierarchies to a table. A parent-child hierarchy gets a derived field for each level."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise

from sqlglot import exp

from starloom import Guard, KeyPath, ModelError, located, names, sql
from starloom.modeling import HierarchyOptions
from starloom.semantic import Hierarchy
from starloom.sql import Node, template
from starloom_reporting.builder import (
    Derivation,
    SemanticModelBuilder,
    TableBuilder,
    TableQuery,
    Unresolved,
)
from starloom_reporting.fields import has_explicit_summarize
from starloom_reporting.star import OWN

_DATE_HIERARCHIES = {
    "Calendar": ("Year", "Quarter", "Month Name"),
    "Fiscal": ("Fiscal Year", "Fiscal Quarter", "Fiscal Period"),
}


def add_hierarchies(builder: SemanticModelBuilder, table: TableBuilder) -> None:
    assert table.pipeline
    given = builder.definitions.pipelines[table.pipeline].hierarchies
    if table.date:
        for name, wanted in _DATE_HIERARCHIES.items():
            is_taken = table.find(name) or names.find(name, given)
            if table.find(wanted[0]) and not is_taken:
                levels = (*(each.name for each in map(table.find, wanted) if each), table.date)
                table.hierarchies[name] = Hierarchy(name=name, label=name, levels=levels)
    for name, options in given.items():
        at = ("pipelines", table.pipeline, "hierarchies", name)
        with builder.catching(*at):
            if taken := table.find(name):
                raise ModelError(
                    f"The hierarchy is named like the column '{taken.name}'. Rename it."
                )
            if options.parent:
                levels = _ParentChildHierarchy(builder, table, options, at).add_levels(name)
            else:
                levels = _listed_levels(builder, table, options)
            table.hierarchies[name] = Hierarchy(
                name=name,
                label=name,
                labels=options.labels,
                description=options.description,
                folder=options.folder,
                levels=levels,
                is_ragged=bool(options.parent),
            )


def _listed_levels(
    builder: SemanticModelBuilder, table: TableBuilder, options: HierarchyOptions
) -> tuple[str, ...]:
    levels = tuple(table.named(name).name for name in options.levels)
    if repeated := names.repeated(levels):
        raise ModelError(f"'{repeated[0]}' is a level twice.")
    for name in levels:
        if not has_explicit_summarize(builder, table, name):
            table.update_field(name, summarize=None)
    return levels


class _ParentChildHierarchy:
    """Finds a row's levels by joining it with its parent, its grandparent and so on."""

    def __init__(
        self,
        builder: SemanticModelBuilder,
        table: TableBuilder,
        options: HierarchyOptions,
        at: KeyPath,
    ) -> None:
        assert table.pipeline
        assert options.parent
        assert options.label
        assert options.depth
        self._table, self._depth = table, options.depth
        with located("parent"):
            known = builder.definitions.pipelines[table.pipeline].relationships
            parent = known[names.resolve(options.parent, known, "relationship")]
            if parent.target is None:
                raise Unresolved(parent.name)
            if parent.target != table.pipeline:
                raise ModelError(
                    f"'{parent.name}' leads to '{parent.target}', not to the pipeline itself."
                )
        with located("label"):
            self._label = table.named(options.label)
        self._aliases = [OWN, *(f"{parent.name} up {n}" for n in range(1, self._depth + 1))]
        """The alias at position n is that of the ancestor n levels up."""
        self._matches = [
            builder.definitions.match(parent, below, above)
            for below, above in pairwise(self._aliases)
        ]
        if not (self._matches[0].is_plain and self._matches[0].pairs):
            raise ModelError(
                "A parent is found by a plain `match`, in a pipeline without history.",
                at=("parent",),
            )
        self._guards = self._build_guards(at)
        builder.guards += self._guards

    def add_levels(self, hierarchy: str) -> tuple[str, ...]:
        """Derive a field for each level, and return their names from the top."""
        levels = []
        for number in range(1, self._depth + 1):
            title = f"{hierarchy} Level {number}"
            level = self._derive(title, self._label.name, number)
            if self._label.sort_by:
                order = self._derive(f"{title} Order", self._label.sort_by, number, level)
                self._table.update_field(level, sort_by=order)
            levels.append(level)
        return tuple(levels)

    def _derive(self, name: str, column: str, level: int, *hidden_with: str) -> str:
        table = self._table
        reads = [column, *hidden_with, *self._matches[0].own_columns]
        derivation = Derivation(
            partial(self._value_at_level, column, level),
            frozenset((table.name, each) for each in reads),
            self._guards,
        )
        return table.derive(name, table.fields[column].type, derivation)

    def _value_at_level(self, column: str, level: int, query: TableQuery) -> Node:
        """Return a column of the row's ancestor at `level`. A row with n ancestors is at n + 1."""
        for match in self._matches[:-1]:
            query.join(match.alias, partial(match.join, query.rows()))
        choice = exp.case()
        fewest_ancestors = max(level - 1, 1)
        for ancestors in reversed(range(fewest_ancestors, self._depth)):
            value = sql.column(column, self._aliases[ancestors + 1 - level])
            choice = choice.when(self._has_ancestors(ancestors), value, copy=False)
        if level > 1:
            return choice
        own = sql.column(column, OWN)
        return choice.else_(own, copy=False) if self._depth > 1 else own

    def _has_ancestors(self, count: int) -> Node:
        _, key = self._matches[0].pairs[0]
        return template(":key IS NOT NULL", key=key.ref(self._aliases[count]))

    def _build_guards(self, at: KeyPath) -> list[Guard]:
        result, first = self._table.result, self._matches[0]
        rows = sql.select([], result.source(OWN))
        shown = dict.fromkeys([*result.key, self._label.name, *first.own_columns])
        query = rows.select(*(sql.column(name, OWN) for name in shown if result.find(name)))
        for match in self._matches:
            query.join(match.join(rows), copy=False)
        too_deep = Guard(
            f"The hierarchy has a circle, or more than {names.counted(self._depth, 'level')}",
            query.where(self._has_ancestors(self._depth), copy=False),
            "Correct the parents, or raise `depth`.",
            at=at,
        )
        return [*(replace(each, at=at) for each in first.guards_against_several(rows)), too_deep]
