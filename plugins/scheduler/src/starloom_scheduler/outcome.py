"""How a scheduled run ended."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any

from starloom import Problem

_LOCK_MESSAGE = re.compile(r"Another run\b.* is working on |Another model has just been published")


@dataclass(frozen=True)
class Outcome:
    status: str
    """The status that the run log shows."""
    exit_code: int
    """The exit code of its process. A negative one is the signal that ended it."""
    id: int | None
    result: dict[str, Any]
    """The result as `run --json` prints it. It is empty after a crash."""
    timed_out: bool = False
    """Whether it reached the schedule's time limit."""

    @classmethod
    def failure(cls, message: str, timed_out: bool = False) -> Outcome:
        """The outcome of a run that failed before it got into the run log."""
        errors = [asdict(Problem("error", "environment", message))]
        return cls("failed", 1, None, {"status": "failed", "id": None, "errors": errors}, timed_out)

    @property
    def errors(self) -> list[Problem]:
        return [Problem(**each) for each in self.result.get("errors", ())]

    @property
    def warnings(self) -> list[Problem]:
        return [Problem(**each) for each in self.result.get("warnings", ())]

    @property
    def met_another_run(self) -> bool:
        return self.status == "failed" and any(
            each.category == "environment" and _LOCK_MESSAGE.match(each.message)
            for each in self.errors
        )
