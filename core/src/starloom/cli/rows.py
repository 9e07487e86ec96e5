"""Prints the rows of a query as a table, CSV or JSON."""

from __future__ import annotations

import csv
import json
import math
import sys
from collections.abc import Callable, Iterator
from datetime import date, time
from decimal import Decimal
from itertools import islice
from types import SimpleNamespace
from typing import Any, TextIO

import pyarrow as pa

from starloom import names
from starloom.cli import output, spreadsheets

MOST_TABLE_ROWS = 10_000


def _rows(batches: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        yield from zip(*(map(plain, column.to_pylist()) for column in batch.columns), strict=True)


def plain(value: Any) -> Any:
    """Convert a value for JSON. One that JSON cannot hold exactly becomes a string."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            return format(value, "f")
        case date() | time():
            return str(value)
        case bytes():
            return "0x" + value.hex()
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case pa.MonthDayNano():
            seconds = Decimal(value.nanoseconds).scaleb(-9).normalize()
            return f"P{value.months}M{value.days}DT{seconds:f}S"
        case list() | tuple():
            return [plain(item) for item in value]
    return str(value)


def as_text(value: Any, null: str) -> str:
    if value is None:
        return null
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def write_table(batches: pa.RecordBatchReader) -> None:
    rows = _rows(batches)
    shown = [[as_text(value, "NULL") for value in row] for row in islice(rows, MOST_TABLE_ROWS)]
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    right = [
        i for i, field in enumerate(batches.schema) if any(test(field.type) for test in numeric)
    ]
    output.print_table(batches.schema.names, shown, right)
    if next(rows, None):
        output.say(
            f"These are the first {MOST_TABLE_ROWS:,} rows. For all, use --format csv or json."
        )


def write_csv(batches: pa.RecordBatchReader, file: TextIO | None = None) -> None:
    """Write CSV in which no text becomes a formula when a spreadsheet opens it."""
    batches = spreadsheets.without_formulas(batches)
    # Some versions of Python quote a carriage return only if it is part of the line end.
    write = (file or sys.stdout).write
    lines = SimpleNamespace(write=lambda line: write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines, lineterminator="\r\n")
    writer.writerow(batches.schema.names)
    writer.writerows([as_text(value, "") for value in row] for row in _rows(batches))


def objects(batches: pa.RecordBatchReader) -> Iterator[dict[str, Any]]:
    keys = names.distinct(batches.schema.names)
    return (dict(zip(keys, row, strict=True)) for row in _rows(batches))


def write_json(batches: pa.RecordBatchReader) -> None:
    opening = "[\n"
    for row in objects(batches):
        sys.stdout.write(f"{opening}  {json.dumps(row, ensure_ascii=False)}")
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


WRITERS: dict[str, Callable[[pa.RecordBatchReader], None]] = {
    "table": write_table,
    "csv": write_csv,
    "json": write_json,
}
