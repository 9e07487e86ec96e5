"""Polls for a request to cancel the run, and then interrupts the run as Ctrl-C would."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable
from typing import Self

_POLL_SECONDS = 0.2


class CancelWatcher:
    """Polls in a thread of its own, and interrupts the thread that created it."""

    def __init__(self, is_requested: Callable[[], bool]) -> None:
        self.was_cancelled = False
        self._is_requested, self._runner = is_requested, threading.current_thread()
        self._done, self._lock = threading.Event(), threading.Lock()
        self._signal = _interrupting_signal()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def check(self) -> None:
        """Raise KeyboardInterrupt in a cancelled run that no signal can reach, as in a thread."""
        is_due = self.was_cancelled and not (self._signal or self._done.is_set())
        if is_due and threading.current_thread() is self._runner:
            self._done.set()
            raise KeyboardInterrupt

    def final_check(self) -> None:
        """Check one last time. After this, the run can no longer be cancelled."""
        with self._lock:
            self._done.set()
            if self._is_requested():  # A request may have come since the last poll.
                self.was_cancelled = True
        if self.was_cancelled:
            raise KeyboardInterrupt

    def _watch(self) -> None:
        while not self._done.wait(_POLL_SECONDS):
            with self._lock:
                if not self._done.is_set() and self._is_requested():
                    self.was_cancelled = True
                    self._interrupt()
                    return

    def _interrupt(self) -> None:
        """Send a signal, because that also ends a sleep or a blocked read."""
        if not self._signal:
            return
        if sys.platform == "win32":
            signal.raise_signal(self._signal)
            _cancel_read(self._runner)
        else:
            signal.pthread_kill(self._runner.ident or 0, self._signal)


def _interrupting_signal() -> signal.Signals | None:
    """Return a signal that raises KeyboardInterrupt here. Only the main thread gets signals."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is signal.default_int_handler:
                return number
    return None


if sys.platform == "win32":

    def _cancel_read(thread: threading.Thread) -> None:
        import ctypes

        kernel, may_terminate = ctypes.WinDLL("kernel32"), 0x0001
        handle = ctypes.c_void_p(kernel.OpenThread(may_terminate, False, thread.native_id))
        kernel.CancelSynchronousIo(handle)
        kernel.CloseHandle(handle)
