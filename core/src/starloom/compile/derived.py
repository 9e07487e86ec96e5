"""Compiles a step's lookups and calculations, which may refer to one another in any order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

from sqlglot import exp

from starloom import names
from starloom.compile import decimals, sensitive
from starloom.compile.ctes import CteChain, NewColumns
from starloom.compile.grain import refuse_other_grains
from starloom.compile.lookups import Joins
from starloom.compile.scope import Scope
from starloom.datatypes import NULL, TEXT
from starloom.errors import KeyPath, ModelError
from starloom.model.diagnostics import Diagnostics
from starloom.plugin.calculation import Calculation
from starloom.plugin.relation import Column, Relation
from starloom.plugin.step import Step
from starloom.sql.trees import Node


class _Postponed(Exception):
    """Raised when a lookup or calculation refers to one that has not been compiled yet."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass(frozen=True)
class _PartialRows(Relation):
    """The rows that a lookup or calculation sees. Referring to a `pending` column postpones it."""

    pending: tuple[str, ...] = ()

    def find(self, name: str) -> Column | None:
        if waited_for := names.find(name, self.pending):
            raise _Postponed(waited_for)
        return super().find(name)

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        hint = names.suggest(name, [*self.names, *self.pending])
        raise ModelError(f"There is no column '{name}'. {hint}")


class DerivedColumns:
    def __init__(
        self, step: Step, chain: CteChain, at: KeyPath, scope: Scope, diagnostics: Diagnostics
    ) -> None:
        self._step, self._chain, self._at, self._scope = step, chain, at, scope
        self._diagnostics = diagnostics
        self._pending = dict.fromkeys(step.lookups, "lookups")
        self._waits: dict[str, str] = {}
        for name in step.calculations:
            if names.find(name, step.lookups):
                message = f"'{name}' is both a lookup and a calculation. Rename one."
                raise ModelError(message, at=("calculations", name))
            self._pending[name] = "calculations"

    def make(self) -> None:
        """Each round adds a CTE with the columns that depend on no pending column."""
        chain, step_input = self._chain, self._chain.rows
        while self._pending:
            joins = Joins(chain.rows, chain.input_key, step_input, self._scope)
            if made := self._ready("lookups", partial(self._look_up, joins)):
                chain.step.guards += joins.guards
                chain.step.checked_relationships |= joins.checked
                chain.add_columns("lookups", made, joins.select)
            elif made := self._ready("calculations", self._calculate):
                chain.add_columns("calculations", made)
            else:
                raise self._circle()
            self._pending = {name: kind for name, kind in self._pending.items() if name not in made}

    def _ready(
        self, option: str, make: Callable[[str, Relation], tuple[Node, Column]]
    ) -> NewColumns:
        made: NewColumns = {}
        rows = self._chain.rows
        known = {field.name: getattr(rows, field.name) for field in fields(Relation)}
        for name, kind in self._pending.items():
            if kind != option:
                continue
            pending = tuple(each for each in self._pending if each != name or not rows.find(name))
            try:
                # After an error the column stays NULL, so that the others can still be checked.
                made[name] = exp.Null(), Column(name, NULL)
                with self._diagnostics.catching(*self._at, option, name):
                    made[name] = make(name, _PartialRows(**known, pending=pending))
            except _Postponed as waiting:
                del made[name]
                self._waits[name] = waiting.name
        return made

    def _look_up(self, joins: Joins, name: str, rows: Relation) -> tuple[Node, Column]:
        node, column = joins.look_up(self._step.lookups[name], rows)
        if column.type == NULL and isinstance(node, exp.Case):
            column = replace(column, type=TEXT)
        return node, replace(column, name=name)

    def _calculate(self, name: str, visible: Relation) -> tuple[Node, Column]:
        calculation, scope, rows = self._step.calculations[name], self._scope, self._chain.rows
        if isinstance(calculation, Calculation):
            root = exp.Paren(this=calculation.build(visible, scope))
            decimals.keep_all_places(root, lambda part: scope.type_of(part, rows))
            node = root.this
            if calculation.reach != "row":
                scope.reads.note_other_rows(f"the calculation '{name}'")
        else:
            node = scope.expression(calculation, visible)
        refuse_other_grains(node)
        (bound,) = scope.binder.bind(rows.select([node.copy()]))
        scope.require_supported([rows.select([bound.cast_if_needed(node.copy())])])
        is_sensitive = sensitive.is_sensitive(node, rows, scope.binder)
        return bound.cast_if_needed(node), Column(name, bound.type, is_sensitive)

    def _circle(self) -> ModelError:
        trail = [next(iter(self._pending))]
        while trail[-1] not in trail[:-1]:
            trail.append(self._waits[trail[-1]])
        circle = trail[trail.index(trail[-1]) :]
        return ModelError(
            f"Lookups and calculations need each other in a circle: {' → '.join(circle)}. "
            "Give one a new name, or move it to a step of its own.",
            at=(self._pending[circle[0]], circle[0]),
        )
