"""Turns lookups into left joins, one for each distinct hop."""

from __future__ import annotations

from sqlglot import exp

from starloom import names
from starloom.compile.incremental.reads import Trace
from starloom.compile.matching import Match
from starloom.compile.scope import Scope
from starloom.errors import ModelError
from starloom.model import paths
from starloom.plugin.relation import Column, Guard, Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template


class Joins:
    """Collects the joins of one CTE of a step."""

    def __init__(
        self, rows: Relation, input_key: tuple[str, ...], step_input: Relation, scope: Scope
    ) -> None:
        self.guards: list[Guard] = []
        self.checked: set[str] = set()
        """The relationships that `guards` check for unmatched values."""
        self._query = trees.select([], rows.source())
        self._matches: dict[str, Match] = {}
        self._rows, self._carried, self._input, self._scope = rows, input_key, step_input, scope

    def look_up(self, path: str, visible: Relation) -> tuple[Node, Column]:
        """Add the joins that `path` needs, and return the related column's value and description.

        `visible` has the own columns that this lookup may match on.
        """
        scope = self._scope
        found = paths.follow(scope.model, scope.name, path)
        own, own_alias, alias = visible, self._rows.table.name, "related "
        joins: list[Match] = []
        for hop in found.hops:
            related = self._input if hop.target == scope.name else scope.result_of(hop.target)
            alias += hop.name
            joins.append(Match(hop, own, own_alias, related, alias, scope))
            if alias not in self._matches:
                self._add(joins)
            own, own_alias, alias = related, alias, f"{alias}."
        column = own.find(found.column)
        if column is None:
            raise ModelError(self._no_such_column(found, own))
        return self._or_unknown(column, joins[-1]), column

    def select(self, items: list[Node]) -> exp.Select:
        return self._query.select(*items, copy=False)

    def _add(self, joins: list[Match]) -> None:
        match, reads = joins[-1], self._scope.reads
        self._matches[match.alias] = match
        self.guards += match.guards_against_several(self._query)
        # A reported relationship is checked later, on the result. So are the further hops.
        if len(joins) == 1 and not match.hop.relationship.report:
            guards = match.guards_against_none(self._query)
            self.guards += guards
            if match.hop.relationship.on_unmatched not in ("warn", "fail"):
                # They are about near matches, which the keys of the changed rows do not find.
                reads.guards.setdefault(match.hop.target, []).extend(guards)
            self.checked.add(match.hop.name)
        self._query.join(match.join(self._query), copy=False)
        trace = Trace(self._rows, self._carried, tuple(joins))
        if match.hop.target == self._scope.name:
            reads.note_other_rows("a lookup into itself")
        elif trace.is_on_key:
            reads.traces.setdefault(match.hop.target, []).append(trace)
        else:
            reads.pipelines.add(match.hop.target)

    def _or_unknown(self, column: Column, match: Match) -> Node:
        member = self._scope.model.pipelines[match.hop.target].unknown_member or {}
        name = names.find(column.name, member)
        if match.hop.relationship.on_unmatched != "unknown" or name is None:
            return column.ref(match.alias)
        unknown = self._scope.literal(member[name], column.type)
        return template(
            "CASE WHEN :unmatched THEN :unknown ELSE :found END",
            unmatched=match.is_unmatched(),
            unknown=trees.cast(unknown, column.type),
            found=column.ref(match.alias),
        )

    def _no_such_column(self, path: paths.LookupPath, related: Relation) -> str:
        target = path.hops[-1].target
        relationships = self._scope.model.pipelines[target].relationships
        first, dot, _ = path.column.partition(".")
        if dot and (relationships or not names.nearest(path.column, related.names)):
            return (
                f"'{target}' has no relationship '{first}'. {names.suggest(first, relationships)}"
            )
        return (
            f"'{target}' has no column '{path.column}'. {names.suggest(path.column, related.names)}"
        )
