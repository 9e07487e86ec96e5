"""Gets the answers for a step's inputs from the cache, and those that it lacks from the service."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from starloom import EnvironmentFailure, Workspace, names
from starloom.external.cache import Cache
from starloom.external.caller import Batch, Caller
from starloom.external.plan import FAILED, LookupPlan
from starloom.external.service import Unanswered

ReadInputs = Callable[[], Iterator[list[Sequence[str]]]]
"""Reads the inputs from the start, a page at a time. Each row is a digest followed by values."""


@dataclass
class _Input:
    digest: str
    values: Sequence[str]
    questions: list[tuple[str, Any]]


class Fetcher:
    """Reads the inputs up to three times, so that few of them are in memory at once."""

    def __init__(
        self, plan: LookupPlan, read: ReadInputs, cache: Cache, workspace: Workspace
    ) -> None:
        self.failures: dict[str, Unanswered] = {}
        """Why an input has no answer, by the input's digest. `rows` fills this in."""
        self._plan, self._read, self._cache, self._workspace = plan, read, cache, workspace
        self._calls, self._service = workspace.calls, plan.service_id
        self._missing: set[str] = set()
        self._fetched: set[str] = set()
        self._unanswered: dict[str, Unanswered] = {}
        self._outage: Unanswered | None = None
        self._lock = threading.Lock()

    @property
    def is_all_cached(self) -> bool:
        return not self._missing

    def count_calls(self, planned: set[str]) -> None:
        """Find the questions that the cache has no answer to.

        `planned` has those that earlier steps of a trial would have asked. They count as cached.
        """
        for inputs in self._pages():
            cached = self._cached(inputs)
            self._calls.cached += len(cached)
            self._missing.update(key for key in _keys(inputs) if key not in cached)
        new = {self._service + key for key in self._missing} - planned
        planned |= new
        self._calls.cached += len(self._missing) - len(new)
        self._calls.calls = len(new)
        self._calls.requests = math.ceil(len(new) / self._plan.service.batch_size)

    def too_many_calls(self) -> EnvironmentFailure | None:
        most = self._plan.step.max_calls
        if most is None or self._calls.calls <= most:
            return None
        return EnvironmentFailure(
            f"The step needs {names.counted(self._calls.calls, 'call')}, and `max_calls` is "
            f"{most:,}, so it makes none. Raise that, or filter the rows in an earlier step.",
            at=("max_calls",),
        )

    def fetch(self) -> None:
        """Ask the service the missing questions, and write each reply to the cache at once."""
        plan, pipeline = self._plan, self._workspace.pipeline
        self._cache.begin_use(
            self._service, pipeline, plan.step.type, plan.service.name, plan.lifetime
        )
        if self._missing:
            caller = Caller(plan.step, plan.service, self._on_reply)
            caller.ask(self._missing_questions())
            self._outage = caller.outage
        if self._outage:
            self._calls.failed = self._calls.calls - self._calls.fetched

    def rows(self) -> Iterator[list[tuple[object, ...]]]:
        """Yield a row of the table of answers for each input, a page at a time."""
        for inputs in self._pages():
            cached = self._cached(inputs)
            yield [(each.digest, *self._row(each, cached)) for each in inputs]

    def _on_reply(self, reply: Batch) -> None:
        failed = {key: each for key, each in reply.items() if isinstance(each, Unanswered)}
        answers = {key: each for key, each in reply.items() if key not in failed}
        self._cache.keep(self._service, answers)
        with self._lock:
            calls = self._calls
            self._unanswered |= failed
            self._fetched |= answers.keys()
            calls.fetched += len(answers)
            calls.failed += len(failed)
            left = calls.calls - calls.fetched - calls.failed
            self._workspace.progress(f"{calls}, {left:,} to go")

    def _row(self, input_: _Input, cached: dict[str, tuple[Any, int]]) -> tuple[object, ...]:
        nulls = [None] * len(self._plan.added)
        keys = _keys([input_])
        if not keys:
            return None, *nulls
        if lacking := [key for key in keys if key not in cached]:
            if failure := self._why_unanswered(lacking):
                self.failures[input_.digest] = failure
            return FAILED, *nulls
        answers, times = zip(*(cached[key] for key in keys), strict=True)
        return min(times), *self._plan.step.result(input_.values, answers)

    def _why_unanswered(self, keys: list[str]) -> Unanswered | None:
        """Return None if the questions were not asked because another one had failed."""
        for key in keys:
            if key in self._unanswered:
                return self._unanswered[key]
        if self._outage:
            return self._outage
        return None if self._unanswered else Unanswered("the cache was cleared during the run")

    def _missing_questions(self) -> Iterator[tuple[str, Any]]:
        waiting = set(self._missing)
        for inputs in self._pages():
            for key, question in (pair for each in inputs for pair in each.questions):
                if key in waiting:
                    waiting.remove(key)
                    yield key, question

    def _pages(self) -> Iterator[list[_Input]]:
        for rows in self._read():
            yield [_Input(row[0], row[1:], self._plan.questions(row[1:])) for row in rows]

    def _cached(self, inputs: list[_Input]) -> dict[str, tuple[Any, int]]:
        keys, now = _keys(inputs), self._workspace.now
        found = self._cache.find(self._service, keys, self._plan.expired_by(now))
        # The cache stores the real time. With an --as-of far in the future, even the answers that
        # this run has just fetched would count as expired, so they get the run's own time.
        fresh = self._cache.find(self._service, self._fetched.intersection(keys), FAILED)
        return found | {key: (answer, math.ceil(now)) for key, (answer, _) in fresh.items()}


def _keys(inputs: list[_Input]) -> list[str]:
    return [key for each in inputs for key, _ in each.questions]
