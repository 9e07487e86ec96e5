"""Reads the records of one XML file, in two passes: the first finds their structure."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import BinaryIO

import pyarrow as pa

from starloom import DataError, ReadRequest
from starloom.batches import record_batches
from starloom_structured.nested import listed, warn_of_envelope
from starloom_structured.xml.elements import RecordFinder, local_name
from starloom_structured.xml.options import XmlOptions
from starloom_structured.xml.schema import ElementSchema
from starloom_structured.xml.uniform import SAMPLE_BYTES, UniformReader

_Opener = Callable[[], AbstractContextManager[BinaryIO]]


def read_xml(
    file: BinaryIO, reopen: _Opener, options: XmlOptions, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    """Read a large file by columns if it is uniform, and any other element by element."""
    start = file.read(SAMPLE_BYTES)
    if len(start) < SAMPLE_BYTES:
        yield from _by_elements(partial(io.BytesIO, start), options, request)
    elif reader := UniformReader.of(start, file, options, request):
        with reopen() as again:
            yield from reader.batches(again)
    else:
        yield from _by_elements(reopen, options, request)


def _by_elements(
    reopen: _Opener, options: XmlOptions, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    finder, schema = RecordFinder(options), ElementSchema("", options)
    tags, rows = dict[str, None](), 0
    with reopen() as file:
        for element in finder.elements(file):
            schema.learn(element)
            tags[local_name(element.tag)] = None
            rows += 1
            if len(tags) > 1 and not options.records:
                raise DataError(
                    f"Its root element holds {listed(tags)}. Say in `records` where the rows are, "
                    "as in orders/order."
                )
    if not rows:
        finder.explain_absence(request.warn)
        return
    if rows == 1 and not options.records:
        warn_of_envelope(schema.value(element), "/", request, *tags)
    with reopen() as again:
        records = map(schema.value, RecordFinder(options).elements(again))
        yield from record_batches(
            records, request.types, flatten=options.flatten, numbers_in_text=True
        )
