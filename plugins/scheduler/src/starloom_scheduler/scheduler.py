"""Runs each schedule when it is due, one at a time, until it is stopped."""

from __future__ import annotations

import gc
import traceback
from contextlib import suppress
from datetime import datetime, timedelta

from starloom import StarloomError, names
from starloom_scheduler.clock import Clock
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.scheduled_run import log, run_schedule
from starloom_scheduler.state import SchedulerState, locked_state
from starloom_scheduler.times import next_time

_POLL_INTERVAL = timedelta(seconds=1)
_RELOAD_INTERVAL = timedelta(minutes=1)
"""The model is read again this often, as a publish from another machine is not in our run log."""


def serve(model: ScheduledModel, clock: Clock) -> None:
    with locked_state(model.project.runs().folder.parent) as state:
        _Scheduler(model, state, clock).serve()


class _Scheduler:
    def __init__(self, model: ScheduledModel, state: SchedulerState, clock: Clock) -> None:
        self._model, self._state, self._clock = model, state, clock
        self._log_folder = model.project.runs().folder
        self._due: dict[str, datetime] = {}
        self._read_at, self._log_changed = clock.now(), -1
        self._last_error = ""

    def serve(self) -> None:
        self._plan()
        self._announce()
        while not self._clock.is_stopped:
            try:
                self._step()
            except Exception as error:  # Tomorrow's run may still succeed.
                self._warn_once("The scheduler goes on after an error", error)
                self._clock.wait(_RELOAD_INTERVAL)
        self._log("The scheduler has stopped.")

    def _step(self) -> None:
        # Reading the model opens the warehouse, which an offline run needs for itself.
        if self._may_be_outdated() and not self._model.run_under_way():
            self._reload()
        name = min(self._due, key=self._due.__getitem__, default=None)
        left = _POLL_INTERVAL if name is None else self._due[name] - self._clock.now()
        if name is None or left > timedelta():
            self._clock.wait(min(left, _POLL_INTERVAL))
        elif finished := run_schedule(self._model, name, self._clock):
            self._state.mark_served(name, finished.started)
            self._plan()

    def _may_be_outdated(self) -> bool:
        before, now = self._log_changed, self._clock.now()
        with suppress(OSError):
            self._log_changed = self._log_folder.stat().st_mtime_ns
        return self._log_changed != before or abs(now - self._read_at) >= _RELOAD_INTERVAL

    def _reload(self) -> None:
        """If the model cannot be read, the old schedules stay, and their runs send alerts."""
        self._read_at, rules = self._clock.now(), self._rules
        gc.collect()  # A model has many reference cycles, and automatic collection is rare.
        try:
            self._model = ScheduledModel(self._model.project, self._model.project.about())
        except Exception as error:
            self._warn_once("Cannot read the published model, so its schedules stay", error)
            return
        self._last_error = ""
        if self._rules != rules:
            self._plan()
            self._announce()

    @property
    def _rules(self) -> dict[str, str]:
        zone = self._model.about.timezone
        return {name: f"{each.when} in {zone}" for name, each in self._model.schedules.items()}

    def _plan(self) -> None:
        self._state.set_rules(self._rules, self._clock.now())
        self._due = {
            name: next_time(each, self._model.zone, self._state.served(name))
            for name, each in self._model.schedules.items()
        }

    def _announce(self) -> None:
        model = self._model
        self._log(f"Serving {names.counted(len(self._due), 'schedule')} of {model.about.name}.")
        for name, due in self._due.items():
            verb = "is" if due > self._clock.now() else "was"
            self._log(f"'{name}' {verb} due at {due.astimezone(model.zone):%Y-%m-%d %H:%M:%S}.")
        with suppress(StarloomError):
            for warning in model.warnings():
                self._log(f"warning: {warning}")

    def _warn_once(self, what: str, error: Exception) -> None:
        """An error that repeats is logged only once."""
        is_explained = isinstance(error, StarloomError | OSError)
        why = str(error) if is_explained else "".join(traceback.format_exception(error))
        if why != self._last_error:
            self._log(f"warning: {what}: {why}")
        self._last_error = why

    def _log(self, message: str) -> None:
        log(self._model, self._clock, message)
