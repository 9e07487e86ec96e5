"""Where a source's files are, on any fsspec file system.

fsspec's own `exists` and `glob` take every failure for an absence, by which a locked folder or a
server that is down would pass for an empty one. Only `info`, `ls` and `open` are used here.
"""

from __future__ import annotations

import errno
import fnmatch
import os
import posixpath
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from starloom import (
    EnvironmentFailure,
    ModelError,
    Redactor,
    SourceError,
    SourceOffline,
    StarloomError,
)

Entry = dict[str, Any]
"""What fsspec knows of a file or folder."""

_NOT_DATA = ("~$", ".", "__MACOSX")
_QUERY = re.compile(r"\?[^\s'\"]*=[^\s'\"]*")
_PLAIN_IN_URL = "/:@!$&'()*+,;="
_SILENCE_SECONDS = 60
_INVALID_NAME = 123  # How Windows answers a path with `*` or `?` in it.
# Each file system has a client library with exceptions of its own, which share only their names.
_LOST = re.compile(r"Connection|Timeout|Payload|IncompleteRead|ServiceRequest")
_NO_ROUTE = (errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH)


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def fits_glob(name: str, glob: str) -> bool:
    return name == glob or fnmatch.fnmatchcase(name.lower(), _with_slashes(glob).lower())


def _with_slashes(glob: str) -> str:
    """On Windows, people write backslashes between folders."""
    return glob.replace(os.sep, "/")


def is_folder(entry: Entry) -> bool:
    return bool(entry["type"] == "directory")


def _is_not_found(error: OSError) -> bool:
    is_invalid = getattr(error, "winerror", None) == _INVALID_NAME
    return is_invalid or isinstance(error, FileNotFoundError | NotADirectoryError)


def locate(path: str, folder: Path, options: Mapping[str, Any]) -> Location:
    """`path` is a URL, a chain such as `zip://::archive.zip`, or a path counted from `folder`."""
    if re.match(r"https?://", path):
        return WebLocation(path, options)
    outer, chain, last = path.rpartition("::")
    if "://" in last:
        return Location(path, options)
    return Location(f"{outer}{chain}{(folder / Path(last).expanduser()).as_posix()}", options, path)


class Location:
    """Names are counted from `base`, a folder. `rest` is what the path has beyond that: a file's
    name, a glob, or nothing."""

    can_seek = True

    def __init__(self, url: str, options: Mapping[str, Any], written: str | None = None) -> None:
        self.shown = _QUERY.sub("", written or url)
        self._options = options
        with self.reaching():
            self._filesystem, root = self._connect(url)
        self.base, self.rest = root.rstrip("/") or root, ""
        while is_glob(self.base) and self.entry("") is None:
            self._step_up()
        if self._is_file():
            self._step_up()

    def is_there(self) -> bool:
        return self.entry("" if is_glob(self.rest) else self.rest) is not None

    def entry(self, name: str) -> Entry | None:
        with self.reaching():
            try:
                return dict(self._filesystem.info(self._address(name)))
            except OSError as error:
                if _is_not_found(error) and self._is_absence(error):
                    return None
                raise

    def find(self, glob: str, folder: str = "") -> dict[str, Entry]:
        """The files and folders that `glob` names below `folder`. `**` stands for any folders."""
        if not is_glob(glob := _with_slashes(glob)):
            name = posixpath.normpath(posixpath.join(folder, glob))
            return {name: entry} if (entry := self.entry(name)) else {}
        first, _, rest = glob.partition("/")
        found: dict[str, Entry] = {}
        if first == "**":
            found = self.find(rest or "*", folder)
            steps = {n: e for n, e in self._children(folder, "*").items() if not e.get("islink")}
            rest = glob
        elif is_glob(first):
            steps = self._children(folder, first)
        else:
            return self.find(rest, posixpath.normpath(posixpath.join(folder, first or "/")))
        for name, entry in steps.items():
            if not rest:
                found[name] = entry
            elif is_folder(entry):
                found |= self.find(rest, name)
        return found

    def open(self, name: str) -> BinaryIO:
        with self.reaching():
            return self._filesystem.open(self._address(name), "rb")  # type: ignore[no-any-return]

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Gives a file system's failure its category, and a message without secrets."""
        try:
            yield
        except (StarloomError, MemoryError):
            raise
        except Exception as error:
            causes = _causes(error)
            status = next(filter(None, map(_status, causes)), 0)
            lost = next(filter(_is_lost, causes), None)
            reason = self._reason(lost or error)
            if status >= 400:
                reason = f"the server answers with status {status}"
            if lost or status in (408, 429) or status >= 500:
                raise SourceOffline(f"Cannot reach '{self.shown}': {reason}.") from None
            cure = " Check the credentials in `storage_options`." * (status in (401, 403))
            raise SourceError(f"Cannot read from '{self.shown}': {reason}.{cure}") from None

    def _connect(self, url: str, **defaults: Any) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        fresh = {"use_listings_cache": False, "skip_instance_cache": True}
        try:
            filesystem, root = url_to_fs(url, **{**defaults, **self._options, **fresh})
        except ImportError as error:
            raise EnvironmentFailure(f"Cannot read '{self.shown}': {error}.") from None
        except (ValueError, TypeError) as error:
            raise ModelError(f"Cannot read '{self.shown}': {self._reason(error)}.") from None
        return filesystem, root

    def _address(self, name: str) -> str:
        return self.base if name in ("", ".") else posixpath.join(self.base, name)

    def _step_up(self) -> None:
        self.base, last = posixpath.split(self.base)
        self.rest = posixpath.join(last, self.rest).rstrip("/")

    def _is_file(self) -> bool:
        entry = self.entry("")
        return entry is not None and not is_folder(entry)

    def _is_absence(self, error: OSError) -> bool:
        return True

    def _children(self, folder: str, glob: str) -> dict[str, Entry]:
        """A name that is there as it is written, brackets and all, is not taken for a glob."""
        with self.reaching():
            try:
                listed = self._list(folder)
            except OSError as error:
                if _is_not_found(error):
                    return {}
                raise
        wanted = [
            name
            for name in ([glob] if glob in listed else listed)
            if fits_glob(name, glob) and (glob[0] in ".~" or not name.startswith(_NOT_DATA))
        ]
        found = {posixpath.normpath(posixpath.join(folder, name)): listed[name] for name in wanted}
        # A listing describes a link itself, whose time stays when its target changes.
        links = (name for name, entry in found.items() if entry.get("islink"))
        return found | {name: target for name in links if (target := self.entry(name))}

    def _list(self, folder: str) -> dict[str, Entry]:
        address = self._address(folder)
        return {
            posixpath.basename(entry["name"].rstrip("/")): entry
            for entry in self._filesystem.ls(address, detail=True)
            if entry["name"].strip("/") != address.strip("/")
        }

    def _reason(self, error: BaseException) -> str:
        redactor = Redactor()
        for secret in _possible_secrets(self._options):
            redactor.add(secret)
        return redactor.hide(_QUERY.sub("", str(error) or type(error).__name__).rstrip("."))


