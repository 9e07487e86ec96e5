"""What a run tells its listeners."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from starloom.errors import Problem

if TYPE_CHECKING:
    from starloom.plugin.relation import Column
    from starloom.plugin.results import RunResult
    from starloom.plugin.section import Section

EventKind = Literal[
    "run_started", "started", "progress", "finished", "problem", "rejected", "run_finished"
]
Phase = Literal["load", "transform", "script"]


@dataclass(frozen=True)
class Flow:
    """A pipeline's dataset lineage, which says where its rows come from and where they go."""

    table: str
    """The name of the pipeline's result, in the schema of the results."""
    uses: tuple[str, ...]
    """The pipelines that it reads."""
    source: str | None = None
    """The name of the source that it loads from, if it has one."""
    source_type: str | None = None
    """The type of that source, such as `csv`."""
    source_tables: tuple[str, ...] = ()
    """The tables that it reads from that source."""
    columns: tuple[Column, ...] = ()
    """The columns of its result. They are known once the run has published."""


@dataclass
class RunInfo:
    """The run that an event belongs to."""

    model: str
    """The name of the model."""
    environment: str | None
    """The environment that the run uses, if one was chosen."""
    trigger: str
    """What started the run, such as `command`, `python` or `schedule NAME`."""
    sections: Mapping[str, Section]
    """The top-level keys that plugins have added to the model."""
    flows: dict[str, Flow]
    """The dataset lineage of each pipeline in the model."""
    result: RunResult
    """The result so far. It is complete at `run_finished`."""
    uuid: str = field(default_factory=lambda: str(uuid.uuid4()))
    """An identifier that no other run has."""


@dataclass(frozen=True)
class Event:
    """Something that happened during a run."""

    kind: EventKind
    """What happened. The kinds `started`, `progress` and `finished` are about one phase of a
    pipeline, or about a script."""
    pipeline: str | None = None
    """The pipeline or the script that the event is about."""
    phase: Phase | None = None
    """Whether the event is about a load, a transform or a script."""
    rows: int | None = None
    """How many rows were read, written or rejected."""
    seconds: float | None = None
    """How long the finished work took."""
    message: str = ""
    """Text to show. For `run_finished`, it is the run's status or `cancelled`."""
    problem: Problem | None = None
    """The error or warning that a `problem` event reports."""
    pipelines: tuple[str, ...] = ()
    """The pipelines that a `run_started` event announces."""
    rejects: tuple[Mapping[str, Any], ...] = ()
    """The first thousand rows that a `rejected` event reports."""
    time: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)
    """When the event happened, in UTC."""
    run: RunInfo | None = field(default=None, compare=False, repr=False)
    """The run that the event belongs to."""

    def to_dict(self) -> dict[str, Any]:
        """Return the event as JSON values, without its run and its empty fields."""
        parts = {"time": self.time.isoformat(), "kind": self.kind} | {
            name: value for name, value in vars(self).items() if name not in ("time", "run")
        }
        parts["problem"] = self.problem and asdict(self.problem)
        return {name: value for name, value in parts.items() if value not in (None, "", ())}
