"""Carries out one scheduled run: it waits for other runs, runs the model, and sends the alerts."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple

from starloom import console
from starloom_scheduler.alerts.sending import alert
from starloom_scheduler.clock import Clock
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.outcome import Outcome
from starloom_scheduler.process import run_in_process

_POLL_INTERVAL = timedelta(seconds=1)
# The pauses grow, because each refused try leaves a failed run in the log.
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=5), timedelta(minutes=5)


class ScheduledRun(NamedTuple):
    started: datetime
    outcome: Outcome


def run_schedule(model: ScheduledModel, name: str, clock: Clock) -> ScheduledRun | None:
    """Returns None if the scheduler is stopped before the run has ended by itself."""
    finished = _run_when_free(model, name, clock)
    if finished:
        how = "at its time limit" if finished.outcome.timed_out else finished.outcome.status
        log(model, clock, f"'{name}' has ended: {how}.")
        alert(model, name, finished.started, finished.outcome)
    return finished


def log(model: ScheduledModel, clock: Clock, message: str) -> None:
    console.say(f"{clock.now().astimezone(model.zone):%Y-%m-%d %H:%M:%S} {message}")


def _run_when_free(model: ScheduledModel, name: str, clock: Clock) -> ScheduledRun | None:
    """The schedule's time limit also applies to the wait, because the other run may hang."""
    schedule, pause = model.schedules[name], _FIRST_PAUSE
    deadline = clock.now() + schedule.time_limit
    waited = f"It did not start within its time limit of {schedule.timeout}"
    while True:
        other = _wait_for_other_runs(model, name, clock, deadline)
        if clock.is_stopped:
            return None
        started = clock.now()
        if other:
            message = f"{waited}, as run {other} is under way. `starloom runs cancel` stops that."
            return ScheduledRun(started, Outcome.failure(message, timed_out=True))
        log(model, clock, f"'{name}' starts.")
        outcome = run_in_process(model, name, clock)
        if clock.is_stopped and outcome.status in ("cancelled", "killed"):
            return None
        if not _was_locked_out(model, outcome):
            return ScheduledRun(started, outcome)
        if clock.now() >= deadline:
            message = f"{waited}, as another run is working on the warehouse."
            return ScheduledRun(started, Outcome.failure(message, timed_out=True))
        log(model, clock, f"'{name}' met another run, and tries again in {pause.seconds} s.")
        clock.wait(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


def _wait_for_other_runs(
    model: ScheduledModel, name: str, clock: Clock, deadline: datetime
) -> int | None:
    """Returns the run that is still under way when the wait is over."""
    announced = None
    while (other := model.run_under_way()) and not clock.is_stopped and clock.now() < deadline:
        if other != announced:
            log(model, clock, f"'{name}' waits for run {other}.")
            announced = other
        clock.wait(_POLL_INTERVAL)
    return other


def _was_locked_out(model: ScheduledModel, outcome: Outcome) -> bool:
    """During an offline run, another may fail before it can even read the published model."""
    never_began = outcome.status == "failed" and outcome.id is None and not outcome.timed_out
    return outcome.met_another_run or (never_began and bool(model.run_under_way()))
