"""What Starloom stores has a format version: a newer one is refused, an older one migrated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from starloom.errors import EnvironmentFailure

T = TypeVar("T")
OWN_FOLDER = ".starloom"


@dataclass(frozen=True)
class Format(Generic[T]):
    """The versions of something that is stored. The first is 1, and each migration adds one."""

    what: str
    """What is stored, in the words that start an error message."""
    migrations: Sequence[Callable[[T], T]] = ()
    """The functions that each upgrade the stored value by one version, in order."""

    @property
    def version(self) -> int:
        """The current version."""
        return len(self.migrations) + 1

    def upgraded(self, stored: T, version: int) -> T:
        """Upgrade `stored` from `version` to the current one. Raise an error if it is newer."""
        if version > self.version:
            raise EnvironmentFailure(
                f"{self.what} is in format {version}, from a newer Starloom than this one, which "
                f"reads format {self.version}. Upgrade Starloom."
            )
        for migrate in self.migrations[version - 1 :]:
            stored = migrate(stored)
        return stored


FOLDER = Format[Path](f"The folder {OWN_FOLDER}")


def own_folder(model_folder: Path, create: bool = False) -> Path:
    """Return the folder `.starloom` beside a model, for files that must survive a failed run.

    It raises an error if a newer Starloom wrote the folder. Pass `create` before writing to it.
    """
    folder = model_folder / OWN_FOLDER
    mark = folder / "format"
    text = mark.read_text().strip() if mark.is_file() else ""
    version = int(text) if text.isdecimal() else None
    if version:
        FOLDER.upgraded(folder, version)
    if version != FOLDER.version and (version or create):
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        mark.write_text(f"{FOLDER.version}\n")
    return folder