class WebLocation(Location):
    """A folder's files are the links on its page. The URL's query goes with every request."""

    can_seek = False

    def is_there(self) -> bool:
        """A server that says what it lacks is not offline."""
        return True

    def open(self, name: str) -> BinaryIO:
        with self.reaching():
            # In one request: not every server gives ranges.
            return self._filesystem.open(self._address(name), "rb", block_size=0)  # type: ignore[no-any-return]

    def _connect(self, url: str, **defaults: Any) -> tuple[Any, str]:
        from aiohttp import ClientTimeout

        patience = ClientTimeout(sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS)
        filesystem, _ = super()._connect(url, timeout=patience, encoded=True)
        self._url = urlsplit(url)
        return filesystem, "%2F".join(map(unquote, re.split("%2[Ff]", self._url.path))) or "/"

    def entry(self, name: str) -> Entry | None:
        if is_glob(self.base):
            return None
        entry = super().entry(name)
        is_page = entry and entry.get("mimetype") == "text/html"
        if entry and is_page and (not name or entry.get("url", "").endswith("/")):
            entry["type"] = "directory"
        return entry

    def _address(self, name: str) -> str:
        """A signed query, and a slash that is part of a name, must stay as they were written."""
        path = quote(super()._address(name), safe=_PLAIN_IN_URL).replace("%252F", "%2F")
        query = quote(self._url.query, safe=_PLAIN_IN_URL + "%?")
        return self._url._replace(path=path, query=query, fragment="").geturl()

    def _is_file(self) -> bool:
        """Servers answer for a folder in any way they like, so a refusal may well mean one."""
        if self.rest or self._url.path.endswith("/") or self.base == "/":
            return False
        try:
            return super()._is_file()
        except SourceOffline:
            raise
        except SourceError:
            if "." in posixpath.basename(self.base):
                raise
            return False

    def _is_absence(self, error: OSError) -> bool:
        return any(_status(cause) in (404, 410) for cause in _causes(error))

    def _list(self, folder: str) -> dict[str, Entry]:
        page = self._address(folder).partition("?")[0].rstrip("/") + "/"
        links = {
            entry["name"].removeprefix(page).removeprefix("./").rstrip("/"): entry
            for entry in self._filesystem.ls(page, detail=True)
        }
        return {unquote(link): e for link, e in links.items() if re.fullmatch("[^/?#:]+", link)}


def _possible_secrets(value: object, key: str = "") -> Iterator[str]:
    """Yield every text within `storage_options`, except the URLs of endpoints."""
    if isinstance(value, Mapping):
        for inner_key, item in value.items():
            yield from _possible_secrets(item, str(inner_key))
    elif isinstance(value, list):
        for item in value:
            yield from _possible_secrets(item)
    elif isinstance(value, str) and not key.endswith("url"):
        yield value


def _causes(error: BaseException | None) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error else []


def _status(error: BaseException) -> int:
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(error, "status", None) or getattr(error, "status_code", None)
    return status if isinstance(status, int) else 0


def _is_lost(error: BaseException) -> bool:
    return (
        isinstance(error, socket.gaierror)
        or getattr(error, "errno", None) in _NO_ROUTE
        or any(_LOST.search(kind.__name__) for kind in type(error).__mro__)
    )
