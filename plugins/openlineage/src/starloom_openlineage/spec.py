"""The shapes that OpenLineage gives its events and facets."""

from __future__ import annotations

from datetime import datetime
from importlib.metadata import version
from typing import Any, Literal

Json = dict[str, Any]
State = Literal["START", "COMPLETE", "FAIL", "ABORT"]

_PRODUCER = f"urn:starloom:{version('starloom-openlineage')}"
_SPEC = "https://openlineage.io/spec"
_FACETS = {
    "errorMessage": ("ErrorMessageRunFacet", "1-0-1"),
    "inputStatistics": ("InputStatisticsInputDatasetFacet", "1-0-0"),
    "jobType": ("JobTypeJobFacet", "2-0-4"),
    "outputStatistics": ("OutputStatisticsOutputDatasetFacet", "1-0-2"),
    "parent": ("ParentRunFacet", "1-2-0"),
    "schema": ("SchemaDatasetFacet", "1-2-0"),
}


def run_event(state: State, time: datetime, **parts: object) -> Json:
    return {
        "eventType": state,
        "eventTime": time.isoformat(),
        "producer": _PRODUCER,
        "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
        **parts,
    }


def facet(key: str, **fields: object) -> Json:
    """Returns `{key: facet}`, so that several facets can be merged."""
    name, facet_version = _FACETS[key]
    url = f"{_SPEC}/facets/{facet_version}/{name}.json#/$defs/{name}"
    return {key: {"_producer": _PRODUCER, "_schemaURL": url, **fields}}
