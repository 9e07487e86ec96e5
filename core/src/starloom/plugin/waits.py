"""Shows what a source is waiting for, even outside a read, such as while it describes a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS_BETWEEN_REPORTS = 10
SECONDS_BETWEEN_CHECKS = 1.0

_progress: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)


@contextmanager
def shown_by(progress: Callable[[str], None]) -> Iterator[None]:
    """Report this thread's waits to `progress`, which can end a wait by raising.

    An empty message only gives it that chance, and must not be shown.
    """
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


def current_progress() -> Callable[[str], None] | None:
    return _progress.get()


def pause(seconds: float, sleep: Callable[[float], object]) -> None:
    """Sleep in short steps, and check after each whether the run is stopping.

    Ctrl-C reaches only the main thread, so the other threads must ask.
    """
    while (progress := _progress.get()) and seconds > SECONDS_BETWEEN_CHECKS:
        sleep(SECONDS_BETWEEN_CHECKS)
        seconds -= SECONDS_BETWEEN_CHECKS
        progress("")
    sleep(seconds)
