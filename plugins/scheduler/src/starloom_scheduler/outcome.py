"""How a scheduled run ended."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any

from starloom import Problem

_IN_THE_WAY = re.compile(r"Another run\b.* is working on |Another model has just been published")


@dataclass(frozen=True)
class Outcome:
    status: str
    """As in the run log."""
    exit_code: int
    """Of its process; below zero, the signal that ended it."""
    id: int | None
    result: dict[str, Any]
    """As `run --json` prints it; empty after a crash."""
    is_late: bool = False
    """Whether it met the schedule's time limit."""

    @classmethod
    def failure(cls, message: str, is_late: bool = False) -> Outcome:
        """Of a run that is not in the log."""
        errors = [asdict(Problem("error", "environment", message))]
        return cls("failed", 1, None, {"status": "failed", "id": None, "errors": errors}, is_late)

    @property
    def errors(self) -> list[Problem]:
        return [Problem(**each) for each in self.result.get("errors", ())]

    @property
    def warnings(self) -> list[Problem]:
        return [Problem(**each) for each in self.result.get("warnings", ())]

    @property
    def met_another_run(self) -> bool:
        return self.status == "failed" and any(
            each.category == "environment" and _IN_THE_WAY.match(each.message)
            for each in self.errors
        )
