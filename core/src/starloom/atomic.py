"""Replaces a file in one step, so that a reader sees either the old content or the new."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import TypeVar

T = TypeVar("T")

_TRIES, _SECONDS_BETWEEN_TRIES = 100, 0.02


@contextmanager
def atomic_write(path: Path, *, mode: int | None = None, sync: bool = True) -> Iterator[Path]:
    """Gives a temporary file to write, which replaces `path` when the block ends without an error.

    The file gets the permissions `mode`, or else keeps those it had. With `sync`, the content is
    flushed to disk first. Only one process at a time may write to `path`. Raises OSError.
    """
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    temporary = temporary_file(path)
    temporary.unlink(missing_ok=True)
    temporary.touch(0o666 if mode is None else 0o600, exist_ok=False)
    try:
        yield temporary
        if sync:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        if mode is not None:
            with suppress(OSError):  # Some file systems have no permissions.
                temporary.chmod(mode)
        retry_while_in_use(lambda: temporary.replace(path))
    finally:
        with suppress(OSError):
            temporary.unlink()


def temporary_file(path: Path) -> Path:
    """The name is fixed, so that the next write removes a file that a killed process left."""
    return path.with_name(f".{path.name}.new")


def retry_while_in_use(action: Callable[[], T]) -> T:
    """On Windows, a file cannot be replaced while it is read, nor read while it is replaced."""
    for _ in range(_TRIES):
        with suppress(PermissionError):
            return action()
        sleep(_SECONDS_BETWEEN_TRIES)
    return action()
