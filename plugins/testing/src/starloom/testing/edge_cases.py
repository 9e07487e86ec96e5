"""Values on which engines tend to disagree, and the table that pairs them with one another."""

from __future__ import annotations

from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from random import Random
from typing import Any

import pyarrow as pa

from starloom import Column, DataType

ZONE = "Europe/Berlin"
ROWS, COPIES = 150, 3
_MOMENTS = [
    "2024-01-31 00:00", "2024-02-29 12:30:45.5", "2023-02-28 23:59:59.999999", "2024-03-31 02:30",
    "2024-03-31 00:59:59", "2024-03-31 01:00", "2024-10-27 02:30", "2024-10-27 00:30",
    "2024-10-27 01:30", "2024-10-26 02:30", "2024-12-30 08:00", "2021-01-03 10:00:00.000001",
    "2024-04-30 00:00", "1969-12-31 23:59:59.5", "2024-02-29 12:30:45.25",
]  # fmt: skip
_TEXTS = [
    "", " ", "a", "A", "b", "B", "ä", "Zoë", "é", "e\u0301", "Straße", "İΣ", "😀 x", "\uffff",
    "a,b,,c", " a\u00a0", "\ta\n", "100%", "a_c", "%", "_", "a\\b", "it's", "abcabc", "Ab-12 x9",
    "{0}", "$1",
]  # fmt: skip
_NUMBERS = [
    "0", "-7", "+7", " 42 ", "007", "2.5", "-2.5", "1.25", ".5", "1.", "1e2", "1.5E-1", "1_000",
    "1,5", "9223372036854775807", "9223372036854775808", "123456789.1", "inf", "nan", "-", "",
    "true", "N", "1",
]  # fmt: skip
_DAYS = [
    "2024-02-29", "2023-02-29", "2024-2-3", "2024/02/03", " 2024-02-03 ", "03.02.2024", "today",
    "2024-03-31 02:30", "2024-10-27T02:30:00", "2024-02-03 10:20:30.1234567", "2024-02-03 25:00",
    "2024-02-03T10:20:30Z", "2024-02-03 23:20:30-03:30", "2024-02-03 00:20:30+02", "7:05",
    "10:20:30.5",
]  # fmt: skip
_DOCUMENTS = [
    '{"a": 1, "b": {"z": [1, "x y", null], "c": true}}', '{"a": "é\\n\\"", "b": null}', "{}", "[]",
    '[1, -2, [3, {"k": "v"}], null, "s"]', '{"a": 2.5, "0": 1}', '"text"', " 12 ", "-1", "null",
    "true",
]  # fmt: skip
_DECIMALS = "0 0.5 -0.5 1.5 -2.5 2.675 -0.001 15 -25.05 99999999.95 123456789012.345"
_FLOATS = [0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 1 / 3, 0.125, 1e15, 1e16, -1.5e-7, 1e-4, 25.0]
_TIMES = ["00:00", "23:59:59.999999", "07:05:10", "10:20:30.5"]
_STAMPS = [datetime.fromisoformat(each) for each in _MOMENTS]
_VALUES: dict[str, tuple[str, list[Any]]] = {
    "text": ("text", _TEXTS),
    "number text": ("text", _NUMBERS),
    "day text": ("text", _DAYS),
    "json text": ("text", [*_DOCUMENTS, "", "{a: 1}", "1 2", "[1"]),
    "hex text": ("text", ["", "00ff", "Ab", "123"]),
    "integer": ("integer", [0, 1, -1, 2, -2, 3, 5, -7, 12, 15, -25, 31]),
    "large": ("integer", [0, -7, 2, 2**31, -(2**31) - 1, 2**53 + 1, 2**63 - 1, -(2**63) + 1]),
    "decimal": ("decimal(18,3)", list(map(Decimal, _DECIMALS.split()))),
    "float": ("float", _FLOATS),
    "boolean": ("boolean", [True, False]),
    "date": ("date", [*(each.date() for each in _STAMPS), date(1968, 3, 1)]),
    "time": ("time", list(map(time.fromisoformat, _TIMES))),
    "timestamp": ("timestamp", _STAMPS),
    "timestamptz": ("timestamptz", [each.replace(tzinfo=UTC) for each in _STAMPS]),
    "json": ("json", _DOCUMENTS),
    "binary": ("binary", [b"", b"\x00", b"\xff\x00", b"abc", b"\x7f"]),
}


@cache
def edge_case_table() -> tuple[list[Column], pa.RecordBatch]:
    """Return a table with an `id`, a `part`, and a few columns for each sort of value.

    Those have names such as `date 1` and `date 2`. Each is shuffled separately, so that the rows
    pair many different values.
    """
    random = Random(7)
    integer = DataType("integer")
    data: dict[Column, list[Any]] = {
        Column("id", integer): list(range(ROWS)),
        Column("part", integer): [random.randrange(40) or None for _ in range(ROWS)],
    }
    for name, (declared, given) in _VALUES.items():
        values = [None, *given]
        for copy in range(1, COPIES + 1):
            shuffled = random.sample((values * ROWS)[:ROWS], ROWS)
            data[Column(f"{name} {copy}", DataType.parse(declared))] = shuffled
    arrays = [pa.array(values, column.type.arrow()) for column, values in data.items()]
    return list(data), pa.record_batch(arrays, [column.name for column in data])
