"""Manages the published file and those beside it: the lock, the working copy and kept work."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Self

from filelock import FileLock, Timeout

from starloom import EnvironmentFailure
from starloom_duckdb import replacing
from starloom_duckdb.engine import FileInUse
from starloom_duckdb.replacing import all_beside, beside

_HEADER_BYTES = 3 * 4096  # DuckDB rewrites one of its headers with each checkpoint.
_VERSION_DIGITS = 16


class WarehouseFiles:
    def __init__(self, published: Path) -> None:
        self.published = published
        self.work = beside(published, ".work")
        self.spill = beside(published, ".spill")
        self._version = ""
        """The version of the published file, as this run found or left it."""
        self._flushing = ThreadPoolExecutor(1)
        self._flushed: Future[None] | None = None

    @property
    def kept(self) -> Path:
        """A finished copy that waits to be published. Its name has the version it was made from."""
        return beside(self.published, f".{self._version}.kept")

    @property
    def latest(self) -> Path:
        """The file that a run starts from."""
        return self.kept if self.kept.exists() else self.published

    @property
    def has_log(self) -> bool:
        """Whether another program left commits in the write-ahead log, which a copy would lose."""
        log = beside(self.published, ".wal")
        return log.exists() and log.stat().st_size > 0

    @contextmanager
    def locked(self) -> Iterator[Self]:
        lock = FileLock(beside(self.published, ".lock"), timeout=0)
        with ExitStack() as stack:
            with _disk_errors():
                self.published.parent.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(lock)
                except Timeout:
                    raise EnvironmentFailure(
                        f"Another run is working on {self.published}. Wait until it has finished."
                    ) from None
            self._clean_up()  # A killed run may have left files behind.
            stack.callback(self._clean_up)
            stack.callback(self._flushing.shutdown)
            yield self

    def note_version(self) -> None:
        with _disk_errors():
            try:
                self._version = _version_of(self.published)
            except PermissionError:
                if os.name == "nt":  # There, a writer shuts out all readers.
                    raise FileInUse(self.published) from None
                raise

    def copy(self) -> None:
        with _disk_errors():
            if self.latest.exists():
                shutil.copy(self.latest, self.work)
                # Flush the copy in the background, so that publishing has less to wait for.
                if os.name == "posix":
                    self._flushed = self._flushing.submit(_flush, self.work)

    def keep_permissions(self) -> None:
        with _disk_errors():
            shutil.copymode(self.published, self.work)

    def flush(self) -> None:
        with _disk_errors():
            if self._flushed:
                self._flushed.result()
            _flush(self.work)

    def keep_work(self) -> None:
        """Keep the working copy. It replaces any earlier kept work, which it was built on."""
        with _disk_errors(), suppress(FileNotFoundError):
            self.work.replace(self.kept)

    def discard_outdated(self) -> bool:
        """Delete work that was kept for another version, and return whether there was any."""
        all_kept = all_beside(self.published, f".{'[0-9a-f]' * _VERSION_DIGITS}.kept")
        outdated = [each for each in all_kept if each != self.kept]
        with _disk_errors():
            for each in outdated:
                each.unlink()
        return bool(outdated)

    def publish(self, new: Path) -> bool:
        """Returns False if another program holds the published file open."""
        with _disk_errors():
            try:
                self._refuse_to_lose_changes()
                with _freed_later(self.published):
                    replacing.replace(new, self.published)
            except PermissionError:
                return False
            self.kept.unlink(missing_ok=True)
            if os.name == "posix":
                _flush(self.published.parent)
            with suppress(PermissionError):  # A writer may have opened it already.
                self._version = _version_of(self.published)
        return True

    def _refuse_to_lose_changes(self) -> None:
        version = _version_of(self.published)
        if self.has_log:
            raise FileInUse(self.published)
        if version != self._version:
            raise EnvironmentFailure(
                f"Another program has changed {self.published} during this run. Run again."
            )

    def _clean_up(self) -> None:
        with _disk_errors():
            replacing.recover(self.published)
            replacing.remove_replaced(self.published)
            for leftover in (self.work, beside(self.work, ".wal")):
                leftover.unlink(missing_ok=True)
        shutil.rmtree(self.spill, ignore_errors=True)


def _version_of(file: Path) -> str:
    """A hash that changes with the file's content. It reads only the headers, so it is quick."""
    digest = hashlib.sha256()
    with suppress(FileNotFoundError), file.open("rb") as opened:
        status = os.fstat(opened.fileno())
        digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        digest.update(opened.read(_HEADER_BYTES))
    return digest.hexdigest()[:_VERSION_DIGITS]


@contextmanager
def _freed_later(file: Path) -> Iterator[None]:
    """The last close of a deleted file waits until its space is freed, so a thread closes it."""
    if os.name != "posix" or not file.exists():
        yield
        return
    descriptor = os.open(file, os.O_RDONLY)
    try:
        yield
    finally:
        Thread(target=os.close, args=[descriptor], daemon=True).start()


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
