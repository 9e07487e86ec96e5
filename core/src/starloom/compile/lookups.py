"""Turns lookups into left joins, one for each distinct hop."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from starloom import names
from starloom.compile.matching import Match
from starloom.compile.scope import Scope
from starloom.errors import ModelError
from starloom.model import paths
from starloom.plugin.relation import Column, Guard, Relation
from starloom.sql import trees
from starloom.sql.trees import Node


class Joins:
    """The joins of one layer of a step."""

    def __init__(
        self, rows: Relation, step_input: Relation, scope: Scope, scope_of: Callable[[str], Scope]
    ) -> None:
        self.query = trees.select([], rows.source())
        self.guards: list[Guard] = []
        self.matches: dict[str, Match] = {}
        self.unmatched: list[tuple[Match, list[Guard]]] = []
        self._rows, self._input, self._scope, self._scope_of = rows, step_input, scope, scope_of

    def look_up(self, path: str, visible: Relation) -> tuple[Node, Column]:
        """The related column. `visible` is the layer's rows as this one lookup may see them."""
        found = paths.follow(self._scope.model, self._scope.name, path)
        own, own_alias, alias = visible, self._rows.table.name, "related "
        for hop in found.hops:
            related = (
                self._input if hop.target == self._scope.name else self._scope.pipeline(hop.target)
            )
            alias += hop.name
            match = Match.bind(hop, own, own_alias, related, alias, self._scope_of(hop.owner))
            if alias not in self.matches:
                self.matches[alias] = match
                self.guards += match.guards_against_several(self.query)
                if own is visible:
                    self.unmatched.append((match, match.guards_against_none(self.query)))
                self.query.join(match.join(), copy=False)
            own, own_alias, alias = related, alias, f"{alias}."
        column = own.find(found.column)
        if column is None:
            raise ModelError(self._unknown(found, own))
        return column.ref(own_alias), column

    def select(self, items: list[Node]) -> exp.Select:
        return self.query.select(*items, copy=False)

    def _unknown(self, path: paths.LookupPath, related: Relation) -> str:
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
