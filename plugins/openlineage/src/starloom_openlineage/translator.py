"""Turns a run's events into OpenLineage's: the run is a job, and each pipeline a child of it."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from starloom import Event, Problem, RunInfo
from starloom_openlineage.datasets import inputs_of, output_of
from starloom_openlineage.spec import Json, State, facet, run_event

_STATES: dict[str, State] = {"ok": "COMPLETE", "cancelled": "ABORT"}


@dataclass
class _Child:
    started: datetime
    has_start_event: bool = False
    rows_written: int = 0


class Translator:
    def __init__(self, run: RunInfo, namespace: str) -> None:
        self._run, self._namespace = run, namespace
        self._job = f"{run.model}.{run.environment.lower()}" if run.environment else run.model
        self._children: dict[str, _Child] = {}

    def translate(self, event: Event) -> Iterator[Json]:
        if event.kind == "run_started":
            yield self._run_event("START", event.time)
        elif event.kind == "run_finished":
            yield from self._final_events(event.message, event.time)
        elif event.pipeline and event.phase in ("load", "transform"):
            child = self._children.setdefault(event.pipeline, _Child(event.time))
            # Only the end of a phase shows whether it had anything to do.
            if event.kind == "finished" and _did_work(event):
                child.rows_written = (event.rows or 0) if event.phase == "transform" else 0
                yield from self._start_once(event.pipeline, child)

    def _final_events(self, status: str, time: datetime) -> Iterator[Json]:
        result = self._run.result
        for name, pipeline in result.pipelines.items():
            child = self._children.get(name) or _Child(time)
            if pipeline.status == "failed":
                yield from self._start_once(name, child)
                errors = [each for each in result.errors if each.pipeline == name]
                yield self._pipeline_event("FAIL", time, name, errors)
            elif child.has_start_event:
                is_published = result.status != "failed" and pipeline.status != "not_run"
                yield self._pipeline_event("COMPLETE" if is_published else "ABORT", time, name)
        yield self._run_event(_STATES.get(status, "FAIL"), time, result.errors)

    def _start_once(self, name: str, child: _Child) -> Iterator[Json]:
        if not child.has_start_event:
            child.has_start_event = True
            yield self._pipeline_event("START", child.started, name)

    def _run_event(self, state: State, time: datetime, errors: Sequence[Problem] = ()) -> Json:
        run = {"runId": self._run.uuid, "facets": _error_facet(errors)}
        return run_event(state, time, run=run, job=self._job_of(self._job, "JOB"))

    def _pipeline_event(
        self, state: State, time: datetime, name: str, errors: Sequence[Problem] = ()
    ) -> Json:
        run, rows_read, rows_written = self._run, None, None
        if state == "COMPLETE":
            rows_read = run.result.pipelines[name].rows_read
            rows_written = self._children[name].rows_written
        parent = facet(
            "parent", run={"runId": run.uuid}, job={"namespace": self._namespace, "name": self._job}
        )
        return run_event(
            state,
            time,
            run={
                "runId": str(uuid.uuid5(uuid.UUID(run.uuid), name)),
                "facets": parent | _error_facet(errors),
            },
            job=self._job_of(f"{self._job}.{name}", "PIPELINE"),
            inputs=inputs_of(run, self._job, name, rows_read),
            outputs=[output_of(run, name, rows_written)],
        )

    def _job_of(self, name: str, kind: str) -> Json:
        facets = facet("jobType", processingType="BATCH", integration="STARLOOM", jobType=kind)
        return {"namespace": self._namespace, "name": name, "facets": facets}


def _did_work(finished: Event) -> bool:
    return bool(finished.rows) if finished.phase == "load" else finished.rows is not None


def _error_facet(errors: Sequence[Problem]) -> Json:
    message = "\n".join(map(str, errors))
    return facet("errorMessage", message=message, programmingLanguage="PYTHON") if errors else {}
