"""What the operating system can tell about a file, or do to it."""

from __future__ import annotations

import hashlib
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_HEADER_BYTES = 3 * 4096  # DuckDB rewrites one of its headers with each checkpoint.
VERSION_DIGITS = 16
_COPY_BYTES = 1 << 20
# On a network drive, or in a folder shared with a virtual machine, a reader may be out of sight.
_LOCAL = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def version_of(file: Path) -> str:
    """A hash that changes with the file's content. It reads only the headers, so it is quick."""
    digest = hashlib.sha256()
    with suppress(FileNotFoundError), file.open("rb") as opened:
        status = os.fstat(opened.fileno())
        digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        digest.update(opened.read(_HEADER_BYTES))
    return digest.hexdigest()[:VERSION_DIGITS]


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_ranges(source: Path, target: Path, ranges: Iterable[tuple[int, int]]) -> None:
    with source.open("rb") as reading, target.open("r+b") as writing:
        for start, end in ranges:
            reading.seek(start)
            writing.seek(start)
            for position in range(start, end, _COPY_BYTES):
                writing.write(reading.read(min(_COPY_BYTES, end - position)))


def is_unshared(file: Path) -> bool:
    """Whether it is certain that the file has no other name, and that nobody has it open.

    Linux grants a write lease only if the file is open nowhere else, in this process or another,
    with or without a lock. Other systems have no such test.
    """
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), file.open("rb") as opened:
            # Whoever opens the file during the lease sends a signal. The usual one would kill us.
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            return os.fstat(opened.fileno()).st_nlink == 1 and _is_local(opened.fileno())
    return False


def _is_local(descriptor: int) -> bool:
    about = Path(f"/proc/self/fdinfo/{descriptor}").read_text()
    mount = about.partition("mnt_id:")[2].split()[:1]
    return any(
        line.split()[:1] == mount and line.partition(" - ")[2].split()[0] in _LOCAL
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").split("\n")
        if line
    )
