"""Opens a file for reading: it is fetched and unpacked, and failures become our errors."""

from __future__ import annotations

import io
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import IO, Any, BinaryIO, cast

from starloom import DataError, EnvironmentFailure, SourceError, StarloomError, names
from starloom.files.location import Location

_COMPRESSIONS = {
    ".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip", ".zst": "zstd", ".lz4": "lz4",
}  # fmt: skip


def unpacked_name(name: str) -> str:
    return name.rpartition(".")[0] if _compression(name) else name


@contextmanager
def opened(location: Location, name: str, seeks: bool) -> Iterator[BinaryIO]:
    """Open a file. With `seeks`, a stream that cannot seek is first copied to a temporary file."""
    compression, entry = _compression(name), location.entry(name) or {}
    with ExitStack() as stack:
        fetched = _Stream(
            stack.enter_context(closing(location.open(name))), location.translating_errors
        )
        if "compress_size" in entry:
            fetched.packed_size = lambda: entry["compress_size"]
        buffered = io.BufferedReader(fetched)
        if compression and not buffered.peek(1):
            compression = None
        file: IO[bytes] = buffered
        can_seek = location.can_seek
        if compression == "zip" and not can_seek:
            file = stack.enter_context(_copy_of(file))
        if compression:
            with _unpacking():
                unpacked = _Stream(stack.enter_context(_unpack(file, compression)), _unpacking)
            unpacked.packed_size = lambda: entry.get("size") or fetched.position
            file, can_seek = io.BufferedReader(unpacked), False
        if seeks and not can_seek:
            file = stack.enter_context(_copy_of(file))
        yield cast(BinaryIO, file)


def _compression(name: str) -> str | None:
    return next((kind for end, kind in _COMPRESSIONS.items() if name.lower().endswith(end)), None)


def _unpack(file: IO[bytes], compression: str) -> Any:
    import pyarrow as pa
    from fsspec.compression import compr

    if compression in ("zstd", "lz4"):
        return pa.CompressedInputStream(file, compression)
    if compression != "zip":
        return compr[compression](file, mode="rb")
    archive = zipfile.ZipFile(file)
    members = [m for m in archive.namelist() if not (m.endswith("/") or m.startswith("__MACOSX/"))]
    if not members:
        return io.BytesIO()
    if len(members) > 1:
        raise SourceError(
            f"The archive holds {names.counted(len(members), 'file')}, not one. To read several, "
            "give the source a `path` like zip://::archive.zip and name them in `table`."
        )
    return archive.open(members[0])


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (StarloomError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"It cannot be unpacked. Is it damaged or cut short? {error}.") from None


@contextmanager
def _copy_of(file: IO[bytes]) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        try:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            copy.seek(0)
        except OSError as error:
            raise EnvironmentFailure(f"Cannot make a temporary copy of it: {error}.") from None
        yield copy


class _Stream(io.RawIOBase):
    """Wraps each read in `guard`, which translates errors. If `packed_size` is set, it also
    enforces the limit on how far a compressed file may expand."""

    def __init__(self, file: IO[bytes], guard: Callable[[], AbstractContextManager[None]]) -> None:
        self.position = 0
        self.packed_size: Callable[[], int] | None = None
        self._file, self._guard = file, guard
        self._has_ended = False

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        self.position, self._has_ended = self._file.tell(), False
        return self.position

    def readinto(self, buffer: Any) -> int:
        # aiohttp logs a stack trace if it is read repeatedly after the end.
        if self._has_ended:
            return 0
        with self._guard():
            count: int = self._file.readinto(buffer)  # type: ignore[attr-defined]
        self.position += count
        self._has_ended = not count and bool(len(buffer))
        if self.packed_size:
            from starloom.batches import limits

            limits.check_expansion(self.packed_size(), self.position)
        return count
