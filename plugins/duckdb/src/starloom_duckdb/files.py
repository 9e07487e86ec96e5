"""Manages the published file and those beside it: the lock, working copy, spare and kept work."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from starloom import EnvironmentFailure
from starloom_duckdb import disk, replacing
from starloom_duckdb.changes import Changes
from starloom_duckdb.engine import FileInUse
from starloom_duckdb.replacing import all_beside, beside
from starloom_duckdb.spare import Spare


class WarehouseFiles:
    def __init__(self, published: Path) -> None:
        self.published = published
        self.work = beside(published, ".work")
        self.spill = beside(published, ".spill")
        self.changes: Changes | None = None
        """Where the finished working copy differs from the published file, if that is known."""
        self._spare = Spare(published)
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
                self._version = disk.version_of(self.published)
            except PermissionError:
                if os.name == "nt":  # There, a writer shuts out all readers.
                    raise FileInUse(self.published) from None
                raise

    def copy(self) -> bool:
        """Make the working copy, and return whether its changes are worth tracking."""
        with _disk_errors():
            if not (latest := self.latest).exists():
                return False
            if latest != self.published or not self._spare.become(self.work):
                shutil.copy(latest, self.work)
            is_worthwhile = latest == self.published and self._spare.is_worthwhile(self.work)
            # Flush the copy in the background, so that publishing has less to wait for.
            if os.name == "posix":
                self._flushed = self._flushing.submit(disk.flush, self.work)
            return is_worthwhile

    def recycle_work(self) -> None:
        """Make a spare of a working copy that will not be published."""
        if self.changes and not (self._flushed and self._flushed.exception()):
            self._spare.recycle(self.work, self.changes, self._version)

    def discard_spare(self) -> None:
        self.changes = None
        with _disk_errors():
            self._spare.discard()

    def keep_permissions(self) -> None:
        with _disk_errors():
            shutil.copymode(self.published, self.work)

    def flush(self) -> None:
        with _disk_errors():
            changes, self.changes = self.changes, None  # A copy that fails here is not recycled.
            if self._flushed:
                self._flushed.result()
            disk.flush(self.work)
            self.changes = changes

    def keep_work(self) -> None:
        """Keep the working copy. It replaces any earlier kept work, which it was built on."""
        with _disk_errors(), suppress(FileNotFoundError):
            self.work.replace(self.kept)

    def discard_outdated(self) -> bool:
        """Delete work that was kept for another version, and return whether there was any."""
        all_kept = all_beside(self.published, f".{'[0-9a-f]' * disk.VERSION_DIGITS}.kept")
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
                new_version = disk.version_of(new)
                if self.changes:
                    self._spare.link()
                replacing.replace(new, self.published)
            except PermissionError:
                return False
            self.kept.unlink(missing_ok=True)
            if os.name == "posix":
                disk.flush(self.published.parent)
            if self.changes:
                self._spare.record(self.changes, new_version, self._version)
            self._version, self.changes = new_version, None
        return True

    def _refuse_to_lose_changes(self) -> None:
        version = disk.version_of(self.published)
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
            self._spare.discard_if_outdated()
            for leftover in (self.work, beside(self.work, ".wal")):
                leftover.unlink(missing_ok=True)
        shutil.rmtree(self.spill, ignore_errors=True)


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EnvironmentFailure(f"Cannot write the warehouse: {error}.") from None
