"""Publishes the working copy. If another program holds the file, it waits, or keeps the copy."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import sleep

from starloom import EnvironmentFailure
from starloom_duckdb.files import WarehouseFiles
from starloom_duckdb.replacing import is_held

_SECONDS_BETWEEN_TRIES = 0.5


class Publisher:
    def __init__(self, files: WarehouseFiles, timeout: float) -> None:
        self._files, self._timeout = files, timeout
        self._warn: Callable[[str], None] = lambda message: None
        self._may_postpone = True
        self._held_message = (
            f"Another program has {files.published} open, so it cannot be replaced."
        )

    def prepare(self, warn: Callable[[str], None], may_postpone: bool) -> bool:
        """Returns whether it has published kept work."""
        files, self._warn, self._may_postpone = self._files, warn, may_postpone
        if files.discard_outdated():
            warn(
                f"{files.published} has changed since an earlier run kept its work, so that work "
                "is dropped and done again."
            )
        has_kept = files.kept.exists()
        if has_kept and files.publish(files.kept):
            return True
        if not has_kept and not is_held(files.published):
            return False
        if not may_postpone:
            raise self._refusal()
        self._announce_the_wait()
        return False

    def publish(self) -> None:
        """Publish the working copy if there is one, or else the kept work."""
        files = self._files
        if files.work.exists():
            files.flush()
            if files.publish(files.work):
                return
        if self._may_postpone:
            files.keep_work()  # This comes first, because the user may interrupt the wait.
        new = files.kept if self._may_postpone else files.work
        for _ in range(math.ceil(self._timeout / _SECONDS_BETWEEN_TRIES)):
            if files.publish(new):
                return
            self._announce_the_wait()
            sleep(_SECONDS_BETWEEN_TRIES)
        if files.publish(new):
            return
        if not self._may_postpone:
            raise self._refusal()
        raise EnvironmentFailure(
            f"{self._held_message} The finished work is kept in {new.name}. Close the file in that "
            "program and run again: the next run publishes this work without repeating it."
        )

    def _announce_the_wait(self) -> None:
        self._warn(
            f"{self._held_message} Close it there. To publish, this run waits up to "
            f"{self._timeout:g} seconds for that."
        )

    def _refusal(self) -> EnvironmentFailure:
        return EnvironmentFailure(f"{self._held_message} Close it there, and try again.")
