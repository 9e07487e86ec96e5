"""Builds a view for each module, and a second one if the module has measures over time."""

from __future__ import annotations

from collections.abc import Iterator

from starloom.semantic import SemanticModel
from starloom_semantic.cube.fact_cubes import FactCube
from starloom_semantic.cube.naming import ALL_MEASURES, OVER_TIME, RESERVED, Naming
from starloom_semantic.cube.text import escaped
from starloom_semantic.identifiers import Identifiers
from starloom_semantic.yaml_files import Entry


def views(
    model: SemanticModel, naming: Naming, module: str, cubes: list[FactCube]
) -> Iterator[Entry]:
    tables, before = model.modules[module], list[str]()
    for cube in cubes:
        measures = [m.name for m in cube.measures if m.table in tables and not m.hidden]
        if cube.name not in (ALL_MEASURES, OVER_TIME) or measures == before:
            continue
        title = f"{module} over Time" if before else module
        before = measures
        includes = [naming.measures[name] for name in measures]
        aliases = Identifiers({*RESERVED, *includes})
        parts: list[Entry] = [{"join_path": cube.name, "includes": includes}]
        for name in cube.tables(model):
            members = _members(model, naming, name, aliases) if name in tables else []
            if members:
                join_path = f"{cube.name}.{naming.tables[name]}"
                parts.append({"join_path": join_path, "includes": members})
        yield {"name": naming.cubes.new(title, "view"), "title": escaped(title), "cubes": parts}


def _members(model: SemanticModel, naming: Naming, name: str, aliases: Identifiers) -> list[Entry]:
    table = model.tables[name]
    hierarchies = [each for each in table.hierarchies if not each.hidden]
    levels = {level for each in hierarchies for level in each.levels}
    members = {
        field: member
        for field, member in naming.fields[name].items()
        if field in levels or not table.field(field).hidden
    }
    found = [*members.items(), *((h.name, naming.hierarchies[name][h.name]) for h in hierarchies)]
    return [
        {"name": member, "alias": aliases.new(f"{name} {title}", "field")}
        for title, member in found
        if not table.hidden
    ]
