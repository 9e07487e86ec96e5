"""Chooses names for MetricFlow.

It writes names into SQL unquoted, and allows each name for only one kind of thing.
"""

from __future__ import annotations

from starloom.semantic import SemanticModel, Table
from starloom_semantic.identifiers import TABLE_LENGTH, Identifiers
from starloom_semantic.omissions import offered

DAY, ALL_TIME = "counted_on", "all_time"

_METRICFLOW_WORDS = """
    metric_time mf_internal_uuid nanosecond microsecond millisecond second minute hour day week
    month quarter year
"""
_SQL_WORDS = """
    all alter analyse analyze and anti any array as asc asof asymmetric at authorization between
    binary both by case cast check collate collation column columns concurrently constraint create
    cross cube current_catalog current_date current_path current_role current_schema current_time
    current_timestamp current_user deallocate default deferrable delete desc describe distinct do
    drop else end escape except execute exists extract false fetch for foreign freeze from full
    generated glob grant group grouping having ilike in initially inner insert intersect into is
    isnull join lambda lateral leading left like limit listagg localtime localtimestamp map natural
    normalize not notnull null offset on only or order outer overlaps pivot pivot_longer
    pivot_wider placing positional prepare primary qualify recursive references returning right
    rollup select semi session_user show similar skip some struct summarize symmetric system_user
    table tablesample then to trailing trim true try_cast tuple uescape union unique unnest unpack
    unpivot user using values variadic verbose when where window with
"""
_RESERVED = frozenset({DAY, ALL_TIME, *_METRICFLOW_WORDS.split(), *_SQL_WORDS.split()})


class Naming:
    def __init__(self, model: SemanticModel) -> None:
        self.project = Identifiers(_RESERVED, TABLE_LENGTH).new(model.name, "project")
        self._entities = Identifiers({*_RESERVED, "time_spine"}, TABLE_LENGTH)
        self.tables = {name: self._entities.new(name, "table") for name in model.tables}
        metrics = Identifiers({*_RESERVED, *self.tables.values()})
        self.measures = {name: metrics.new(name, "measure") for name in model.measures}
        self._taken = {*_RESERVED, *self.tables.values(), *self.measures.values()}
        self._is_time: dict[str, bool] = {}
        self.fields = {name: self._dimensions(model, t) for name, t in model.tables.items()}
        """Maps each table and field to the name of its dimension."""

    def new_fact_model(self, measure: str) -> str:
        """Name an extra semantic model after its first measure."""
        name = Identifiers({*self._taken, *self._is_time}).new(f"{measure} rows", "table")
        self._taken.add(name)
        return name

    def _dimensions(self, model: SemanticModel, table: Table) -> dict[str, str]:
        # Hidden keys of date tables are left out. For a measure over time, readers would take such
        # a field for the chosen day, but only the date table's own field is that.
        to_days = {
            each.field
            for each in model.relationships
            if each.table == table.name and each.active and model.tables[each.to].date
        }
        found: dict[str, str] = {}
        for field in offered(table):
            if not (field.hidden and field.name in to_days):
                is_time = field.type.is_moment
                unlike = [name for name, other in self._is_time.items() if other != is_time]
                names = Identifiers({*self._taken, *unlike, *found.values()})
                found[field.name] = names.new(field.name, "field")
                self._is_time[found[field.name]] = is_time
        return found
