import gzip
import json
from decimal import Decimal

import pytest

from support.loading import load_all, rejects

pytestmark = pytest.mark.extended

JSON = {"type": "json"}


@pytest.mark.quick
def test_every_digit_is_kept_and_strings_stay_text(bench):
    record = (
        '{"a": 0.000045, "b": 12345678901234567.89, "id": 9007199254740993, "s": "41", "l": [1.10]}'
    )
    bench.write("a.json", f"\ufeff[{record}]")
    bench.write("a.ndjson.gz", gzip.compress(f"\ufeff{record}\r\n\r\n".encode()))
    bench.write("wide.txt", record.encode("utf-16"))
    wide = {"table": "wide.txt", "options": {"lines": True, "encoding": "utf-16"}}
    load_all(bench, JSON, A="a.json", B="a.ndjson.gz", C=wide)
    row = (Decimal("0.000045"), Decimal("12345678901234567.89"), 9007199254740993, "41", "[1.10]")
    assert bench.rows("A") == bench.rows("B") == bench.rows("C") == [row]


@pytest.mark.quick
def test_records_and_flattening(bench):
    orders = [
        {"id": 1, "to": {"city": "Ulm", "geo": {"x": 1}}, "lines": [{"n": 1}, {"n": 2}]},
        {"id": 2, "to": None, "lines": [{"n": 3}]},
    ]
    bench.write("a.json", json.dumps({"data": {"orders": orders}}))
    bench.write("case.json", '[{"e": "trade", "E": 5}, {"e": "x", "E": 6}]')
    table = {"table": "a.json", "options": {"records": "data.orders"}}
    warnings = load_all(
        bench,
        JSON,
        T=table,
        Typed=table | {"types": {"to_geo": "json"}},
        Whole={"table": "a.json", "options": {"records": "data.orders", "flatten": False}},
        Lines={"table": "a.json", "options": {"records": "data.orders.lines"}},
        Envelope="a.json",
        Case="case.json",
    )
    assert list(bench.types()) == ["id", "to_city", "to_geo_x", "lines"]
    assert bench.rows() == [(1, "Ulm", 1, '[{"n":1},{"n":2}]'), (2, None, None, '[{"n":3}]')]
    assert bench.rows("Typed", "to_geo") == [('{"x":1}',), (None,)]
    assert bench.types("Whole") == {"id": "BIGINT", "to": "JSON", "lines": "JSON"}
    assert bench.rows("Lines") == [(1,), (2,), (3,)]
    assert "`records: data.orders`" in warnings
    assert bench.rows("Case", "e, E_2") == [("trade", 5), ("x", 6)]


def test_a_bad_line_is_a_bad_row(bench):
    lines = [
        '{"a": "x"}',
        "",
        '{"a": ',
        '{"a": 1, "a": 2}',
        r'{"a": "\ud800"}',
        "[" * 9,
        '{"a": "y"}',
    ]
    bench.write("a.jsonl", "\n".join(lines))
    bench.table(JSON, "a.jsonl")
    assert "row 3: It is not valid JSON" in bench.fail("data")
    load_all(bench, JSON, T={"table": "a.jsonl", "on_bad_row": "reject", "columns": ["_row", "a"]})
    assert bench.rows(columns="_row, a") == [(1, "x"), (7, "y")]
    assert [row for row, _ in rejects(bench)] == [3, 4, 5, 6]
    bench.write("a.jsonl", '[\n{"a": "x"},\n{"a": "y"}\n]')
    assert "`lines: false`" in bench.fail("data")


@pytest.mark.quick
def test_a_code_fence_around_lines_is_named(bench):
    bench.write("a.jsonl", '```json\n{"a": "x"}\n```\n')
    bench.table(JSON, "a.jsonl")
    assert "no comments, code fences" in bench.fail("data")


def test_a_field_that_comes_late_is_loaded(bench):
    bench.write("a.jsonl", '{"a": 1}\n' * 60_000 + '{"a": 2.5, "b": "late"}')
    load_all(bench, JSON, T="a.jsonl")
    assert bench.rows(columns="count(*), sum(a), max(b)") == [(60_001, Decimal("60002.5"), "late")]


@pytest.mark.parametrize(
    ("content", "records", "message"),
    [
        (b'{"a": 1}\n{"a": 2}', None, "`lines: true`"),
        (b'[\n{"a": "\xe9"}]', None, "Line 2 is not utf-8 text"),
        (b'{"data": []}', "date", "In its place is 'data'"),
        (b'{"a_b": 1, "a": {"b": 2}}', None, "both give the column 'a_b'"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, None, "100 levels"),
        (b'[{"a": 1},\n]', None, "comma before"),
        (b"// Orders\n[]", None, "no comments"),
        (b'[{"a": 1}', None, "cut short"),
    ],
    ids=["lines", "encoding", "records", "clash", "depth", "comma", "comment", "cut"],
)
def test_refusals(bench, content, records, message):
    bench.write("a.json", content)
    bench.table(JSON | {"records": records}, "a.json")
    assert message in bench.fail("data")
