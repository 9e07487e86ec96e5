"""Builds semantic models, each with the query of its dbt model.

Each table has one, with its dimensions and plain measures. Measures that read the table's rows in
another way go into extra semantic models, which have no dimensions of their own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from starloom import DataType
from starloom.semantic import Field, Measure, SemanticModel, Total
from starloom.sql import Node, cast, named
from starloom_semantic.facts import FactQuery, Facts, Layout
from starloom_semantic.metricflow.jinja import escaped
from starloom_semantic.metricflow.naming import DAY, Naming
from starloom_semantic.yaml_files import Entry

NO_DAY = cast(exp.Null(), DataType("date"))
# A finer grain would need an equally fine time spine.
_TIME: Entry = {"type": "time", "type_params": {"time_granularity": "day"}}


@dataclass(frozen=True)
class Part:
    model: str
    """The name of the dbt model."""
    query: Node
    semantic_model: Entry


class SemanticModels:
    def __init__(self, model: SemanticModel, naming: Naming, totals: list[Measure]) -> None:
        self._model, self._naming = model, naming
        self._measures: dict[Facts, list[Measure]] = {Facts(name): [] for name in model.tables}
        for each in totals:
            self._measures.setdefault(Facts.of(each), []).append(each)
        self.layout = Layout(model, (each.table for each in self._measures if not each.is_plain))

    def __iter__(self) -> Iterator[Part]:
        return (self._part(facts, measures) for facts, measures in self._measures.items())

    def _part(self, facts: Facts, measures: list[Measure]) -> Part:
        naming, table = self._naming, self._model.tables[facts.table]
        query = FactQuery(self.layout, facts)
        name = (
            naming.tables[table.name] if facts.is_plain else naming.new_fact_model(measures[0].name)
        )
        keys = {naming.tables[t]: query.key(t) for t in query.paths if t in self.layout.keys}
        fields = naming.fields[table.name] if facts.is_plain else {}
        columns = keys | {dimension: query.own(field) for field, dimension in fields.items()}
        dimensions = [_dimension(each, table.field(field)) for field, each in fields.items()]
        if measures:
            columns[DAY] = self._day(facts, query)
            dimensions.append({"name": DAY, **_TIME})
        totals = {naming.measures[m.name]: m.value for m in measures if isinstance(m.value, Total)}
        columns |= {each: query.value(total) for each, total in totals.items()}
        model = f"{naming.project}_{name}"
        entry = {
            "name": name,
            "label": escaped(table.label) if facts.is_plain else None,
            "description": escaped(table.description) if facts.is_plain else None,
            "model": f"ref('{model}')",
            "defaults": {"agg_time_dimension": DAY} if measures else None,
            "primary_entity": None if name in keys else name,
            "entities": [{"name": k, "type": "primary" if k == name else "foreign"} for k in keys],
            "dimensions": dimensions,
            "measures": list(_measures(totals)),
        }
        return Part(model, query.select(named(node, n) for n, node in columns.items()), entry)

    def _day(self, facts: Facts, query: FactQuery) -> Node:
        """MetricFlow requires a day for every measure, even if its table leads to no date table."""
        for name in (facts.days, self._model.dates, *query.paths):
            if name and name in query.paths and self._model.tables[name].date:
                return query.day(name)
        return NO_DAY.copy()


def _dimension(name: str, field: Field) -> Entry:
    shown = {
        "name": name,
        "label": escaped(field.label),
        "description": escaped(field.description),
    }
    return shown | (_TIME if field.type.is_moment else {"type": "categorical"})


def _measures(totals: Mapping[str, Total]) -> Iterator[Entry]:
    for name, total in totals.items():
        function = "average" if total.function == "avg" else total.function
        yield {"name": name, "agg": function, "expr": name}
