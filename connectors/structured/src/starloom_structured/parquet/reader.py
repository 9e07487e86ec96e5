"""Reads one Parquet file, a batch at a time."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from starloom import DataError, ReadRequest
from starloom_structured.parquet.columns import Flattening, records_at
from starloom_structured.parquet.options import ParquetOptions

_BATCH_ROWS = 65_536
_BUFFER_BYTES = 2**20
_NANOSECOND_YEARS = range(1678, 2262)


def read_parquet(
    file: BinaryIO, options: ParquetOptions, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    if not file.seekable():
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield from read_parquet(copy, options, request)
        return
    try:
        yield from _read(file, options, request)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            # This error comes from the file system. Arrow reports damage as a bare OSError.
            raise
        raise DataError(f"It is damaged, or not a Parquet file: {str(error).strip()}") from None


def _read(
    file: BinaryIO, options: ParquetOptions, request: ReadRequest
) -> Iterator[pa.RecordBatch]:
    flattening = Flattening(request, options.flatten)
    parquet = _opened(file, "us")
    schema = parquet.schema_arrow
    nothing = pa.RecordBatch.from_arrays([pa.nulls(0, each.type) for each in schema], schema.names)
    empty = flattening.flat(records_at(nothing, options.records))
    if options.records:
        wanted = [name for name in schema.names if f"{options.records}.".startswith(f"{name}.")]
    else:
        wanted = [each.name for each in schema if flattening.wants(each)] or schema.names[:1]
    yield empty
    for batch in _batches(file, parquet, wanted):
        yield flattening.flat(records_at(batch, options.records))


def _opened(file: BinaryIO, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _batches(file: BinaryIO, parquet: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Yield the batches. Spark's INT96 times can overflow as nanoseconds and lose digits as
    microseconds, so they are read both ways."""
    batches = parquet.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
    if not any(column.physical_type == "INT96" for column in parquet.schema):
        yield from batches
        return
    finer = _opened(file, "ns").iter_batches(_BATCH_ROWS, columns=names, use_threads=False)
    for coarse, fine in zip(batches, finer, strict=True):
        arrays = list(map(_exact_of, coarse.columns, fine.columns))
        yield pa.RecordBatch.from_arrays(arrays, coarse.column_names)


def _exact_of(coarse: pa.Array, fine: pa.Array) -> pa.Array:
    if coarse.type == fine.type or not pa.types.is_timestamp(coarse.type):
        return coarse
    years = pc.min_max(pc.year(coarse)).as_py().values()
    return fine if all(year in _NANOSECOND_YEARS for year in years) else coarse
