"""Gets the values for a step's inputs: from the cache, and else from the service."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from starloom import names
from starloom.compile.plan import Asking
from starloom.errors import EnvironmentFailure
from starloom.plugin.external import lifetime
from starloom.plugin.results import Calls
from starloom.plugin.service import Unanswered
from starloom.run.external.cache import Cache, digest
from starloom.run.external.caller import Batch, Caller

FAILED = 0
"""When an input without an answer counts as fetched: so long ago that it is due at once."""

Inputs = Callable[[], Iterator[list[Sequence[str]]]]
"""Reads the inputs afresh, some at a time. Each is its digest, and then its values."""


@dataclass
class _Input:
    id: str
    values: Sequence[str]
    questions: list[tuple[str, Any]]


def expired_by(asking: Asking, now: float) -> int:
    """What was fetched then, or earlier, is to be asked for again."""
    return max(FAILED, math.floor(now - (lifetime(asking.step, asking.service) or now)))


def service_of(asking: Asking) -> str:
    """What the cache files its answers under."""
    return digest([asking.step.type, asking.service.name, asking.service.identity()])


def questions_about(asking: Asking, values: Sequence[str]) -> list[tuple[str, Any]]:
    """Each comes after its digest."""
    if not any(value.strip() for value in values):
        return []
    return [(digest(question), question) for question in asking.step.questions(values)]


class Inquiry:
    """It goes over the inputs up to three times, so that few are in memory at once."""

    def __init__(
        self, asking: Asking, inputs: Inputs, cache: Cache, now: float, calls: Calls
    ) -> None:
        self.failures: dict[str, Unanswered] = {}
        """An input's digest → why it has no answer."""
        self.is_complete = False
        """Whether the cache had every answer."""
        self._asking, self._inputs, self._cache = asking, inputs, cache
        self._now, self._calls = now, calls
        self._service = service_of(asking)
        self._missing: set[str] = set()
        self._fetched: set[str] = set()
        self._unanswered: dict[str, Unanswered] = {}
        self._outage: Unanswered | None = None

    def survey(self, planned: set[str]) -> None:
        """Count what the cache has, and what it lacks. `planned` is what a dry run has counted."""
        for inputs in self._read():
            cached = self._cached(inputs)
            self._calls.cached += len(cached)
            self._missing.update(k for each in inputs for k, _ in each.questions if k not in cached)
        new = {self._service + key for key in self._missing} - planned
        planned |= new
        self.is_complete = not self._missing
        self._calls.cached += len(self._missing) - len(new)
        self._calls.calls = len(new)
        self._calls.requests = math.ceil(len(new) / self._asking.service.batch_size)

    def excess(self) -> EnvironmentFailure | None:
        most = self._asking.step.max_calls
        if most is None or self._calls.calls <= most:
            return None
        return EnvironmentFailure(
            f"The step needs {names.counted(self._calls.calls, 'call')}, and `max_calls` is "
            f"{most:,}, so it makes none. Raise that, or filter the rows in an earlier step.",
            at=(*self._asking.at, "max_calls"),
        )

    def ask(self, pipeline: str, on_progress: Callable[[], None]) -> None:
        step, service, lock = self._asking.step, self._asking.service, threading.Lock()

        def on_reply(reply: Batch) -> None:
            failed = {key: each for key, each in reply.items() if isinstance(each, Unanswered)}
            answers = {key: each for key, each in reply.items() if key not in failed}
            self._cache.keep(self._service, answers)
            with lock:
                self._unanswered |= failed
                self._fetched |= answers.keys()
                self._calls.fetched += len(answers)
                self._calls.failed += len(failed)
                on_progress()

        seconds = lifetime(step, service)
        self._cache.begin_use(self._service, pipeline, step.type, service.name, seconds)
        if self._missing:
            caller = Caller(step, service, on_reply)
            caller.ask(self._still_missing())
            self._outage = caller.outage
        if self._outage:
            self._calls.failed = self._calls.calls - self._calls.fetched

    def rows(self) -> Iterator[list[tuple[object, ...]]]:
        """For each input, a row of the table of answers."""
        for inputs in self._read():
            cached = self._cached(inputs)
            yield [(each.id, *self._row(each, cached)) for each in inputs]

    def _row(self, input_: _Input, cached: dict[str, tuple[Any, int]]) -> tuple[object, ...]:
        nothing = [None] * len(self._asking.added)
        keys = [key for key, _ in input_.questions]
        if not keys:
            return None, *nothing
        if lacking := [key for key in keys if key not in cached]:
            if failure := next(filter(None, map(self._unanswered.get, lacking)), self._outage):
                self.failures[input_.id] = failure
            elif not self._unanswered:
                self.failures[input_.id] = Unanswered("the cache was cleared during the run")
            return FAILED, *nothing
        answers, times = zip(*(cached[key] for key in keys), strict=True)
        return min(times), *self._asking.step.result(input_.values, answers)

    def _still_missing(self) -> Iterator[tuple[str, Any]]:
        waiting = set(self._missing)
        for inputs in self._read():
            for key, question in (pair for each in inputs for pair in each.questions):
                if key in waiting:
                    waiting.remove(key)
                    yield key, question

    def _read(self) -> Iterator[list[_Input]]:
        for rows in self._inputs():
            yield [_Input(row[0], row[1:], questions_about(self._asking, row[1:])) for row in rows]

    def _cached(self, inputs: list[_Input]) -> dict[str, tuple[Any, int]]:
        keys = [key for each in inputs for key, _ in each.questions]
        found = self._cache.find(self._service, keys, expired_by(self._asking, self._now))
        # The cache keeps real time, by which even these would have expired for a later clock.
        fresh = self._cache.find(self._service, self._fetched.intersection(keys), FAILED)
        return found | {key: (answer, math.ceil(self._now)) for key, (answer, _) in fresh.items()}
