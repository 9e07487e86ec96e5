"""Builds the files that a dbt project needs besides its semantic models."""

from __future__ import annotations

import os
from functools import reduce
from pathlib import Path

from sqlglot import exp

from starloom.semantic import SemanticModel, Table
from starloom.sql import Node, column, named, select
from starloom_semantic.facts import stored
from starloom_semantic.metricflow.jinja import escaped
from starloom_semantic.metricflow.naming import ALL_TIME, Naming
from starloom_semantic.metricflow.semantic_models import NO_DAY
from starloom_semantic.yaml_files import Entry

_SPINE_DAY = "date_day"


def settings(name: str) -> Entry:
    return {"name": name, "profile": name, "flags": {"send_anonymous_usage_stats": False}}


def duckdb_profile(name: str, file: str, database: str, folder: Path) -> Entry:
    """dbt keeps its views in a file of its own, because every run replaces the warehouse's file."""
    try:
        file = Path(os.path.relpath(file, folder)).as_posix()
    except ValueError:  # On Windows, a file on another drive has no relative path.
        file = Path(file).as_posix()
    warehouse = {"path": escaped(file.replace("'", "''")), "alias": database, "read_only": True}
    output = {
        "type": "duckdb",
        "path": "dbt_views.duckdb",
        "attach": [warehouse],
        # With a short time spine, DuckDB would otherwise choose a join that is ten times slower.
        "settings": {"merge_join_threshold": 0},
    }
    return {name: {"target": "duckdb", "outputs": {"duckdb": output}}}


def sources(model: SemanticModel, naming: Naming, database: str | None) -> list[Entry]:
    schemas: dict[str, list[Entry]] = {}
    for table in model.tables.values():
        entry = {"name": naming.tables[table.name], "identifier": escaped(table.stored)}
        schemas.setdefault(table.schema, []).append(entry)
    return [
        {
            "name": _source(naming, schema),
            "database": escaped(database),
            "schema": schema,
            "quoting": {"identifier": True},
            "tables": tables,
        }
        for schema, tables in schemas.items()
    ]


def source_call(naming: Naming, table: Table) -> str:
    return f"{{{{ source('{_source(naming, table.schema)}', '{naming.tables[table.name]}') }}}}"


def spine_query(model: SemanticModel) -> Node:
    """The coarsest grain is always NULL, like the day of undated rows, so all rows group as one."""
    days = [
        select([named(column(table.field(table.date).stored), _SPINE_DAY)], stored(table))
        for table in model.tables.values()
        if table.date
    ]
    today: exp.Query = exp.Select(expressions=[named(exp.CurrentDate(), _SPINE_DAY)])
    rows = reduce(exp.union, days[1:], days[0] if days else today)
    return select([_SPINE_DAY, named(NO_DAY.copy(), ALL_TIME)], rows)


def spine_properties(name: str) -> Entry:
    return {
        "name": name,
        "time_spine": {
            "standard_granularity_column": _SPINE_DAY,
            "custom_granularities": [{"name": ALL_TIME}],
        },
        "columns": [{"name": _SPINE_DAY, "granularity": "day"}, {"name": ALL_TIME}],
    }


def _source(naming: Naming, schema: str) -> str:
    return f"{naming.project}_{schema}"
