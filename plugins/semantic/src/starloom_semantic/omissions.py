"""Warns of the parts of a model that some formats cannot express."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from starloom import names
from starloom.semantic import Field, Labelled, SemanticModel, Table, Total


def features(model: SemanticModel) -> dict[str, list[str]]:
    """Map each optional feature to the names of the things in the model that use it."""
    fields = offered_fields(model)
    hierarchies = {
        f"{table.name}.{each.name}": each
        for table in model.tables.values()
        for each in table.hierarchies
    }
    things: dict[str, Labelled] = {**model.tables, **fields, **hierarchies, **model.measures}
    totals = [each.value for each in model.measures.values() if isinstance(each.value, Total)]
    used = {relationship for each in totals for relationship in each.using}
    return {
        "translations": [name for name, each in things.items() if each.labels],
        "folders": [name for name, each in things.items() if each.folder],
        "formats": [name for name, each in (fields | dict(model.measures)).items() if each.format],
        "hidden marks": [name for name, each in things.items() if each.hidden],
        "sort orders": [name for name, each in fields.items() if each.sort_by],
        "member properties": [name for name, each in fields.items() if each.property_of],
        "totals of columns": [name for name, f in fields.items() if f.summarize and not f.hidden],
        "hierarchies": list(hierarchies),
        "modules": list(model.modules),
        "inactive relationships that no measure uses": [
            f"{each.table}.{each.name}"
            for each in model.relationships
            if not each.active and each not in used
        ],
    }


def omissions(tool: str, lacking: Mapping[str, list[str]]) -> Iterator[str]:
    for feature, owners in lacking.items():
        if owners:
            yield f"The export to {tool} leaves out {feature}: {names.listed(owners)}."


def offered_fields(model: SemanticModel) -> dict[str, Field]:
    return {
        f"{table.name}.{each.name}": each
        for table in model.tables.values()
        for each in offered(table)
    }


def offered(table: Table) -> list[Field]:
    """Return the fields for readers, without those that only joins and measures use."""
    levels = {level for each in table.hierarchies for level in each.levels}
    return [f for f in table.fields if f.name in levels or not (f.is_added and f.hidden)]
