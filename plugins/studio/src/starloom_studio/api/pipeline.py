"""A pipeline's steps, and the rows after each."""

from typing import Any

from starlette.responses import Response

from starloom import ModelError, StepInfo
from starloom_studio.api import ApiRequest, rows
from starloom_studio.api.model import described
from starloom_studio.studio import Studio

_SHOWN_ROWS, _DOWNLOADED_ROWS = 250, 100_000


class PipelineRequest(ApiRequest):
    pipeline: str


class PreviewRequest(PipelineRequest):
    step: int | None = None
    where: list[str] = []
    order_by: list[str] = []
    format: rows.FileFormat | None = None


def steps(studio: Studio, request: PipelineRequest) -> list[dict[str, Any]]:
    name = request.pipeline
    return shown(studio.cached(f"steps/{name}", lambda: studio.project.steps(name)))


def shown(found: list[StepInfo]) -> list[dict[str, Any]]:
    return [vars(each) | {"columns": described(each.columns)} for each in found]


def preview(studio: Studio, request: PreviewRequest) -> dict[str, Any] | Response:
    found = studio.project.preview(
        request.pipeline,
        step=request.step,
        where=" AND ".join(f"({each})" for each in request.where),
        order_by=request.order_by,
        limit=_DOWNLOADED_ROWS if request.format else _SHOWN_ROWS,
    )
    (step,) = found.steps
    if request.format and step.has_more:
        raise ModelError(
            f"There are more than {_DOWNLOADED_ROWS:,} rows. Filter them, or use `starloom query`."
        )
    if request.format:
        return rows.download(step.rows.to_reader(), request.format)
    notes = [f"Only the first {n:,} rows of {name} were read." for name, n in found.sampled.items()]
    notes += [f"A lookup in {name} is NULL until a run fetches it." for name in found.unanswered]
    notes += [each.message for each in found.warnings]
    return rows.grid(step.rows, step.has_more) | {
        "is_from_warehouse": found.is_from_warehouse,
        "notes": notes,
    }
