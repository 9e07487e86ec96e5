"""What a pipeline reads and writes, named as other producers name the same tables."""

from __future__ import annotations

import re
from pathlib import PurePath
from urllib.parse import quote

from starloom import RunInfo
from starloom_openlineage.spec import Json, facet

_SERVER = re.compile(r"(\w+)://([^/?]*)/?([^/?]*)")
_SCHEMES = {"postgresql": "postgres"}
_PORTS = {"postgres": 5432}


def inputs_of(run: RunInfo, job: str, pipeline: str, rows_read: int | None) -> list[Json]:
    """A source is known only by its name in the model, so its namespace includes the job's name."""
    flow, tables = run.flows[pipeline], list[Json]()
    if flow.source:
        namespace = f"{flow.source_type}://{quote(job, safe='')}/{quote(flow.source, safe='')}"
        tables = [{"namespace": namespace, "name": n} for n in flow.source_tables or [flow.source]]
    if len(tables) == 1 and rows_read is not None:
        tables[0]["inputFacets"] = facet("inputStatistics", rowCount=rows_read)
    return tables + [_result(run, each) for each in flow.uses if each in run.flows]


def output_of(run: RunInfo, pipeline: str, rows_written: int | None) -> Json:
    dataset = _result(run, pipeline)
    if rows_written is not None:
        dataset["outputFacets"] = facet("outputStatistics", rowCount=rows_written)
    return dataset


def table_name(warehouse: str, schema: str, table: str) -> Json:
    """`warehouse` is a server's URL, or else the path of a DuckDB file."""
    if not (match := _SERVER.match(warehouse)):
        name = f"{PurePath(warehouse).stem}.{schema}.{table}"
        return {"namespace": f"duckdb://{warehouse}", "name": name}
    scheme, host, database = _SCHEMES.get(match[1], match[1]), match[2], match[3]
    if scheme in _PORTS and not re.search(r":\d+$", host):
        host += f":{_PORTS[scheme]}"
    name = ".".join(filter(None, (database, schema, table)))
    return {"namespace": f"{scheme}://{host}", "name": name.lower() if scheme == "trino" else name}


def _result(run: RunInfo, pipeline: str) -> Json:
    flow = run.flows[pipeline]
    dataset = table_name(run.result.warehouse or "", run.result.schema, flow.table)
    if fields := [{"name": each.name, "type": str(each.type)} for each in flow.columns]:
        dataset["facets"] = facet("schema", fields=fields)
    return dataset
