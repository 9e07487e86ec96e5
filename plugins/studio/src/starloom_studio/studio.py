"""The model that the studio shows, with a cache of results for its current version."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import starloom
from starloom import RunRecord, StarloomError, Structure

T = TypeVar("T")
_RECENT_RUNS = 5


@dataclass
class _CacheEntry:
    version: str | None = None
    value: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Studio:
    def __init__(self, folder: Path, env: str | None) -> None:
        self.project, self.env = starloom.load(folder, env=env), env
        self._version = self.project.version()  # This raises where there is no model.
        self._refreshes = 0
        self._cache: dict[str, _CacheEntry] = {}

    def running(self) -> RunRecord | None:
        latest = self.project.runs().latest(_RECENT_RUNS)
        return next((each for each in latest if each.status == "running"), None)

    def version(self) -> str:
        """It does not change during an offline run, or open pages would read the locked file."""
        version, running = self.project.version(), self.running()
        if not (running and "--offline" in running.action):
            self._version = version
        return f"{self._version}/{self._refreshes}"

    def refresh(self) -> None:
        """Invalidate the cache, for changes that the version misses, such as one in a source."""
        self._refreshes += 1

    def cached(self, key: str, compute: Callable[[], T]) -> T:
        """The value is computed once for each version, even if several threads ask at once."""
        entry = self._cache.setdefault(key, _CacheEntry())
        with entry.lock:
            version = self.version()
            if entry.version != version:
                entry.value, entry.version = compute(), version
            return cast(T, entry.value)

    def structure(self) -> Structure:
        return self.cached("structure", self.project.structure)

    def about(self) -> starloom.About | None:
        """Returns None while the model's top level has errors."""
        try:
            return self.cached("about", self.project.about)
        except StarloomError:
            return None

    def name(self) -> str:
        about = self.about()
        return about.name if about else self.project.folder.name

    def command_options(self) -> list[str]:
        """The command-line options that select the same model and environment."""
        return [f"--model={self.project.folder}", *([f"--env={self.env}"] if self.env else [])]
