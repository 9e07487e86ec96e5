"""Reads a source's splits, and passes them to a sink as typed batches of one schema.

Types are inferred from the first rows. If a later row needs another type, the remaining rows are
only inspected, and then everything is read again. That keeps memory use flat, and converts every
value from the text that the source gave.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from starloom import names
from starloom.datatypes import INTEGER, TEXT
from starloom.errors import DataError, SourceError, StarloomError
from starloom.plugin.relation import Column, Relation
from starloom.plugin.request import ReadRequest
from starloom.reading import cells
from starloom.reading.values.column import ColumnReader, ReadPhase
from starloom.reading.values.inference import ValueOrigin
from starloom.run.load.columns import Columns
from starloom.run.load.rejects import Rejects
from starloom.run.load.retry import attributed_to
from starloom.run.load.spec import TABLE, LoadSpec, ReadSplit
from starloom.run.store import Store

Sink = Callable[[list[Column], Iterator[pa.RecordBatch]], None]
Raw = tuple[ReadSplit, pa.RecordBatch]

_HEAD_ROWS = 50_000
_HEAD_BYTES = 32 * 2**20
_MOST_READS = 5


class Scan:
    def __init__(
        self,
        spec: LoadSpec,
        splits: list[ReadSplit],
        columns: Columns,
        request_of: Callable[[ReadSplit], ReadRequest],
    ) -> None:
        self.columns = columns
        self.splits = splits
        self.requests: dict[ReadSplit, ReadRequest] = {}
        self.rows: Counter[ReadSplit] = Counter()
        """How many rows each split gave, bad ones included."""
        self.is_limited = False
        """Whether the source has more rows than the spec's `limit`."""
        self.rejects = Rejects(spec)
        self.bookkeeping: list[Column] = []
        self.on_progress: Callable[[int | None, str], None] = lambda rows, message: None
        self._spec, self._request_of = spec, request_of
        self.precise: dict[tuple[str, str], str] = {}
        """The greatest cursor value with more digits than microseconds, by code and table."""
        self._has_sheets = columns.had_sheets

    @property
    def layout(self) -> list[Column]:
        """The columns of the batches."""
        table = [Column(TABLE, TEXT)] if self._spec.cursor else []
        return [*self.columns.loaded(), *self.bookkeeping, *table]

    def good_rows(self, split: ReadSplit) -> int:
        return self.rows[split] - self.rejects.counts[split]

    def rejected_keys(self, store: Store, key: list[str], as_text: bool = False) -> Relation | None:
        return self.rejects.keys(store, self.layout, self.columns, key, as_text)

    def run(self, sink: Sink) -> None:
        """`sink` may be called again, and must then replace what it was given before."""
        for _ in range(_MOST_READS):
            self.rows, self.rejects = Counter(), Rejects(self._spec)
            with closing(self._read()) as raw:
                head = self._profile_head(raw)
                self.columns.resolve_types()
                decision = self._decision()
                self.bookkeeping = self._bookkeeping()
                sink(self.layout, self._typed(chain(_drained(head), raw)))
            self.columns.resolve_types()
            if decision == self._decision():
                self.columns.check_named()
                if not self.is_limited:
                    self.columns.check_types()
                return
        raise SourceError("Its columns change each time that it is read. Declare them in `types`.")

    def _decision(self) -> object:
        return self.columns.decision, self._has_sheets

    def _bookkeeping(self) -> list[Column]:
        spec = self._spec
        present = {
            "_source": spec.source.code is not None,
            "_file": any(split.part for split in self.splits) or not self.splits,
            "_sheet": self._has_sheets,
            "_row": True,
        }
        return [
            Column(name, INTEGER if name == "_row" else TEXT) for name in present if present[name]
        ]

    def _profile_head(self, raw: Iterator[Raw]) -> deque[Raw]:
        head, size = deque[Raw](), 0
        for split, batch in raw:
            self.on_progress(None, "")
            head.append((split, batch))
            self._convert(split, batch, None)
            size += batch.nbytes
            if self.rows.total() >= _HEAD_ROWS or size >= _HEAD_BYTES:
                may_gain_columns = split.source.sparse or self.columns.may_gain_stored
                if len(self.splits) == 1 and not may_gain_columns:
                    self.columns.check_named()
                return head
        self._add_unseen()
        return head

    def _add_unseen(self) -> None:
        self.columns.add_kept_columns(self.rows)
        self.columns.add_unseen(has_rows=self.rows.total() > 0)

    def _typed(self, raw: Iterator[Raw]) -> Iterator[pa.RecordBatch]:
        decision, done = self._decision(), 0
        for split, batch in raw:
            values, batch = self._convert(split, batch, self.rejects)
            if decision == self._decision() and len(batch):
                yield self._assembled(split, values, batch)
                done += len(batch)
                self.on_progress(done, "")
        self._add_unseen()

    def _read(self) -> Generator[Raw]:
        """A limit holds for the files together, and for each other table by itself."""
        limit = self._spec.limit
        for split in self.splits:
            request = replace(self._request_of(split), progress=partial(self.on_progress, None))
            self.requests[split] = request
            with attributed_to(split), _prefixing_errors(split):
                for batch in self._spec.read(split, request):
                    if cells.ROW not in batch.column_names:
                        first = self.rows[split] + 1
                        batch = batch.append_column(cells.ROW, pa.arange(first, first + len(batch)))
                    done = self.rows.total() if split.part else self.rows[split]
                    room = limit and limit - done
                    is_limited = room is not None and len(batch) > room
                    self.is_limited |= is_limited
                    batch = batch[:room]
                    self.rows[split] += len(batch)
                    yield split, batch
                    if is_limited and split.part:
                        return
                    if is_limited:
                        break

    def _convert(
        self, split: ReadSplit, batch: pa.RecordBatch, rejects: Rejects | None
    ) -> tuple[dict[str, pa.Array], pa.RecordBatch]:
        """Return the typed values by column, and the good rows of the batch.

        Bad rows are removed after each phase, so that they do not affect the types that are
        inferred.
        """
        positions = [p for p, name in enumerate(batch.column_names) if name not in cells.NOTES]
        origin = ValueOrigin(split.id, self._spec.value_options(split.code))
        self._has_sheets |= cells.SHEET in batch.column_names
        delimiter = (batch.schema.metadata or {}).get(cells.DELIMITER, b"")
        self.columns.delimiters[split.id] = delimiter.decode()
        assigned = self.columns.assign(split, [batch.column_names[p] for p in positions])
        readers = {positions[index]: reader for index, reader in assigned.items()}
        self.columns.collations.note(split, batch.schema, readers)
        for position, reader in readers.items():
            reader.is_declared_text |= cells.DECLARED_TEXT in (batch.field(position).metadata or {})
        values: dict[str, pa.Array] = {}
        problems = batch[cells.PROBLEM] if cells.PROBLEM in batch.column_names else None
        for phase in (*ReadPhase, None):  # The last round only removes the last phase's bad rows.
            if problems is not None and problems.null_count < len(problems):
                bad = pc.is_valid(problems)
                if rejects is not None:
                    rejects.add(split, batch.filter(bad), problems.filter(bad), readers)
                batch = batch.filter(pc.invert(bad))
                values = {name: array.filter(pc.invert(bad)) for name, array in values.items()}
            problems = None
            for position, reader in readers.items():
                if reader.phase is phase:
                    values[reader.name], found = _read_column(reader, batch[position], origin)
                    self._note_precise_cursor(split, reader, batch[position])
                    if found is not None:
                        problems = found if problems is None else pc.coalesce(problems, found)
        return values, batch

    def _note_precise_cursor(self, split: ReadSplit, reader: ColumnReader, array: pa.Array) -> None:
        cursor = self._spec.cursor
        if (
            cursor
            and reader.declared
            and reader.declared.is_moment
            and names.fold(cursor.column) == names.fold(reader.name)
        ):
            texts = cells.plain_text(array)
            fine = pc.max(texts.filter(pc.match_substring_regex(texts, r":\d\d\.\d{7}"))).as_py()
            if fine:
                self.precise[split.id[:2]] = max(fine, self.precise.get(split.id[:2], ""))

    def _assembled(
        self, split: ReadSplit, values: dict[str, pa.Array], batch: pa.RecordBatch
    ) -> pa.RecordBatch:
        """Return a batch with every column of the layout."""
        arrays = {}
        for reader in self.columns.readers:
            if reader.name in values and reader.type.kind != "null":
                arrays[reader.name] = values[reader.name]
            else:
                arrays[reader.name] = pa.nulls(len(batch), reader.type.arrow())
        constants = {
            "_source": split.code,
            "_file": split.id[2],
            "_sheet": None,
            TABLE: split.table,
        }
        for column in self.layout[len(arrays) :]:
            if column.name == "_row":
                arrays[column.name] = batch[cells.ROW]
            elif column.name == "_sheet" and cells.SHEET in batch.column_names:
                arrays[column.name] = batch[cells.SHEET]
            else:
                value = pa.scalar(constants[column.name], pa.string())
                arrays[column.name] = pa.repeat(value, len(batch))
        return pa.record_batch(arrays)


def _read_column(
    reader: ColumnReader, array: pa.Array, origin: ValueOrigin
) -> tuple[pa.Array, pa.Array | None]:
    try:
        return reader.read(array, origin)
    except (DataError, pa.ArrowInvalid) as error:
        why = "(hidden)" if reader.sensitive else error
        type_ = "" if reader.phase is ReadPhase.PUBLISHED else f" as {reader.type}"
        raise DataError(
            f"Cannot load the column {names.listed([reader.name])}{type_}: {why}"
        ) from None


def _drained(head: deque[Raw]) -> Iterator[Raw]:
    while head:
        yield head.popleft()


@contextmanager
def _prefixing_errors(split: ReadSplit) -> Iterator[None]:
    try:
        yield
    except StarloomError as error:
        error.message = f"{split}: {error.message}"
        raise
