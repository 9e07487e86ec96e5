"""What the compiler hands to the runner."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sqlglot import exp

from starloom.compile.reach import Reads
from starloom.errors import KeyPath
from starloom.plugin.durable import Durable
from starloom.plugin.external import ExternalLookup
from starloom.plugin.relation import Column, Guard, Relation
from starloom.plugin.service import Service
from starloom.sql import trees
from starloom.sql.trees import Node

STAGING, WAREHOUSE, HISTORY, STATE = "staging", "warehouse", "history", "_starloom"
SEMANTIC = "semantic"
INPUT = "input"
"""The first layer. A patch narrows it to the rows that are affected."""
DIGEST, FETCHED = "starloom input", "starloom fetched"


@dataclass(frozen=True)
class Asking:
    """An external lookup: the rows that it asks about, and where their answers must be."""

    step: ExternalLookup
    service: Service
    at: KeyPath
    rows: Relation
    """A layer with the step's input."""
    carried: tuple[str, ...]
    """The names that the key of the pipeline's input has in `rows`."""
    inputs: list[Column]
    distinct: Relation
    """A layer with each distinct input: its DIGEST, and its values as text."""
    answers: Relation
    """One row for each DIGEST, with when it was FETCHED, in seconds, and the new columns."""

    @property
    def position(self) -> int:
        """Among the pipeline's steps, from 0."""
        return int(self.at[-1])

    @property
    def is_private(self) -> bool:
        return self.step.is_private or any(column.sensitive for column in self.inputs)

    @property
    def added(self) -> tuple[Column, ...]:
        return self.answers.columns[2:]


@dataclass
class StepPlan:
    """A step as named queries, each of which reads earlier ones. The last is its output."""

    number: int = 0
    """Among the pipeline's `steps`, from 1. What comes before them is 0."""
    rows: Relation | None = None
    """Its output."""
    layers: dict[str, exp.Query] = field(default_factory=dict)
    guards: list[Guard] = field(default_factory=list)
    durable: Durable | None = None
    asking: Asking | None = None
    sensitive: set[str] = field(default_factory=set)
    """The names under which sensitive columns pass through it."""
    checked_relationships: set[str] = field(default_factory=set)


@dataclass
class PipelinePlan:
    name: str
    input: Relation | None
    steps: list[StepPlan]
    result: Relation
    reads: Reads
    carried: tuple[str, ...]
    """The names that the input's key has in the result."""
    key_guard: Guard | None
    """Absent where the key is sure to hold."""
    is_table: bool = False
    has_warnings: bool = False

    @property
    def sensitive(self) -> set[str]:
        return set[str]().union(*(step.sensitive for step in self.steps))

    @property
    def durable(self) -> Durable | None:
        return next((step.durable for step in self.steps if step.durable), None)

    @property
    def durable_input(self) -> Relation | None:
        """The layer that its durable table is filled from."""
        rows = self.input and replace(self.input, table=trees.table(None, INPUT))
        for step in self.steps:
            if step.durable:
                return rows
            rows = step.rows
        return None

    @property
    def askings(self) -> list[Asking]:
        return [step.asking for step in self.steps if step.asking]

    @property
    def checked_in_steps(self) -> list[str]:
        """The relationships that its lookups have checked."""
        return sorted(name for step in self.steps for name in step.checked_relationships)

    @property
    def why_whole(self) -> str | None:
        """Why it cannot be patched row by row; None if it can."""
        if self.reads.whole:
            return f"{self.reads.whole} needs all rows"
        if not (self.result.unique and self.input and self.input.unique):
            return (
                "it has no unique key" if not self.result.unique else "its input has no unique key"
            )
        if not self.carried or not set(self.carried) <= set(self.result.key):
            return "its key does not contain its input's"
        return None

    def query(self, only: Node | None = None) -> exp.Query:
        """The result's rows; with `only`, those that come from input rows that meet it."""
        if self.steps:
            last = trees.table(None, list(self.steps[-1].layers)[-1])
            return self.complete(trees.select(self.result.names, last), only)
        assert self.input
        return trees.select(self.result.names, self.input.table.copy(), only and only.copy())

    def complete(self, query: exp.Query, only: Node | None = None) -> exp.Query:
        """A copy of `query`, with the layers that it reads in front."""
        needed, layers = _layers_read(query), []
        for step in reversed(self.steps):
            for name, layer in reversed(step.layers.items()):
                if name in needed:
                    needed |= _layers_read(layer)
                    narrowed = name == INPUT and only is not None
                    layers.append((name, layer.where(only) if narrowed else layer.copy()))
        return trees.with_ctes(query.copy(), reversed(layers))

    def with_layer(self, name: str, query: exp.Query) -> PipelinePlan:
        """A plan that has `query` in place of this layer."""
        steps = [
            replace(step, layers=step.layers | {name: query}) if name in step.layers else step
            for step in self.steps
        ]
        return replace(self, steps=steps)

    def with_table(self, old: exp.Table, new: exp.Table) -> PipelinePlan:
        """A plan that reads `new` in place of `old`."""

        def swapped(query: exp.Query) -> exp.Query:
            query = query.copy()
            for table in list(query.find_all(exp.Table)):
                if (table.db, table.name) == (old.db, old.name):
                    table.replace(trees.aliased(new.copy(), table.alias_or_name))
            return query

        layers = [{name: swapped(each) for name, each in s.layers.items()} for s in self.steps]
        steps = [replace(step, layers=own) for step, own in zip(self.steps, layers, strict=True)]
        return replace(self, steps=steps)

    def with_last_layer(self, name: str, query: exp.Query) -> PipelinePlan:
        return replace(self, steps=[*self.steps, StepPlan(layers={name: query})])

    def views(self) -> dict[str, exp.Query]:
        """Each step as a view in `staging` that reads the one before, for people to look at."""
        views: dict[str, exp.Query] = {}
        for step in self.steps:
            *inner, (name, last) = ((name, layer.copy()) for name, layer in step.layers.items())
            view = trees.with_ctes(last, inner)
            for table in view.find_all(exp.Table):
                if not table.db and table.name in views:
                    table.set("db", trees.identifier(STAGING))
            views[name] = view
        return views


def _layers_read(query: exp.Query) -> set[str]:
    return {table.name for table in query.find_all(exp.Table) if not table.db}
