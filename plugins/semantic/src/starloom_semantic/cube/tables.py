"""Builds the cube of a table, with its dimensions and hierarchies.

It has no measures, because Cube would join one table's measures to another's, and miss the rows
that have no match.
"""

from __future__ import annotations

from sqlglot import exp

from starloom.semantic import Field, Table
from starloom.sql import identifier
from starloom_semantic.cube.naming import Naming
from starloom_semantic.cube.text import escaped, number_format, shown
from starloom_semantic.facts import Layout
from starloom_semantic.yaml_files import Entry

_TYPES = {
    "integer": "number", "decimal": "number", "float": "number", "boolean": "boolean",
    "date": "time", "timestamp": "time", "timestamptz": "time",
}  # fmt: skip


def table_cube(layout: Layout, naming: Naming, table: Table) -> Entry:
    model, rows, fields = layout.model, layout.rows(table.name), naming.fields[table.name]
    return shown(naming.tables[table.name], table) | {
        "sql_table" if isinstance(rows, exp.Table) else "sql": escaped(layout.sql(rows)),
        "joins": [
            join(
                table.field(each.field).stored,
                naming.tables[each.to],
                model.tables[each.to].field(each.to_field).stored,
            )
            for each in model.relationships
            if each.table == table.name and each.active
        ],
        "dimensions": [_dimension(name, table.field(field)) for field, name in fields.items()],
        "hierarchies": [
            shown(naming.hierarchies[table.name][each.name], each)
            | {"description": None, "levels": [fields[level] for level in each.levels]}
            for each in table.hierarchies
        ],
    }


def join(own: str, cube: str, related: str) -> Entry:
    condition = f"{reference(own)} = {reference(related, cube)}"
    return {"name": cube, "relationship": "many_to_one", "sql": condition}


def reference(column: str, cube: str = "CUBE") -> str:
    return f"{{{cube}}}.{escaped(identifier(column).sql())}"


def _dimension(name: str, field: Field) -> Entry:
    value = reference(field.stored)
    return shown(name, field) | {
        "sql": f"CAST({value} AS TIMESTAMP)" if field.type.kind == "date" else value,
        "type": _TYPES.get(field.type.kind, "string"),
        "format": number_format(field.format) if field.type.is_number else None,
    }
