"""Lets a warehouse store one batch while the caller's own thread reads the next."""

from __future__ import annotations

import queue
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

import pyarrow as pa

_WAITING_BATCHES = 2


def feed(
    schema: pa.Schema,
    batches: Iterator[pa.RecordBatch],
    consume: Callable[[pa.RecordBatchReader], object],
) -> None:
    """Call `consume` in another thread with a reader of the batches. An error in either thread is
    raised here."""
    waiting: queue.Queue[pa.RecordBatch | None] = queue.Queue(_WAITING_BATCHES)

    def received() -> Iterator[pa.RecordBatch]:
        while (batch := waiting.get()) is not None:
            yield batch

    stream = pa.RecordBatchReader.from_batches(schema, received())
    with ThreadPoolExecutor(1) as pool:
        consumer = pool.submit(copy_context().run, consume, stream)
        try:
            for batch in batches:
                if not _put(waiting, batch, consumer):
                    break
        finally:
            _put(waiting, None, consumer)
        consumer.result()


def _put(
    waiting: queue.Queue[pa.RecordBatch | None],
    batch: pa.RecordBatch | None,
    consumer: Future[object],
) -> bool:
    while not consumer.done():
        try:
            waiting.put(batch, timeout=0.1)
        except queue.Full:
            continue
        return True
    return False
