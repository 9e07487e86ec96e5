"""Chooses names that are safe in Cube.

Cube parses a reference as Python, and makes a JavaScript parameter of each name in it.
"""

from __future__ import annotations

import keyword

from starloom.semantic import SemanticModel
from starloom_semantic.identifiers import TABLE_LENGTH, Identifiers
from starloom_semantic.omissions import offered

ALL_MEASURES, OVER_TIME, ROW = "all_measures", "measures_over_time", "fact_row"

_JAVASCRIPT_WORDS = """
    arguments case catch const constructor debugger default delete do enum eval export extends
    false function implements instanceof interface let new null package private protected public
    static super switch this throw true typeof undefined var void
"""
_CUBE_WORDS = ["cube", "view", "sql", "security_context"]
RESERVED = frozenset(
    {ALL_MEASURES, OVER_TIME, ROW, *_CUBE_WORDS, *_JAVASCRIPT_WORDS.split(), *keyword.kwlist}
)


class Naming:
    def __init__(self, model: SemanticModel) -> None:
        self.cubes = Identifiers(RESERVED, TABLE_LENGTH)
        self.tables = {name: self.cubes.new(name, "table") for name in model.tables}
        # In a join, a measure would hide a cube of the same name.
        measures = Identifiers({*RESERVED, *self.tables.values()})
        self.measures = {name: measures.new(name, "measure") for name in model.measures}
        self.fields: dict[str, dict[str, str]] = {}
        self.hierarchies: dict[str, dict[str, str]] = {}
        for name, table in model.tables.items():
            related = [self.tables[r.to] for r in model.relationships if r.table == name]
            members = Identifiers({*RESERVED, *related})
            self.fields[name] = {f.name: members.new(f.name, "field") for f in offered(table)}
            self.hierarchies[name] = {
                each.name: members.new(each.name, "hierarchy") for each in table.hierarchies
            }
