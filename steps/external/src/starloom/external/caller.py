"""Sends questions to a service in batches, with a rate limit, parallel requests and retries."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import tenacity

from starloom import EnvironmentFailure, Pace
from starloom.external.plan import LookupStep
from starloom.external.service import Service, ServiceBusy, Unanswered

Batch = dict[str, Any]
"""Questions, or their answers, by the question's digest."""

LONGEST_WAIT = 300
OUTAGE = 3
"""After so many requests in a row have used up their tries, the service is taken to be down."""
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=30)


class _Halted(Exception):
    pass


class Caller:
    def __init__(
        self, step: LookupStep, service: Service, on_reply: Callable[[Batch], None]
    ) -> None:
        """`on_reply` gets the answers and failures of each request, in the thread that sent it."""
        self.outage: ServiceBusy | None = None
        """The failure after which the service was taken to be down, and no more was asked."""
        self._step, self._service, self._on_reply = step, service, on_reply
        self._pace = Pace(step.requests_per_minute or service.requests_per_minute)
        self._halt = threading.Event()
        self._failures_in_a_row = 0

    def ask(self, questions: Iterator[tuple[str, Any]]) -> None:
        """Ask all questions. Even after an error, wait for open requests, as they are paid for."""
        service = self._service
        most = self._step.max_parallel if service.is_parallel else 1
        self._open()
        pool, in_flight = ThreadPoolExecutor(most), set[Future[None]]()
        room = 1  # The first request goes alone, so that a wrong key costs only one.
        try:
            while not self._halt.is_set() and (
                batch := dict(islice(questions, service.batch_size))
            ):
                in_flight.add(pool.submit(self._work, batch))
                if len(in_flight) >= room:
                    done, in_flight = wait(in_flight, return_when=FIRST_COMPLETED)
                    room = most
                    for future in done:
                        future.result()
            for future in in_flight:
                future.result()
        finally:
            self._halt.set()
            pool.shutdown()
            service.close()

    def _open(self) -> None:
        try:
            self._service.open()
        except ModuleNotFoundError as error:
            raise EnvironmentFailure(
                f"{self._service.name} needs the module '{error.name}'. Install "
                f"{self._service.install}."
            ) from None

    def _work(self, batch: Batch) -> None:
        try:
            self._request(batch, self._step.retries)
        except _Halted:
            return
        except BaseException:
            self._halt.set()
            raise

    def _request(self, batch: Batch, retries: int) -> None:
        """If the request fails, send each question alone, since one of them may be the cause."""
        try:
            answers = self._send_with_retries(list(batch.values()), retries)
        except Unanswered as failure:
            self._note_failure(failure)
            if len(batch) > 1 and not self.outage:
                retries_left = 0 if isinstance(failure, ServiceBusy) else retries
                for key, question in batch.items():
                    self._request({key: question}, retries_left)
                return
            answers = [failure] * len(batch)
        else:
            self._failures_in_a_row = 0
        if self._step.on_failure == "fail" and any(isinstance(a, Unanswered) for a in answers):
            self._halt.set()
        self._on_reply(dict(zip(batch, answers, strict=True)))

    def _note_failure(self, failure: Unanswered) -> None:
        if not isinstance(failure, ServiceBusy):
            self._failures_in_a_row = 0
            return
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= OUTAGE or (failure.wait or 0) > LONGEST_WAIT:
            self.outage = failure
            self._halt.set()

    def _send_with_retries(self, questions: list[Any], retries: int) -> list[Any]:
        def is_spent(state: tenacity.RetryCallState) -> bool:
            busy = _failure_of(state)
            allowed = retries * (2 if busy.throttled else 1)
            return state.attempt_number > allowed or (busy.wait or 0) > LONGEST_WAIT

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ServiceBusy),
            stop=is_spent,
            wait=self._pause,
            sleep=self._sleep,
            reraise=True,
        )
        return retrying(self._send, questions)

    def _pause(self, state: tenacity.RetryCallState) -> float:
        """Return how long this thread must sleep. A wait that the service asks for stops all."""
        busy = _failure_of(state)
        seconds = _BACKOFF(state) if busy.wait is None else busy.wait
        if busy.throttled or busy.wait is not None:
            self._pace.hold(seconds)
            return 0
        return seconds

    def _send(self, questions: list[Any]) -> list[Any]:
        self._pace.wait(self._sleep)
        self._sleep(0)
        return list(self._service.ask(questions))

    def _sleep(self, seconds: float) -> None:
        if self._halt.wait(seconds):
            raise _Halted


def _failure_of(state: tenacity.RetryCallState) -> ServiceBusy:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, ServiceBusy)
    return failure
