"""The published file, and the lock and the working copy beside it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from starloom import EnvironmentFailure


class WarehouseFiles:
    def __init__(self, published: Path) -> None:
        self.published = published
        self.work = _beside(published, ".work")
        self.spill = _beside(published, ".spill")
        self._flushing = ThreadPoolExecutor(1)
        self._flushed: Future[None] | None = None

    @property
    def has_log(self) -> bool:
        """Whether another program left commits in the write-ahead log, which a copy would lose."""
        log = _beside(self.published, ".wal")
        return log.exists() and log.stat().st_size > 0

    @contextmanager
    def locked(self) -> Iterator[Self]:
        lock = FileLock(_beside(self.published, ".lock"), timeout=0)
        with _disk_errors():
            self.published.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise EnvironmentFailure(
                    f"Another run is working on {self.published}. Wait until it has finished."
                ) from None
        try:
            self._tidy()  # After a run that was killed.
            yield self
        finally:
            self._flushing.shutdown()
            self._tidy()
            lock.release()

    def copy(self) -> None:
        with _disk_errors():
            if self.published.exists():
                shutil.copy(self.published, self.work)
                # The disk takes the copy while the run works, and not while it waits to publish.
                if os.name == "posix":
                    self._flushed = self._flushing.submit(_flush, self.work)

    def keep_permissions(self) -> None:
        with _disk_errors():
            shutil.copymode(self.published, self.work)

    def publish(self) -> None:
        with _disk_errors():
            if self._flushed:
                self._flushed.result()
            _flush(self.work)
            self.work.replace(self.published)
            if os.name == "posix":
                _flush(self.published.parent)

    def _tidy(self) -> None:
        for leftover in (self.work, _beside(self.work, ".wal")):
            leftover.unlink(missing_ok=True)
        shutil.rmtree(self.spill, ignore_errors=True)


def _beside(file: Path, suffix: str) -> Path:
    return file.with_name(file.name + suffix)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EnvironmentFailure(f"Cannot write the warehouse: {error}.") from None
