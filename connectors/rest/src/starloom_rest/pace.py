"""When the next request may be sent."""

from __future__ import annotations

import threading
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


class Pace:
    """Spaces the requests of any number of threads."""

    def __init__(self, per_minute: float | None = None) -> None:
        self._interval = 60 / per_minute if per_minute else 0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                if (delay := self._next - now) <= 0:
                    self._next = now + self._interval
                    return
            time.sleep(delay)

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


def asked_wait(retry_after: str, server_date: str) -> float | None:
    """Seconds. A date is set against the server's own clock, since ours may differ."""
    if retry_after.strip().replace(".", "", 1).isdecimal():
        return float(retry_after)
    if until := _moment(retry_after):
        return max(0, (until - (_moment(server_date) or datetime.now(UTC))).total_seconds())
    return None


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
