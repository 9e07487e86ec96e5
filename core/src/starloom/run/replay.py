"""Keeps what sources have given, so that a run which starts again reads none of them twice."""

from __future__ import annotations

import copy
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import IO, TYPE_CHECKING, Any

from starloom.plugin.request import ReadRequest
from starloom.plugin.source import Source

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class _Read:
    """A read that went to its end."""

    batches: list[tuple[int, int]] = field(default_factory=list)
    """The start and the length of each in its pipeline's file."""
    truncations: list[int] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)


class Replay:
    """Each pipeline has a temporary file of its own, since several may be read at once."""

    def __init__(self) -> None:
        self._files: dict[str, IO[bytes]] = {}
        self._reads: dict[str, list[_Read]] = defaultdict(list)
        self._used: Counter[str] = Counter()

    def rewind(self) -> None:
        """From now on, the reads so far are given again, each once."""
        self._used.clear()

    def read(self, pipeline: str, source: Source, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        given = (getattr(request, each.name) for each in fields(request))
        key = repr([pipeline, source.code, *(each for each in given if not callable(each))])
        if pipeline not in self._files:
            self._files[pipeline] = tempfile.TemporaryFile()  # noqa: SIM115
        file, reads = self._files[pipeline], self._reads[key]
        if self._used[key] < len(reads):
            yield from _played(reads[self._used[key]], file, request)
        else:
            yield from _recorded(read := _Read(), file, source, request)
            reads.append(read)
        self._used[key] += 1

    def close(self) -> None:
        for file in self._files.values():
            file.close()


def _recorded(
    read: _Read, file: IO[bytes], source: Source, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    def truncate(rows: int) -> None:
        request.truncate(rows)
        read.truncations.append(rows)

    for batch in source.read(replace(request, truncate=truncate)):
        # The batches of one read may differ in their columns, so each is a stream of its own.
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, batch.schema) as writer:
            writer.write_batch(batch)
        read.batches.append((file.seek(0, 2), file.write(stream.getvalue())))
        yield batch
    read.state = copy.deepcopy(request.state)


def _played(read: _Read, file: IO[bytes], request: ReadRequest) -> Iterator[pa.RecordBatch]:
    import pyarrow as pa

    for start, length in read.batches:
        file.seek(start)
        yield pa.ipc.open_stream(file.read(length)).read_next_batch()
    for rows in read.truncations:
        request.truncate(rows)
    request.state.clear()
    request.state.update(copy.deepcopy(read.state))
