"""Compiles one step: its own work, then the work that is common to all, layer upon layer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlglot import exp

from starloom import names
from starloom.compile import decimals, sensitive
from starloom.compile.lookups import Joins
from starloom.compile.matching import Match
from starloom.compile.plan import StepPlan
from starloom.compile.scope import Scope
from starloom.datatypes import NULL
from starloom.errors import KeyPath, ModelError
from starloom.plugin.calculation import Calculation
from starloom.plugin.relation import Column, Guard, Relation
from starloom.plugin.step import Step
from starloom.sql import convert, trees
from starloom.sql.trees import Node

Made = dict[str, tuple[Node, Column]]
"""New columns by name, each with the tree that gives it."""


class _NotYet(Exception):
    """A lookup or calculation needs another that is still to be made."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass(frozen=True)
class _Unfinished(Relation):
    """Rows as one lookup or calculation sees them while others are `pending`."""

    pending: tuple[str, ...] = ()

    def find(self, name: str) -> Column | None:
        if waited_for := names.find(name, self.pending):
            raise _NotYet(waited_for)
        return super().find(name)

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        raise ModelError(
            f"There is no column '{name}'. {names.suggest(name, [*self.names, *self.pending])}"
        )


class StepCompiler:
    def __init__(
        self,
        step: Step,
        rows: Relation,
        label: str,
        at: KeyPath,
        scope: Scope,
        scope_of: Callable[[str], Scope],
    ) -> None:
        self.unmatched: list[tuple[Match, list[Guard]]] = []
        """What the step's lookups would have to check, if the result cannot."""
        self._step, self._rows, self._label, self._at = step, rows, label, at
        self._scope, self._scope_of = scope, scope_of
        self._findings = scope.model.findings
        self._layers: dict[str, exp.Query] = {}
        self._guards: list[Guard] = []
        self._sensitive: set[str] = set()
        self._order: list[str] = []

    def compile(self, view: str) -> StepPlan:
        """Raises if the step's own work fails. Other errors are noted, and it goes on without
        them."""
        self._own_work()
        self._rename_and_convert()
        self._lookups_and_calculations()
        self._finish(view)
        return StepPlan(self._rows, self._layers, self._guards, self._sensitive)

    def _catching(self, *path: str | int) -> AbstractContextManager[None]:
        return self._findings.catching(*self._at, *path)

    def _add_layer(
        self, purpose: str, query: exp.Query, columns: Iterable[Column], **changes: Any
    ) -> None:
        name = f"{self._label} {purpose}"
        name = next(
            n
            for n in (name, *(f"{name} {i}" for i in range(2, len(self._layers) + 3)))
            if n not in self._layers
        )
        self._set_rows(name, query, columns, **changes)

    def _set_rows(
        self, name: str, query: exp.Query, columns: Iterable[Column], **changes: Any
    ) -> None:
        self._layers[name] = query
        rows = replace(
            self._rows,
            table=trees.table(None, name),
            columns=tuple(columns),
            partial=False,
            **changes,
        )
        self._rows = self._scope.binder.know(rows)
        self._sensitive |= {column.name for column in rows.columns if column.sensitive}

    def _own_work(self) -> None:
        output = self._step.apply(self._rows, self._scope)
        if output is None:
            return
        binder = self._scope.binder
        bound = binder.bind(output.query)
        if again := names.repeated(each.name for each in bound):
            raise ModelError(f"The step gives two columns named '{again[0]}'. Rename one.")
        secret = sensitive.sensitive_names(output.query, binder)
        columns = [Column(each.name, each.type, names.fold(each.name) in secret) for each in bound]
        self._guards += [replace(guard, at=(*self._at, *guard.at)) for guard in output.guards]
        key = {"key": output.key, "nullable_key": output.nullable_key, "unique": False}
        self._add_layer(self._step.type, output.query, columns, **key)
        if not all(each.exact for each in bound):
            items = [
                trees.named(each.settled(trees.column(each.name)), each.name) for each in bound
            ]
            self._add_layer("types", self._rows.select(items), columns)

    def _rename_and_convert(self) -> None:
        rows, new_names = self._rows, {}
        for old, new in self._step.rename.items():
            with self._catching("rename", old):
                new_names[rows.column(old).name] = new
        if new_names:
            columns = [replace(c, name=new_names.get(c.name, c.name)) for c in rows.columns]
            if again := names.repeated(column.name for column in columns):
                raise ModelError(
                    f"After renaming, two columns are named '{again[0]}'.", at=("rename",)
                )
            items = [
                trees.named(old.ref(), new.name)
                for old, new in zip(rows.columns, columns, strict=True)
            ]
            key = tuple(new_names.get(name, name) for name in rows.key)
            self._add_layer("rename", rows.select(items), columns, key=key)
        made: Made = {}
        for name, type_ in self._step.types.items():
            with self._catching("types", name):
                if names.find(
                    name, [*self._step.lookups, *self._step.calculations]
                ) and not self._rows.find(name):
                    raise ModelError(
                        f"`types` comes before '{name}' is made. Move it to the next step."
                    )
                column = self._rows.column(name)
                conversion = convert(column.ref(), column.type, type_)
                made[column.name] = conversion.value, replace(column, type=type_)
                if conversion.lost:
                    query = self._rows.select([column.name], conversion.lost).distinct()
                    problem = f"Some values of '{column.name}' do not fit the type {type_}"
                    cure = (
                        "Choose a type that holds them, or round or clean them in an earlier step."
                    )
                    self._guards.append(Guard(problem, query, cure, at=(*self._at, "types", name)))
        self._add_columns("types", made, self._rows.select)

    def _lookups_and_calculations(self) -> None:
        step, step_input = self._step, self._rows
        pending = dict.fromkeys(step.lookups, "lookups")
        for name in step.calculations:
            with self._catching("calculations", name):
                if names.find(name, pending):
                    raise ModelError(f"'{name}' is both a lookup and a calculation. Rename one.")
                pending[name] = "calculations"
        self._order = [names.fold(name) for name in (*self._rows.names, *pending)]
        while pending:
            waits: dict[str, str] = {}
            joins = Joins(self._rows, step_input, self._scope, self._scope_of)
            look_up = partial(self._look_up, joins)
            if made := self._make(pending, "lookups", look_up, waits):
                self._guards += joins.guards
                self.unmatched += joins.unmatched
                self._add_columns("lookups", made, joins.select, qualified=True)
            elif made := self._make(pending, "calculations", self._calculate, waits):
                self._add_columns("calculations", made, self._rows.select)
            else:
                raise self._circle(waits, pending)
            pending = {name: option for name, option in pending.items() if name not in made}

    def _make(
        self,
        pending: dict[str, str],
        option: str,
        make: Callable[[str, Relation], tuple[Node, Column]],
        waits: dict[str, str],
    ) -> Made:
        """Those of the pending lookups, or calculations, that need no other pending one."""
        made: Made = {}
        rows = {field: getattr(self._rows, field) for field in Relation.__dataclass_fields__}
        for name in (name for name in pending if pending[name] == option):
            replaces = self._rows.find(name)
            visible = _Unfinished(
                **rows, pending=tuple(n for n in pending if n != name or not replaces)
            )
            try:
                made[name] = exp.Null(), Column(name, NULL)  # Stands in after an error.
                with self._catching(option, name):
                    made[name] = make(name, visible)
            except _NotYet as waiting:
                del made[name]
                waits[name] = waiting.name
        return made

    def _look_up(self, joins: Joins, name: str, rows: Relation) -> tuple[Node, Column]:
        node, column = joins.look_up(self._step.lookups[name], rows)
        return node, replace(column, name=name)

    def _calculate(self, name: str, rows: Relation) -> tuple[Node, Column]:
        calculation, scope = self._step.calculations[name], self._scope
        if isinstance(calculation, Calculation):
            node = calculation.build(rows, scope)
        else:
            node = scope.expression(calculation, rows)
        _refuse_other_grains(node)
        root = exp.Paren(this=node)
        if any(column.type.precision > 18 for column in rows.columns) or node.find(
            exp.Mul, exp.Sum, exp.Cast
        ):
            decimals.keep_all_places(root, lambda part: scope.type_of(part, self._rows))
        (bound,) = scope.binder.bind(self._rows.select([root]))
        secret = {names.fold(column.name) for column in rows.columns if column.sensitive}
        return bound.settled(node), Column(name, bound.type, sensitive.copies(node, secret))

    def _add_columns(
        self,
        purpose: str,
        made: Made,
        select: Callable[[list[Node]], exp.Select],
        qualified: bool = False,
    ) -> None:
        """A layer with these columns added, or put in place of those of the same name."""
        if not made:
            return
        rows, table = self._rows, self._rows.table.name if qualified else None
        columns: dict[str, tuple[Node, Column]] = {
            names.fold(c.name): (c.ref(table), c) for c in rows.columns
        }
        columns |= {names.fold(name): new for name, new in made.items()}
        key = tuple(columns[names.fold(name)][1].name for name in rows.key)
        unique = rows.unique and not any(names.find(name, made) for name in key)
        items = [trees.named(node, column.name) for node, column in columns.values()]
        self._add_layer(
            purpose, select(items), (c for _, c in columns.values()), key=key, unique=unique
        )

    def _circle(self, waits: dict[str, str], pending: dict[str, str]) -> ModelError:
        trail = [next(iter(waits))]
        while trail[-1] not in trail[:-1]:
            trail.append(waits[trail[-1]])
        circle = trail[trail.index(trail[-1]) :]
        return ModelError(
            f"Lookups and calculations need each other in a circle: {' → '.join(circle)}. "
            "Give one a new name, or move it to a step of its own.",
            at=(pending[circle[0]], circle[0]),
        )

    def _finish(self, view: str) -> None:
        step, rows = self._step, self._rows
        condition, dropped = None, set()
        if step.filter is not None:
            with self._catching("filter"):
                condition = self._scope.condition(step.filter, rows)
                _refuse_other_grains(condition)
        for position, name in enumerate(step.drop):
            with self._catching("drop", position):
                dropped.add(rows.column(name).name)
        kept = [column for column in rows.columns if column.name not in dropped]
        kept.sort(key=lambda column: self._order.index(names.fold(column.name)))
        if not kept:
            raise ModelError("The step drops every column.", at=("drop",))
        items = [
            trees.named(trees.cast(exp.Null(), NULL), c.name) if c.type == NULL else c.ref()
            for c in kept
        ]
        query = rows.select(items)
        if condition:
            add = query.qualify if _top_level(condition, exp.Window) else query.where
            add(condition, copy=False)
        self._set_rows(view, query, kept, **self._key(replace(rows, columns=tuple(kept))))

    def _key(self, rows: Relation) -> dict[str, object]:
        with self._catching("drop" if self._step.key is None else "key"):
            if self._step.key is None:
                if lost := [name for name in rows.key if not rows.find(name)]:
                    raise ModelError(
                        f"'{lost[0]}' is part of the key. To drop it, set a new `key`, or `key: "
                        "[]`."
                    )
                return {}
            key = tuple(dict.fromkeys(rows.column(name).name for name in self._step.key))
            nullable = rows.nullable_key and set(key) <= set(rows.key)
            return {
                "key": key,
                "nullable_key": nullable,
                "unique": rows.unique and set(key) == set(rows.key),
            }
        return {"key": (), "unique": False}


def _top_level(expression: Node, kind: type[Node] | tuple[type[Node], ...]) -> Node | None:
    nodes = expression.walk(prune=lambda node: isinstance(node, exp.Query | exp.Window))
    return next((node for node in nodes if isinstance(node, kind)), None)


def _refuse_other_grains(expression: Node) -> None:
    if aggregate := _top_level(expression, exp.AggFunc):
        raise ModelError(
            f"{trees.render(aggregate)} combines rows. Use an `aggregate` step, or add OVER (...)."
        )
    if _top_level(expression, (exp.Explode, exp.Unnest, exp.Columns)):
        raise ModelError(
            "An expression gives one value for each row. Use an `unnest` or `sql` step."
        )
