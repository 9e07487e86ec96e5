"""Runs the published model in a child process, so that a crash cannot end the scheduler."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import psutil  # type: ignore[import-untyped]

from starloom import Problem, RunRecord, StarloomError
from starloom_scheduler.clock import POLL_SECONDS, Clock
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.outcome import Outcome

_SECONDS_TO_STOP, _SECONDS_TO_STOP_WHEN_LATE, _SECONDS_TO_DIE = 60, 10, 10
_NEW_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # Windows has no sessions.


def run_in_process(model: ScheduledModel, name: str, clock: Clock) -> Outcome:
    run = _Run(model, name)
    try:
        exit_code, printed = run.call(clock)
    except (OSError, ValueError) as error:
        return Outcome.failure(f"Its process cannot be started: {error}.")
    return run.outcome(exit_code, _result_in(printed))


class _Run:
    def __init__(self, model: ScheduledModel, name: str) -> None:
        self._schedule, self._log = model.schedules[name], model.project.runs()
        self._trigger, self._last_before = f"schedule {name}", max(self._log.ids(), default=0)
        # With -P, no file in the working folder is taken for a module.
        self._command = [sys.executable, "-P", "-m", "starloom", "run", "--published", "--json"]
        self._command += [f"--trigger={self._trigger}", *model.model_options]
        self._command += self._schedule.run.arguments
        self._started, self._timed_out = datetime.now(UTC), False

    def call(self, clock: Clock) -> tuple[int, str]:
        """A run that is killed cannot remove its temporary files, which may hold credentials."""
        with (
            tempfile.TemporaryDirectory(prefix="starloom-", ignore_cleanup_errors=True) as scratch,
            tempfile.TemporaryFile() as output,
        ):
            # In its own session it does not get Ctrl-C, so only the scheduler tells it to stop.
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                env=os.environ | {"TMPDIR": scratch},
                start_new_session=True,
                creationflags=_NEW_GROUP,
            )
            self._watch(process, clock)
            output.seek(0)
            exit_code = 1 if process.returncode is None else process.returncode
            return exit_code, output.read().decode(errors="replace")

    def outcome(self, exit_code: int, result: dict[str, Any]) -> Outcome:
        id_ = result.get("id") if result else self._id()
        record = self._log.get(id_) if id_ in self._log.ids() else None
        status = record.status if record else result.get("status", "killed")
        result = result or (record.result if record else {})
        if not self._timed_out or status == "ok":
            return Outcome(status, exit_code, record.id if record else None, result)
        late = f"The run was ended at its time limit of {self._schedule.timeout}."
        with suppress(StarloomError, OSError):
            record = record or self._record_timeout()
            problem = Problem("error", "environment", late + self._unfinished_work(record.id))
            record = self._log.add_error(record.id, problem)
            return Outcome(record.status, 1, record.id, record.result, timed_out=True)
        return Outcome.failure(late, timed_out=True)

    def _record_timeout(self) -> RunRecord:
        """Log a run that hung before it could log itself, such as while reading the model."""
        action = shlex.join(["run", "--published", *self._schedule.run.flags])
        record = RunRecord(self._log.new_id(), self._started, self._trigger, action, "failed", 0)
        self._log.save(record)
        return record

    def _watch(self, process: subprocess.Popen[bytes], clock: Clock) -> None:
        deadline = time.monotonic() + self._schedule.time_limit.total_seconds()
        while not clock.is_stopped and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
                return
        if clock.is_stopped:
            # On Windows, to terminate is to kill.
            ask = partial(self._cancel, process) if os.name == "nt" else process.terminate
            _end(process, ask, _SECONDS_TO_STOP)
        else:
            self._timed_out = True
            _end(process, partial(self._cancel, process), _SECONDS_TO_STOP_WHEN_LATE)

    def _cancel(self, process: subprocess.Popen[bytes]) -> None:
        """A signal can be ignored, but a run that is cancelled in its log does not publish."""
        with suppress(StarloomError, OSError):
            if id_ := self._id():
                self._log.cancel(id_, wait=False)
                return
        process.kill()

    def _id(self) -> int | None:
        """Find the run in the log. A refused try of the same schedule may be there too."""
        newer = (self._log.get(id_) for id_ in self._log.ids() if id_ > self._last_before)
        own = [each for each in newer if each.trigger == self._trigger]
        first = min(own, key=lambda each: (each.status == "failed", each.id), default=None)
        return first.id if first else None

    def _unfinished_work(self, id_: int) -> str:
        phases = [
            each for each in self._log.entries(id_) if each["kind"] in ("started", "finished")
        ]
        last = {(each["phase"], each["pipeline"]): each["kind"] for each in phases}
        left = [f"the {phase} of '{name}'" for (phase, name), k in last.items() if k == "started"]
        return f" It had not finished {', '.join(left)}." if left else ""


def _result_in(printed: str) -> dict[str, Any]:
    """A plugin may have printed something before the JSON result."""
    with suppress(ValueError):
        result: dict[str, Any] = json.loads("{" + f"\n{printed}".rpartition("\n{")[2])
        return result if "status" in result else {}
    return {}


def _end(process: subprocess.Popen[bytes], ask: Callable[[], object], seconds: float) -> None:
    """Ask the run to stop, wait up to `seconds`, and then kill it and all that it has started."""
    # Once the run has gone, nothing shows which processes were its own.
    family = _with_descendants([psutil.Process(process.pid)])
    ask()
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    for each in _with_descendants(family):
        with suppress(psutil.Error):
            each.kill()
    if sys.platform != "win32":
        # Killing the groups also reaches orphaned processes. A Singer tap has its own group.
        for each in family:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(each.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # A kill cannot end a read from a dead disk.
        process.wait(_SECONDS_TO_DIE)


def _with_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    found = list(processes)
    for each in processes:
        with suppress(psutil.Error):
            found += each.children(recursive=True)
    return found
