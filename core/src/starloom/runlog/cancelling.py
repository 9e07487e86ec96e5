"""Stops a run, as Ctrl-C would, once someone has asked for that."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable
from typing import Self

_SECONDS_BETWEEN_LOOKS = 0.2


class Watch:
    def __init__(self, is_asked: Callable[[], bool]) -> None:
        self.has_fired = False
        self._is_asked, self._runner = is_asked, threading.current_thread()
        self._over, self._firing = threading.Event(), threading.Lock()
        stopping = (
            n
            for n in (signal.SIGINT, signal.SIGTERM)
            if signal.getsignal(n) is signal.default_int_handler
        )
        self._signal = next(stopping, None) if self._runner is threading.main_thread() else None

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def check(self) -> None:
        """For a run that no signal can reach, such as one in a thread."""
        is_due = self.has_fired and not (self._signal or self._over.is_set())
        if is_due and threading.current_thread() is self._runner:
            self._over.set()
            raise KeyboardInterrupt

    def disarm(self) -> None:
        """From here on, the run goes to its end."""
        with self._firing:
            self._over.set()
            self.has_fired = self.has_fired or self._is_asked()  # The last look may be long ago.
        if self.has_fired:
            raise KeyboardInterrupt

    def _watch(self) -> None:
        while not self._over.wait(_SECONDS_BETWEEN_LOOKS):
            with self._firing:
                if not self._over.is_set() and self._is_asked():
                    self.has_fired = True
                    self._interrupt()
                    return

    def _interrupt(self) -> None:
        """It also ends a sleep, or a blocked read."""
        if not self._signal:
            return
        if sys.platform == "win32":
            signal.raise_signal(self._signal)
            _cancel_read(self._runner)
        else:
            signal.pthread_kill(self._runner.ident or 0, self._signal)


if sys.platform == "win32":

    def _cancel_read(thread: threading.Thread) -> None:
        import ctypes

        kernel, may_terminate = ctypes.WinDLL("kernel32"), 0x0001
        handle = ctypes.c_void_p(kernel.OpenThread(may_terminate, False, thread.native_id))
        kernel.CancelSynchronousIo(handle)
        kernel.CloseHandle(handle)
