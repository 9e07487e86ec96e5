"""Tracks ACTIVATE_VERSION, by which a tap says that the rows of other versions are gone."""

from __future__ import annotations

from starloom import SourceError


class Versions:
    def __init__(self, stored: list[int] | None) -> None:
        """`stored` lists the versions that the stored rows may have, or is None if unknown."""
        self._stored = stored
        self._activated: int | None = None
        self._runs: list[tuple[int | None, int]] = []
        """For each sequence of records with one version, this holds the version and its offset."""
        self._count = 0

    def activate(self, version: int) -> None:
        self._activated = version

    def accept(self, version: int | None) -> bool:
        """Count a record and return True, or return False if its version is superseded."""
        if version is None:
            version = self._activated
        elif self._activated is not None and version < self._activated:
            return False
        if not self._runs or self._runs[-1][0] != version:
            self._runs.append((version, self._count))
        self._count += 1
        return True

    @property
    def is_new(self) -> bool:
        """True if a version was activated that no stored row has."""
        return self._activated is not None and self._stored is not None and not self._is_continued

    @property
    def is_mixed(self) -> bool:
        """True if some stored rows have the activated version, and others an older one."""
        return self._is_continued and any(map(self._is_old, self._stored or []))

    def superseded(self) -> int:
        """Return how many records at the start of this read have an older version."""
        old = [self._is_old(version) for version, _ in self._runs]
        if old != sorted(old, reverse=True):
            raise SourceError(
                "The tap mixes the rows of an older version of the stream with those of the "
                "version that it activates, so they cannot be told apart. Report it to its makers."
            )
        return next((at for version, at in self._runs if not self._is_old(version)), self._count)

    def after(self) -> list[int]:
        """Return the versions that the stored rows may have after this read."""
        read = {version for version, _ in self._runs if not self._is_old(version)}
        earlier = (self._stored or []) if self._activated is None else [self._activated]
        return sorted(each for each in {*earlier, *read} if each is not None)

    @property
    def _is_continued(self) -> bool:
        return self._activated in (self._stored or [])

    def _is_old(self, version: int | None) -> bool:
        return version is not None and self._activated is not None and version < self._activated
