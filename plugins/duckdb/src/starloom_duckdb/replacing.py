"""Puts one file in the place of another, which programs may have open.

Windows replaces no open file. It does rename one whose readers all allow that, as DuckDB 2 does, so
there the old file is moved aside first. A kill between the two steps is undone by `recover`.
"""

from __future__ import annotations

import glob
import secrets
from contextlib import suppress
from pathlib import Path

from starloom import EnvironmentFailure


def beside(file: Path, suffix: str) -> Path:
    return file.with_name(file.name + suffix)


def all_beside(file: Path, pattern: str) -> list[Path]:
    return list(file.parent.glob(glob.escape(file.name) + pattern))


def is_held(file: Path) -> bool:
    """Whether a program keeps the file from being replaced. A rename to its own name tells."""
    try:
        with suppress(FileNotFoundError):
            file.rename(file)
    except PermissionError:
        return True
    return False


def replace(new: Path, file: Path) -> None:
    """Raises PermissionError if `file` is held. The name of `new` must start with its name."""
    with suppress(PermissionError):
        new.replace(file)
        return
    aside = beside(new, ".aside")
    file.rename(aside)
    try:
        new.rename(file)
    finally:
        recover(file)
    _remove(aside, file)


def current(file: Path) -> Path | None:
    """The file to read. Between the two steps of `replace`, it is the one that was moved aside."""
    if file.exists():
        return file
    if aside := _moved_aside(file):
        return aside
    return file if file.exists() else None  # The second step may have been taken meanwhile.


def recover(file: Path) -> None:
    if not (aside := _moved_aside(file)):
        return
    if file.exists():
        raise EnvironmentFailure(
            f"While {file} was being replaced, another program made a new file of that name. The "
            f"warehouse is safe in {aside.name}. Move the new file away, and run again."
        )
    aside.rename(file)


def remove_replaced(file: Path) -> None:
    """Delete the old files that earlier runs left. Call `recover` first."""
    for each in (*all_beside(file, ".*.aside"), *all_beside(file, f".{'[0-9a-f]' * 8}.old")):
        _remove(each, file)


def _remove(replaced: Path, file: Path) -> None:
    """Windows keeps a deleted file's name while it is open, so it first gets a unique one."""
    with suppress(OSError):
        replaced.rename(beside(file, f".{secrets.token_hex(4)}.old")).unlink()


def _moved_aside(file: Path) -> Path | None:
    """Find a file that was moved aside, and whose replacement has not been moved in yet."""
    return next((a for a in all_beside(file, ".*.aside") if a.with_suffix("").exists()), None)
