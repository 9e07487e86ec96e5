"""Keeps the file that a run replaced, so that the next run need copy only what differs.

A record beside the spare says where it differs from the published file. The record is written last
and deleted first, and it holds only while neither file has been touched. A spare without a valid
record is deleted, so a kill or any other doubt costs no more than one copy of the file.
"""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from starloom_duckdb import disk
from starloom_duckdb.changes import Changes
from starloom_duckdb.replacing import beside

# A smaller file is copied in a few hundredths of a second.
_WORTHWHILE_BYTES = 16 << 20


class Spare:
    def __init__(self, published: Path) -> None:
        self._published = published
        self._file = beside(published, ".spare")
        self._record = beside(published, ".spare.json")

    def is_worthwhile(self, work: Path) -> bool:
        """A fresh working copy shows whether this system can tell that a file has no readers."""
        return work.stat().st_size >= _WORTHWHILE_BYTES and disk.is_unshared(work)

    def become(self, work: Path) -> bool:
        """Turn the spare into a copy of the published file. Returns False if it is in doubt."""
        # Readers are ruled out first, because one that may write could do so just before it leaves.
        changes = self._changes() if disk.is_unshared(self._file) else None
        if changes is None:
            self.discard()
            return False
        self._move_to(work)
        self._catch_up(work, changes)
        return True

    def link(self) -> None:
        """Give the published file the spare's name too, so that it outlives being replaced."""
        with suppress(OSError):
            os.link(self._published, self._file)

    def recycle(self, work: Path, changes: Changes, version: str) -> None:
        """Undo the changes to a working copy that was made from this version, and keep it."""
        with suppress(OSError):
            self._catch_up(work, changes)
            disk.flush(work)
            work.replace(self._file)
            nothing = Changes(self._file.stat().st_size, [])
            self.record(nothing, version, disk.version_of(self._file))

    def record(self, changes: Changes, published_version: str, spare_version: str) -> None:
        """The versions are those that `changes` lie between. Later ones never match the record."""
        with suppress(OSError):
            record = {
                "published": _stamp(self._published, published_version),
                "spare": _stamp(self._file, spare_version),
                "shortest": changes.shortest,
                "written": changes.written,
            }
            self._record.write_text(json.dumps(record))

    def discard_if_outdated(self) -> None:
        if self._changes() is None:
            self.discard()

    def discard(self) -> None:
        self._record.unlink(missing_ok=True)
        self._file.unlink(missing_ok=True)

    def _changes(self) -> Changes | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._record.read_text())
            files = {"published": self._published, "spare": self._file}
            if all(record[n] == _stamp(file, disk.version_of(file)) for n, file in files.items()):
                return Changes(record["shortest"], [(a, b) for a, b in record["written"]])
        return None

    def _move_to(self, work: Path) -> None:
        self._record.unlink()
        self._file.replace(work)
        disk.flush(work.parent)  # After a power cut, no record may vouch for a half-written file.

    def _catch_up(self, work: Path, changes: Changes) -> None:
        size = self._published.stat().st_size
        os.truncate(work, size)
        disk.copy_ranges(self._published, work, changes.ranges(size))
        shutil.copymode(self._published, work)


def _stamp(file: Path, version: str) -> str:
    """A restore can bring back a file's time of modification, but not its time of status change."""
    status = file.stat()
    return f"{version} {status.st_ino} {status.st_ctime_ns}"
