"""What a run tells its listeners."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from starloom.errors import Problem

EventKind = Literal["run_started", "started", "progress", "finished", "problem", "run_finished"]
Phase = Literal["load", "transform"]


@dataclass(frozen=True)
class Event:
    """One thing that happened. `started`, `progress` and `finished` are about a pipeline's
    phase."""

    kind: EventKind
    pipeline: str | None = None
    phase: Phase | None = None
    rows: int | None = None
    seconds: float | None = None
    message: str = ""
    problem: Problem | None = None
    pipelines: tuple[str, ...] = ()
