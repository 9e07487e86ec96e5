"""On Windows, a file cannot be replaced while it is read, nor read while it is replaced."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from time import sleep
from typing import TypeVar

T = TypeVar("T")

_TRIES, _SECONDS_BETWEEN_TRIES = 100, 0.02


def retried(action: Callable[[], T]) -> T:
    """For a small file, which the other side has open only for a moment."""
    for _ in range(_TRIES):
        with suppress(PermissionError):
            return action()
        sleep(_SECONDS_BETWEEN_TRIES)
    return action()
