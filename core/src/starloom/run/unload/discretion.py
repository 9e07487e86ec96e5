"""Keeps an `unload` from writing into the run log the values that it is to remove."""

from __future__ import annotations

import re
from typing import Any

from starloom.run.guards import MASK
from starloom.runlog.log import Status
from starloom.runlog.recorder import Recorder


class DiscreetRecorder(Recorder):
    """It logs no SQL, and each problem only up to where it may start to quote a value."""

    def note_sql(self, sql: str) -> None:
        pass

    def write(self, entry: dict[str, Any]) -> None:
        if problem := entry.get("problem"):
            entry = cut_before_values(entry) | {"problem": cut_before_values(problem)}
        super().write(entry)

    def end(self, status: Status, result: dict[str, Any], has_kept_rows: bool) -> None:
        problems = {
            kind: list(map(cut_before_values, result[kind])) for kind in ("errors", "warnings")
        }
        super().end(status, result | problems | {"notes": []}, has_kept_rows)


def cut_before_values(problem: dict[str, Any]) -> dict[str, Any]:
    return problem | {"message": re.sub(r"""(?s)(['"]|(?<=:)\s).*""", MASK, problem["message"])}
