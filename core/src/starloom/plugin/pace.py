"""A rate limiter for requests to a server."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from starloom.plugin.waits import SECONDS_BETWEEN_REPORTS, current_progress, pause


class Pace:
    """A rate limiter, which any number of threads may share."""

    def __init__(self, per_minute: float | None = None) -> None:
        """Allow `per_minute` requests a minute, evenly spaced. With None there is no limit."""
        self._interval = 60 / per_minute if per_minute else 0
        self._next = 0.0
        self._reason = ""
        self._lock = threading.Lock()

    def wait(
        self,
        sleep: Callable[[float], object] | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        """Block until the next request may be sent.

        Your own `sleep` can end the wait early by raising. During a `hold`, `progress` is told the
        reason every ten seconds. By default, the current run shows that reason.
        """
        progress = progress or current_progress()
        while True:
            with self._lock:
                now = time.monotonic()
                if (delay := self._next - now) <= 0:
                    self._next, self._reason = now + self._interval, ""
                    return
                reason = self._reason
            if progress and reason:
                progress(f"waiting {math.ceil(delay):,} s: {reason}")
                delay = min(delay, SECONDS_BETWEEN_REPORTS)
            pause(delay, sleep or time.sleep)

    def hold(self, seconds: float, reason: str = "") -> None:
        """Block all requests for this many seconds."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)
            self._reason = reason or self._reason

    @staticmethod
    def asked_wait(headers: Mapping[str, str]) -> float | None:
        """Return the seconds that a reply's Retry-After header asks for, or None if it has none.

        If the header gives a date, the wait is counted from the server's own clock.
        """
        given = {name.lower(): value.strip() for name, value in headers.items()}
        for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if given.get(name, "").replace(".", "", 1).isdecimal():
                return float(given[name]) * unit
        if until := _moment(given.get("retry-after", "")):
            now = _moment(given.get("date", "")) or datetime.now(UTC)
            return max(0, (until - now).total_seconds())
        return None


def _moment(text: str) -> datetime | None:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
