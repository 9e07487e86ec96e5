"""Gives each file a version, and detects a file that changes while it is read."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from starloom import Part, SourceChanged, SourceError, SourceOffline
from starloom.files.location import Entry, Location

_VERSION_FIELDS = ("ETag", "etag", "md5Hash", "CRC", "LastModified", "Last-Modified", "mtime")
_TICK_SECONDS = 1.1  # Last-Modified counts whole seconds.

ListParts = Callable[[], Sequence[Part]]


class FileChanged(SourceChanged):
    """A file was written to while it was read."""

    def __init__(self) -> None:
        super().__init__(
            "It changed while it was read. Run again once it is written. An export avoids this by "
            "writing under another name and renaming the file at the end."
        )


def version_of(entry: Entry | None) -> str | None:
    stamps = [str(entry[field]) for field in _VERSION_FIELDS if entry and entry.get(field)]
    if not (entry and stamps):
        return None
    return " ".join([*stamps, str(entry.get("size")), str(entry.get("created"))])


class ChangeDetector:
    """Checks that the files of one location do not change while they are read.

    It remembers how the server reports versions, so that this is found out only once.
    """

    def __init__(self, location: Location) -> None:
        self._location = location
        self._lists_differently = False
        self._stamps_each_request = False

    @contextmanager
    def unchanged(self, part: Part, listing: ListParts) -> Iterator[None]:
        """Raise `FileChanged` if the file changed during the block. If the block fails too, the
        change is reported instead, since it is the likely cause."""
        trusts_listing = part.version is not None and not self._lists_differently
        before = None if trusts_listing else self._location.entry(part.name)

        def has_changed() -> bool:
            if self._stamps_each_request:
                return False
            after = self._location.entry(part.name)
            if trusts_listing and version_of(after) == part.version:
                return False
            if not trusts_listing and _change_marks(after) == _change_marks(before):
                return False
            if after and "url" in after and self._is_generated(part.name, after):
                return False
            return not (trusts_listing and self._is_still_listed(part, listing))

        try:
            yield
        except SourceOffline:
            raise
        except Exception:
            is_cause = False
            with suppress(SourceError):
                is_cause = has_changed()
            if is_cause:
                raise FileChanged from None
            raise
        if has_changed():
            raise FileChanged

    def _is_generated(self, name: str, first: Entry) -> bool:
        """Detect a download that the server generates for each request.

        It has no time stamp, or a new one each time. A file that is still being written also has
        new stamps, but it grows.
        """
        if version_of(first) is None:
            return True
        time.sleep(_TICK_SECONDS)
        second = self._location.entry(name)
        if second is None or version_of(second) == version_of(first):
            return False
        self._stamps_each_request = (second.get("size") or 0) <= (first.get("size") or 0)
        return self._stamps_each_request

    def _is_still_listed(self, part: Part, listing: ListParts) -> bool:
        try:
            is_listed = part in listing()
        except SourceOffline:
            raise
        except SourceError:
            return False
        self._lists_differently |= is_listed
        return is_listed


def _change_marks(entry: Entry | None) -> object:
    """Return all that may show a change. FTP and Azure give times that `version_of` does not
    use."""
    fields = ("size", "modify", "last_modified")
    return entry and (version_of(entry), *map(entry.get, fields))
