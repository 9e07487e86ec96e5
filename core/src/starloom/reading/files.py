"""The base class of sources that read files. A format adds one method, `read_file`."""

from __future__ import annotations

import fnmatch
import io
import posixpath
import re
import zipfile
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, ClassVar

from pydantic import AfterValidator, Field

from starloom import names
from starloom.errors import DataError, EnvironmentFailure, ModelError, SourceError, SourceOffline
from starloom.plugin.options import JsonValue, ListOf
from starloom.plugin.request import Part, ReadRequest
from starloom.plugin.source import Source
from starloom.reading import limits
from starloom.reading.options import ValueOptions

if TYPE_CHECKING:
    import pyarrow as pa

_GLOB = re.compile(r"[*?\[]")
_NOT_DATA = ("~$*", ".*")
_VERSION_FIELDS = ("ETag", "etag", "md5Hash", "CRC", "LastModified", "Last-Modified", "mtime")


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}.") from None
    return pattern


class FileSource(ValueOptions, Source):
    """Files in a folder or at a URL."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """How its files' names end, such as `.csv`: these are the tables of a folder."""

    path: str = Field(".", description="A folder, a file, a glob or an fsspec URL.")
    exclude: ListOf[str] = Field([], description="Globs of files, or sheets, to leave out.")
    file_pattern: Annotated[str, AfterValidator(_regex)] | None = Field(
        None, description="A regex that each file's name must match; named groups become columns."
    )
    storage_options: dict[str, JsonValue] = Field({}, description="Passed to fsspec.")

    @abstractmethod
    def read_file(self, file: BinaryIO, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        """The rows of one open, unpacked file. The core adds the file's name to any error."""

    def files_of(self, table: str) -> str:
        """The path or glob, below `path`, of a table's files."""
        return table

    def tables(self) -> list[str]:
        return [
            name
            for name in self._matches("**")
            if not self.suffixes or any(suffix in name.lower() for suffix in self.suffixes)
        ]

    def parts(self, table: str, clock: datetime) -> list[Part]:
        pattern = self.files_of(table)
        if found := self._matches(pattern):
            return [Part(name, _version(info)) for name, info in found.items()]
        with self._reaching():
            if _GLOB.search(pattern) and self._filesystem.isdir(self._root):
                return []
            if "http" not in self._filesystem.protocol and not self._filesystem.exists(self._root):
                raise SourceOffline(f"There is no file or folder '{self.path}'.", retry=False)
            hint = names.suggest(pattern, self._matches("*")) if pattern else ""
        raise SourceError(f"There is no file '{posixpath.join(self.path, pattern)}'. {hint}")

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        from starloom.reading.cells import NOTES, text_cells

        assert request.part is not None
        groups = self._groups(request.part.name)
        with self._reaching(), self.open(request.part.name) as file:
            for batch in self.read_file(file, request):
                if clash := names.repeated([*groups, *set(batch.column_names) - set(NOTES)]):
                    raise ModelError(
                        f"The column '{clash[0]}' is both in the file and a group of "
                        "`file_pattern`."
                    )
                for name, text in groups.items():
                    texts = pa.repeat(pa.scalar(text, pa.string()), len(batch))
                    batch = batch.append_column(name, text_cells(texts))
                yield batch

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """A file's bytes, unpacked if its name ends like `.gz` or `.zip`."""
        from fsspec.compression import compr
        from fsspec.utils import infer_compression

        path = posixpath.join(self._base, name)
        with ExitStack() as stack:
            file = stack.enter_context(self._filesystem.open(path, "rb"))
            if packing := infer_compression(name):
                unpacked = (
                    _only_member(file) if packing == "zip" else compr[packing](file, mode="rb")
                )
                stack.enter_context(unpacked)
                file = io.BufferedReader(_Bounded(unpacked, self._filesystem.size(path) or 0))
            yield file

    def is_excluded(self, name: str) -> bool:
        """Whether `exclude` names this file or sheet."""
        spellings = (name.lower(), posixpath.basename(name).lower())
        return any(fnmatch.fnmatchcase(s, glob.lower()) for s in spellings for glob in self.exclude)

    @cached_property
    def _location(self) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        url = (
            self.path
            if "://" in self.path or self.path.startswith("~")
            else self.folder / self.path
        )
        try:
            filesystem, root = url_to_fs(str(url), use_listings_cache=False, **self.storage_options)
        except ImportError as error:
            raise EnvironmentFailure(f"Cannot read '{self.path}': {error}.") from None
        except (ValueError, TypeError) as error:
            raise ModelError(f"Cannot read '{self.path}': {error}.") from None
        return filesystem, root.rstrip("/") or root

    @property
    def _filesystem(self) -> Any:
        return self._location[0]

    @property
    def _root(self) -> str:
        return self._location[1]

    @cached_property
    def _base(self) -> str:
        """The folder that file names are counted from: `path`, less a file's name or a glob."""
        if self._filesystem.isdir(self._root):
            return self._root
        if glob := _GLOB.search(self._root):
            if not self._filesystem.isfile(self._root):
                return self._root[: glob.start()].rpartition("/")[0]
        elif not posixpath.splitext(posixpath.basename(self.path))[1] or self.path.endswith("/"):
            return self._root
        return posixpath.dirname(self._root)

    def _matches(self, pattern: str) -> dict[str, dict[str, Any]]:
        """Name → details, for the files that `pattern` names, or else that `path` itself does."""
        from glob import escape

        with self._reaching():
            if self._base != self._root:
                pattern = self._root[len(self._base) :].lstrip("/")
            path = posixpath.join(self._base, pattern)
            if pattern and self._filesystem.isfile(path):
                return {pattern: self._filesystem.info(path)}
            if not _GLOB.search(pattern):
                if not self._filesystem.isdir(path):
                    return {}
                pattern = posixpath.join(pattern, "*")
            found = self._filesystem.glob(posixpath.join(escape(self._base), pattern), detail=True)
        files = {
            path[len(self._base) :].lstrip("/"): info
            for path, info in sorted(found.items())
            if info["type"] != "directory"
        }
        return {name: info for name, info in files.items() if self._is_data(name)}

    def _is_data(self, name: str) -> bool:
        base = posixpath.basename(name)
        return not (self.is_excluded(name) or any(fnmatch.fnmatch(base, g) for g in _NOT_DATA))

    def _groups(self, name: str) -> dict[str, str | None]:
        if self.file_pattern is None:
            return {}
        pattern = re.compile(self.file_pattern)
        if match := pattern.search(posixpath.basename(name)) or pattern.search(name):
            return match.groupdict()
        raise SourceError(
            f"Its name does not match `file_pattern` ({self.file_pattern}). "
            "Change the pattern, or list the file under `exclude`."
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, zipfile.BadZipFile) as error:
            raise DataError(f"The file is damaged or cut short: {error}.") from None
        except (ConnectionError, TimeoutError) as error:
            raise SourceOffline(f"Cannot reach '{self.path}': {error}.") from None
        except OSError as error:
            raise SourceError(f"Cannot read from '{self.path}': {error}.") from None


def _version(info: dict[str, Any]) -> str | None:
    stamps = [str(info[field]) for field in _VERSION_FIELDS if info.get(field)]
    return " ".join([*stamps, str(info.get("size")), str(info.get("created"))]) if stamps else None


def _only_member(file: BinaryIO) -> Any:
    archive = zipfile.ZipFile(file)
    members = [
        m for m in archive.namelist() if not m.endswith("/") and not m.startswith("__MACOSX/")
    ]
    if len(members) != 1:
        raise SourceError(
            f"The archive holds {names.counted(len(members), 'file')}, not one. To read several, "
            "give the source a `path` like zip://::archive.zip and name them in `table`."
        )
    return archive.open(members[0])


class _Bounded(io.RawIOBase):
    """Unpacked bytes, refused once they pass the limit on expansion."""

    def __init__(self, unpacked: BinaryIO, packed_size: int) -> None:
        self._unpacked, self._packed_size, self._size = unpacked, packed_size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unpacked.read(len(buffer))
        self._size += len(data)
        limits.check_expansion(self._packed_size, self._size)
        buffer[: len(data)] = data
        return len(data)
