"""The measures and columns of the semantic layer, and reports on them."""

from typing import Any

import pyarrow as pa
from starlette.responses import Response

from starloom.semantic import Formula, Labelled, Measure, SemanticModel, Table
from starloom_studio.api import ApiRequest, rows
from starloom_studio.studio import Studio

_SHOWN_ROWS = 5_000


class ReportRequest(ApiRequest):
    measure: list[str] = []
    by: list[str] = []
    where: list[str] = []
    role: str | None = None
    user: str | None = None
    format: rows.FileFormat | None = None


def semantics(studio: Studio) -> dict[str, Any]:
    model = studio.cached("semantics", studio.project.semantic_model)
    tables = [each for each in model.tables.values() if not each.hidden]
    return {
        "measures": [
            *(_measure(model, each) for each in model.measures.values() if not each.hidden),
            *(each for table in tables for each in _summaries(model, table)),
        ],
        "columns": [each for table in tables for each in _columns(table)],
        "roles": [
            {"name": role.name, "needs_user": any(f.flag is None for f in role.rows.values())}
            for role in model.roles.values()
        ],
    }


def report(studio: Studio, request: ReportRequest) -> dict[str, Any] | Response:
    with studio.project.reporting(
        request.measure, request.by, request.where, role=request.role, user=request.user
    ) as found:
        if request.format:
            return rows.download(found.batches(), request.format, found.formats)
        table = _first_rows(found.batches(), _SHOWN_ROWS + 1)
        shown = rows.grid(table[:_SHOWN_ROWS], len(table) > _SHOWN_ROWS)
        return shown | {"notes": found.warnings, "measures": len(request.measure)}


def _first_rows(reader: pa.RecordBatchReader, count: int) -> pa.Table:
    batches = []
    for batch in reader:
        batches.append(batch)
        if sum(map(len, batches)) >= count:
            break
    return pa.Table.from_batches(batches, reader.schema)


def _measure(model: SemanticModel, measure: Measure) -> dict[str, Any]:
    choice = _choice(measure, model.tables[measure.table].label, measure.name)
    return choice | {"reaches": sorted(_reached(model, measure))}


def _reached(model: SemanticModel, measure: Measure) -> set[str]:
    """The tables whose columns can break the measure down."""
    if not isinstance(measure.value, Formula):
        return set(model.paths(measure.table, measure.value.using))
    parts = (_reached(model, model.measures[name]) for name in measure.value.measures)
    return set(model.tables).intersection(*parts)


def _summaries(model: SemanticModel, table: Table) -> list[dict[str, Any]]:
    reaches = list(model.paths(table.name))
    return [
        _choice(each, table.label, f"{table.name}.{each.name}")
        | {"how": each.summarize, "reaches": reaches}
        for each in table.fields
        if each.summarize and not each.hidden
    ]


def _columns(table: Table) -> list[dict[str, Any]]:
    """A hierarchy has no type, and cannot be filtered."""
    types = {each.name: str(each.type) for each in table.fields}
    return [
        _choice(each, table.label, f"{table.name}.{each.name}")
        | {"path": [table.name, each.name], "type": types.get(each.name)}
        for each in (*table.fields, *table.hierarchies)
        if not each.hidden
    ]


def _choice(item: Labelled, group: str, name: str) -> dict[str, Any]:
    return {"name": name, "label": item.label, "group": group, "description": item.description}
