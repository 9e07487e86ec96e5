"""Tries again when a source cannot be reached, and goes on without it where the model allows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar, cast

from starloom.errors import SourceChanged, SourceOffline
from starloom.plugin import waits
from starloom.run.load.spec import LoadSpec, ReadSplit

T = TypeVar("T")

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60


class SplitOffline(SourceOffline):
    def __init__(self, split: ReadSplit, error: SourceOffline) -> None:
        super().__init__(error.message, at=error.at, retry=error.retry, wait=error.wait)
        self.split = split
        self.is_offline = not isinstance(error, SourceChanged)


@contextmanager
def attributed_to(split: ReadSplit) -> Iterator[None]:
    """Attach the split to any `SourceOffline` that the block raises."""
    try:
        yield
    except SourceOffline as error:
        raise SplitOffline(split, error) from None


def retry_or_skip(spec: LoadSpec, attempt: Callable[[], T]) -> T | None:
    """Run `attempt` with retries, and leave out offline sources if the model allows that.

    Return None if every source is offline.
    """
    while spec.whole_tables():
        try:
            return with_retries(spec, attempt)
        except SplitOffline as error:
            if not (error.is_offline and spec.model.settings.skip_offline_sources):
                raise
            spec.offline.add(error.split.code)
            which = f"'{spec.pipeline.source}'"
            if error.split.code:
                which += f" ({error.split.code})"
            message = (
                f"The source {which} is offline, and its rows stay as they were: {error.message}"
            )
            spec.diagnostics.warn(message, spec.at, "source")
    return None


def with_retries(spec: LoadSpec, attempt: Callable[[], T]) -> T:
    """Retry with growing waits. Each attempt must replace all that an earlier one wrote."""
    import tenacity

    def error_of(state: tenacity.RetryCallState) -> SplitOffline:
        assert state.outcome
        return cast(SplitOffline, state.outcome.exception())

    def wait(state: tenacity.RetryCallState) -> float:
        first = max(error_of(state).wait, _FIRST_WAIT)
        return min(first * 2.0 ** (state.attempt_number - 1), _LONGEST_WAIT)

    def announce(state: tenacity.RetryCallState) -> None:
        error = error_of(state)
        spec.on_wait(
            f"{error.message} Trying again in {state.upcoming_sleep:g} s "
            f"({state.attempt_number} of {error.split.source.retries})."
        )

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(
            lambda error: isinstance(error, SplitOffline) and error.retry
        ),
        stop=lambda state: state.attempt_number > error_of(state).split.source.retries,
        wait=wait,
        before_sleep=announce,
        sleep=partial(waits.pause, sleep=tenacity.nap.sleep) if spec.pool else tenacity.nap.sleep,
        reraise=True,
    )
    return retrying(attempt)
