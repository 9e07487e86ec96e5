"""Passes rows of the warehouse through the readers that type a source's values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import pyarrow as pa
from sqlglot import exp

from starloom.plugin.relation import Column
from starloom.reading import cells
from starloom.reading.values.column import ColumnReader
from starloom.reading.values.inference import StoredEvidence, ValueOrigin
from starloom.run.load.spec import LoadSpec
from starloom.run.spool import Spool
from starloom.run.store import Store


def fetched(store: Store, query: exp.Query, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    """The rows of a query for these columns, each in the Arrow type of its own."""
    schema = pa.schema([(column.name, column.type.arrow()) for column in columns])
    for batch in store.session.fetch(query):
        yield batch.rename_columns(schema.names).cast(schema)


def held(store: Store, columns: Sequence[Column], batches: Iterator[pa.RecordBatch]) -> exp.Table:
    """A temporary table of batches that may come from the warehouse itself."""
    table = store.temporary()
    with closing(Spool()) as spool:  # A session cannot read and ingest at once.
        spool.take(columns, batches)
        spool.replay(partial(store.ingest, table))
    return table


def read_as(
    spec: LoadSpec, code: str, array: pa.Array, column: Column, reading: str | None = None
) -> pa.Array:
    """The values in the column's type, and NULL where they do not fit."""
    if column.type.kind == "null":
        return pa.nulls(len(array), pa.string())
    reader = ColumnReader(
        column.name,
        declared=column.type,
        zone=spec.model.settings.timezone,
        past=StoredEvidence(readings={code: reading} if reading else {}),
    )
    if pa.types.is_string(array.type) and column.type.kind != "text":
        array = cells.text_cells(array)
    return reader.read(array, ValueOrigin((code, "", None), spec.value_options(code)))[0]
