"""Builds Cube's definition of each measure, which reads the columns named after the measure."""

from __future__ import annotations

from starloom.semantic import Formula, Measure, SemanticModel
from starloom_semantic.cube.naming import Naming
from starloom_semantic.cube.tables import reference
from starloom_semantic.cube.text import number_format, shown
from starloom_semantic.facts import Facts
from starloom_semantic.measures import SQL_TEMPLATES, Unsupported, render_formula
from starloom_semantic.yaml_files import Entry

# Cube's rolling windows are not used: they need a time dimension in the query, and give other
# numbers without one.
_OF_LAST_DAY = """(
  SELECT {aggregate}
  FROM (
    SELECT
      unnest(array_agg({value}) FILTER (WHERE {value} IS NOT NULL)) AS amount,
      unnest(array_agg({day}) FILTER (WHERE {value} IS NOT NULL)) AS counted_on
  ) AS amounts
  WHERE counted_on = max({day})
)"""


def definition(model: SemanticModel, naming: Naming, measure: Measure) -> Entry:
    name, value = naming.measures[measure.name], measure.value
    if isinstance(value, Formula):
        sql = render_formula(value, SQL_TEMPLATES, lambda part: f"{{CUBE.{naming.measures[part]}}}")
        if not totals(model, measure):
            raise Unsupported("it reads no rows")
        type_ = "number"
    elif Facts.of(measure).is_of_last_day:
        if model.warehouse not in ("duckdb", "postgres"):
            raise Unsupported("Cube can take a cell's last day only on DuckDB and PostgreSQL")
        is_distinct = value.function == "count_distinct"
        aggregate = "count(DISTINCT amount)" if is_distinct else f"{value.function}(amount)"
        columns = {"value": reference(name), "day": reference(day_column(name))}
        sql, type_ = _OF_LAST_DAY.format(aggregate=aggregate, **columns), "number"
    else:
        sql, type_ = reference(name), str(value.function)
    format_ = number_format(measure.format) if measure.type.is_number else None
    return shown(name, measure) | {"sql": sql, "type": type_, "format": format_}


def day_column(name: str) -> str:
    return f"{name} day"


def totals(model: SemanticModel, measure: Measure) -> list[Measure]:
    """Return the totals that a formula is made of, or the measure itself if it is a total."""
    if not isinstance(measure.value, Formula):
        return [measure]
    return [each for name in measure.value.measures for each in totals(model, model.measures[name])]
