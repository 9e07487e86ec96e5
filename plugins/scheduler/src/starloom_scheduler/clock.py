"""The scheduler's clock, which also knows whether the scheduler has been asked to stop."""

from __future__ import annotations

import signal
import time
from datetime import UTC, datetime, timedelta

POLL_SECONDS = 0.2


class Clock:
    def __init__(self) -> None:
        self.is_stopped = False

    def now(self) -> datetime:
        return datetime.now(UTC)

    def wait(self, length: timedelta) -> None:
        """The wait ends early if the scheduler is stopped."""
        end = time.monotonic() + length.total_seconds()
        while not self.is_stopped and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))

    def stop_on_signals(self) -> None:
        """Signals only set a flag, as an exception could come between a run and its alert."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "is_stopped", True))
