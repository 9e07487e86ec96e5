"""One turn of a schedule: wait for other runs, run, and alert."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple

from starloom import console
from starloom_scheduler.agenda import Agenda
from starloom_scheduler.alerts.sending import alert
from starloom_scheduler.clock import Clock
from starloom_scheduler.outcome import Outcome
from starloom_scheduler.process import run_in_process

_BETWEEN_LOOKS = timedelta(seconds=1)
# Each try that is turned away leaves a run in the log.
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=5), timedelta(minutes=5)


class Turn(NamedTuple):
    started: datetime
    outcome: Outcome


def take_turn(agenda: Agenda, name: str, clock: Clock) -> Turn | None:
    """None if the clock is stopped before the run comes to an end of its own."""
    if turn := _run_when_free(agenda, name, clock):
        how = "at its time limit" if turn.outcome.is_late else turn.outcome.status
        tell(agenda, clock, f"'{name}' has ended: {how}.")
        alert(agenda, name, turn.started, turn.outcome)
    return turn


def tell(agenda: Agenda, clock: Clock, message: str) -> None:
    console.say(f"{clock.now().astimezone(agenda.zone):%Y-%m-%d %H:%M:%S} {message}")


def _run_when_free(agenda: Agenda, name: str, clock: Clock) -> Turn | None:
    """The wait has the time limit too, as the other run may hang."""
    schedule, pause = agenda.schedules[name], _FIRST_PAUSE
    deadline = clock.now() + schedule.time_limit
    waited = f"It did not start within its time limit of {schedule.timeout}"
    while True:
        other = _wait_for_other_runs(agenda, name, clock, deadline)
        if clock.is_stopped:
            return None
        started = clock.now()
        if other:
            message = f"{waited}, as run {other} is under way. `starloom runs cancel` stops that."
            return Turn(started, Outcome.failure(message, is_late=True))
        tell(agenda, clock, f"'{name}' starts.")
        outcome = run_in_process(agenda, name, clock)
        if clock.is_stopped and outcome.status in ("cancelled", "killed"):
            return None
        if not _was_turned_away(agenda, outcome):
            return Turn(started, outcome)
        if clock.now() >= deadline:
            message = f"{waited}, as another run is working on the warehouse."
            return Turn(started, Outcome.failure(message, is_late=True))
        tell(agenda, clock, f"'{name}' met another run, and tries again in {pause.seconds} s.")
        clock.wait(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


def _wait_for_other_runs(agenda: Agenda, name: str, clock: Clock, deadline: datetime) -> int | None:
    """Returns the run that is still under way when the wait is over."""
    told = None
    while (other := agenda.run_under_way()) and not clock.is_stopped and clock.now() < deadline:
        if other != told:
            tell(agenda, clock, f"'{name}' waits for run {other}.")
            told = other
        clock.wait(_BETWEEN_LOOKS)
    return other


def _was_turned_away(agenda: Agenda, outcome: Outcome) -> bool:
    """While a run works in place, another may not even get to read the published model."""
    never_began = outcome.status == "failed" and outcome.id is None and not outcome.is_late
    return outcome.met_another_run or (never_began and bool(agenda.run_under_way()))
