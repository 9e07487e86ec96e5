"""What the compiler hands to the runner."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from starloom.plugin.relation import Guard, Relation
from starloom.sql import trees

STAGING, WAREHOUSE, STATE = "staging", "warehouse", "_starloom"


@dataclass
class StepPlan:
    """A step as named queries, each of which reads earlier ones. The last is its output."""

    output: Relation
    layers: dict[str, exp.Query]
    guards: list[Guard]
    sensitive: set[str]
    """The names under which sensitive columns pass through it."""


@dataclass
class PipelinePlan:
    name: str
    input: Relation | None
    steps: list[StepPlan]
    result: Relation
    is_table: bool
    guards: list[Guard] = field(default_factory=list)
    """Rules about the result, once it is stored."""

    @property
    def sensitive(self) -> set[str]:
        loaded = (
            {column.name for column in self.input.columns if column.sensitive}
            if self.input
            else set()
        )
        return loaded.union(*(step.sensitive for step in self.steps))

    def query(self) -> exp.Query:
        """The result's rows."""
        last = self.steps[-1].output if self.steps else self.input
        assert last
        return self.complete(trees.select(self.result.names, last.table.copy()))

    def complete(self, query: exp.Query) -> exp.Query:
        """A copy of `query`, with the layers that it reads in front."""
        needed, layers = _layers_read(query), []
        for step in reversed(self.steps):
            for name, layer in reversed(step.layers.items()):
                if name in needed:
                    needed |= _layers_read(layer)
                    layers.append((name, layer.copy()))
        return trees.with_ctes(query.copy(), reversed(layers))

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
