"""Reads a table or a query, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from starloom import ReadRequest, SourceError, names
from starloom.batches import limits
from starloom_sql.arrays import Values
from starloom_sql.catalog import find_table, own_schema
from starloom_sql.columns import Column, Rows
from starloom_sql.pushdown import select
from starloom_sql.systems.base import System
from starloom_sql.verbatim import Verbatim, without_semicolon


def read(system: System, request: ReadRequest) -> Iterator[pa.RecordBatch]:
    if request.query:
        values = [system.parameter(value) for value in request.query.values]
        *first, last = request.query.fragments
        query = Verbatim([*first, without_semicolon(last)], values)
        _use_schema(system, query)
        rows = system.rows_of_query(query)
        if rows is None:
            yield from _as_written(system, query, request)
            return
    else:
        rows = system.rows_of_table(find_table(system, request.table or ""))
    if not rows.columns:
        raise SourceError("It has no column that this user may read.")
    statement, columns = select(system, _collated(system, rows, request), request)
    yield from _batches(columns, system.fetch(statement, columns, request))


def _collated(system: System, rows: Rows, request: ReadRequest) -> Rows:
    """Look up collations only for the wanted columns, because the user may not read the others."""
    texts = [(column, sql) for column, sql in rows.wanted(request.columns) if column.may_be_text]
    found = system.collations(rows.source, texts) if texts else []
    new = {id(old): system.collated(old, c) for (old, _), c in zip(texts, found, strict=True) if c}
    return Rows(rows.source, [new.get(id(column), column) for column in rows.columns])


def _use_schema(system: System, query: Verbatim) -> None:
    """Apply `schema` to the user's SQL. If that is impossible, refuse ambiguous table names."""
    schema = own_schema(system)
    if not schema or system.use_schema(schema):
        return
    own = system.table_names(schema)
    found = (names.find(name, own) for name in query.bare_tables())
    bare = [name for name in found if name]
    if not bare:
        return
    others = [each for each in system.inspector.get_schema_names() if each != schema]
    for other in others:
        theirs = system.table_names(other)
        name = next((each for each in bare if names.find(each, theirs)), None)
        if name:
            raise SourceError(
                f"This database does not apply `schema` to SQL, and '{name}' may be "
                f"{schema}.{name} or {other}.{name}. Write the one that you mean.",
                at=("sql",),
            )


def _as_written(system: System, query: Verbatim, request: ReadRequest) -> Iterator[pa.RecordBatch]:
    collations = iter(system.collations_of_query(query))
    texts = system.declared_texts(query)
    with system.execute(query) as result:
        if not result.returns_rows:
            raise SourceError("The SQL gives no rows. It must be a query, such as a SELECT.")
        columns = [
            Column(
                name,
                convert=system.convert_unknown,
                collation=next(collations, None),
                is_declared_text=position in texts,
            )
            for position, name in enumerate(result.keys())
        ]
        yield from _batches(columns, system.transposed(result, columns, request))


def _batches(columns: list[Column], chunks: Iterator[Sequence[Values]]) -> Iterator[pa.RecordBatch]:
    def batch(chunk: Sequence[Values]) -> pa.RecordBatch:
        arrays = [column.convert(values) for column, values in zip(columns, chunk, strict=True)]
        fields = [
            pa.field(column.name, array.type, metadata=column.metadata)
            for column, array in zip(columns, arrays, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))

    no_rows: Sequence[Values] = [()] * len(columns)
    limits.check_columns(len(columns))
    yield batch(next(chunks, no_rows))
    yield from map(batch, chunks)
