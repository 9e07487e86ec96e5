"""A folder of exported files, in which people may keep their own."""

from __future__ import annotations

import filecmp
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from starloom.atomic import atomic_write
from starloom.errors import EnvironmentFailure, cannot_write

_NOTES = ".starloom"


@dataclass(frozen=True)
class Content:
    version: str | None
    """While this stays the same, so does the file. Without one, it is made and compared."""
    write: Callable[[Path], object]

    @classmethod
    def of_text(cls, text: str) -> Content:
        return cls(None, lambda path: path.write_bytes(text.encode()))


class Folder:
    def __init__(self, path: Path, owner: str, environment: str | None) -> None:
        self._path, self._list = path, path / _NOTES / f"{owner}.json"
        self._environment = environment or ""

    @property
    def has_export(self) -> bool:
        return bool(self._notes())

    @property
    def last_environment(self) -> str | None:
        """Of the export that is there: empty for no environment, and None if it is not known."""
        return self._notes().get("environment")

    def update(
        self, files: Mapping[str, Content], starters: Mapping[str, str], backup: bool
    ) -> tuple[list[str], list[str]]:
        """Returns the files that it wrote and removed. All are made before any is moved in."""
        try:
            self._list.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._list.parent) as work:
                return self._update(files, starters, backup, Path(work))
        except OSError as error:
            where = error.filename2 or error.filename or self._path
            raise cannot_write(where, error) from None

    def renew_backup(self, starters: list[str]) -> None:
        """If there is one, it becomes a copy of the present files."""
        place = self._path.with_name(f"{self._path.name}.backup")
        if (place / self._list.relative_to(self._path)).exists():
            with tempfile.TemporaryDirectory(dir=self._list.parent) as work:
                self._back_up([*self._ours(), *starters], Path(work))

    @property
    def has_rows(self) -> bool:
        """Only a file of rows has a version."""
        return any(self._ours().values())

    def _update(
        self, files: Mapping[str, Content], starters: Mapping[str, str], backup: bool, work: Path
    ) -> tuple[list[str], list[str]]:
        ours, new = self._ours(), {}
        absent = {n: Content.of_text(t) for n, t in starters.items() if not self._at(n).exists()}
        for number, (name, content) in enumerate({**files, **absent}.items()):
            place = self._at(name)
            if content.version and ours.get(name) == content.version and place.exists():
                continue
            content.write(made := work / str(number))
            if place.exists() and filecmp.cmp(made, place, shallow=False):
                continue
            if place.exists() and name not in ours:
                raise EnvironmentFailure(
                    f"{place} exists, and Starloom did not write it. Move it, or export elsewhere."
                )
            new[name] = made
        gone = [name for name in ours if name not in files and self._at(name).exists()]
        if new or gone:
            if backup and ours:
                self._back_up([*ours, *starters], work)
            self._note(dict.fromkeys([*ours, *files]))  # In case it is killed midway.
        for name, made in new.items():
            self._at(name).parent.mkdir(parents=True, exist_ok=True)
            made.replace(self._at(name))
        for name in gone:
            self._at(name).unlink()
        versions = {name: content.version for name, content in files.items()}
        if new or versions != ours or self.last_environment != self._environment:
            self._note(versions)
        return list(new), gone

    def _at(self, name: str) -> Path:
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise EnvironmentFailure(f"The file {name} would be outside {self._path}.")
        return self._path / relative

    def _ours(self) -> dict[str, str | None]:
        return dict(self._notes().get("files", {}))

    def _notes(self) -> dict[str, Any]:
        try:
            notes: dict[str, Any] = json.loads(self._list.read_bytes())
            return notes | {"files": dict(notes["files"])}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise EnvironmentFailure(f"Cannot read {self._list}: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError):
            raise EnvironmentFailure(
                f"{self._list} is damaged. Export to an empty folder."
            ) from None

    def _note(self, files: Mapping[str, str | None]) -> None:
        notes = {"format": 1, "environment": self._environment, "files": files}
        with atomic_write(self._list) as new:
            new.write_text(json.dumps(notes, indent=1))

    def _back_up(self, files: list[str], work: Path) -> None:
        """Over the last backup."""
        place = self._path.with_name(f"{self._path.name}.backup")
        listing = self._list.relative_to(self._path).as_posix()
        if place.exists() and not (place / listing).exists():
            raise EnvironmentFailure(f"{place} exists, and is no backup of Starloom's. Move it.")
        for name in (name for name in [*files, listing] if self._at(name).exists()):
            (copy := work / "backup" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._at(name), copy)
        if place.exists():
            place.rename(work / "older")
        (work / "backup").rename(place)
