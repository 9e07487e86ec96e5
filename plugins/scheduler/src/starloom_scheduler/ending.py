"""Ends a run's process, and all that it has started."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

import psutil  # type: ignore[import-untyped]

_SECONDS_TO_DIE = 10


def end(process: subprocess.Popen[bytes], ask: Callable[[], object], seconds: float) -> None:
    """It is asked to stop, and has so many `seconds` for that. What is left then is killed."""
    # Once the run has gone, nothing shows which processes were its own.
    family = _with_descendants([psutil.Process(process.pid)])
    ask()
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    for each in _with_descendants(family):
        with suppress(psutil.Error):
            each.kill()
    if sys.platform != "win32":
        # A group also has the processes whose parents ended earlier. A tap leads one of its own.
        for each in family:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(each.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # A read from a dead disk outlasts even a kill.
        process.wait(_SECONDS_TO_DIE)


def _with_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    found = list(processes)
    for each in processes:
        with suppress(psutil.Error):
            found += each.children(recursive=True)
    return found
