import json
from itertools import count

import pytest

from starloom import DataError
from starloom.batches import limits, record_batches

pytestmark = pytest.mark.extended

LONG = "x" * (2**20 + 2**17)
WIDE = [f"c{number}" for number in range(10_001)]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps([{"a": LONG}]), "a value of more than 1 MB"),
        ("a.jsonl", json.dumps({"a": LONG}), "Line 1 is longer than 1 MB"),
        ("a.xml", f"<r><o>{LONG}", "a value of more than 1 MB"),
        ("a.json", json.dumps([dict.fromkeys(WIDE, 1)]), "10,000 columns"),
        ("a.xml", f"<r><o>{''.join(f'<{name}/>' for name in WIDE)}</o></r>", "10,000 columns"),
        ("a.json", "[" * 100_000, "100 levels"),
    ],
    ids=range(6),
)
def test_input_past_a_limit_is_refused(bench, monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "FIELD_BYTES", 2**20)
    bench.write(name, content)
    bench.table({"type": "xml" if name == "a.xml" else "json"}, name)
    assert message in bench.fail("data")


OWN_KEYS = {
    "a.jsonl": "".join(f'{{"k{n}": 1}}\n' for n in range(3000)),
    "a.json": json.dumps([{f"p{n % 60}": {f"k{n // 60}": 1}} for n in range(3000)]),
    "a.xml": f"<r>{''.join(f'<o><k{n}>1</k{n}></o>' for n in range(3000))}</r>",
}


@pytest.mark.parametrize("name", OWN_KEYS)
def test_records_with_keys_of_their_own_are_refused(bench, name):
    bench.write(name, OWN_KEYS[name])
    bench.table({"type": "xml" if name == "a.xml" else "json"}, name)
    assert "more than 1,000 different fields" in bench.fail("data")


def test_such_keys_are_loaded_inside_a_json_column(bench):
    bench.write("a.jsonl", "".join(f'{{"by": {{"k{n}": 1}}}}\n' for n in range(3000)))
    bench.table({"type": "json"}, "a.jsonl", types={"by": "json"})
    bench.run()
    assert bench.rows("T", 'count(DISTINCT "by")') == [(3000,)]


def test_wide_records_that_are_filled_are_read():
    records = [dict.fromkeys(WIDE[:1100], 1)] * 1000
    assert [len(batch) for batch in record_batches(records, {})] == [1000]


@pytest.mark.quick
@pytest.mark.parametrize("fields", [20_000, 200])
def test_too_many_columns_are_refused_before_a_batch_is_read(fields):
    numbers = count()
    records = ({"in": {f"{n}.{each}": 1 for each in range(fields)}} for n in numbers)
    with pytest.raises(DataError, match="10,000 columns"):
        next(record_batches(records, {}))
    assert next(numbers) <= 100


@pytest.mark.parametrize("depth", [150, 100_000])
def test_a_line_that_is_too_deep_is_no_mere_bad_row(bench, depth):
    bench.write("a.jsonl", '{"a": 1}\n' + '{"a":' * depth + "1" + "}" * depth + "\n")
    bench.table({"type": "json"}, "a.jsonl", on_bad_row="reject")
    assert "100 levels" in bench.fail("data")


def test_an_endless_xml_record_is_refused_before_its_end(bench):
    bench.write("a.xml", "<r><o>" + "".join(f"<k{n}/>" for n in range(100_000)))
    bench.table({"type": "xml"}, "a.xml")
    assert "10,000 columns" in bench.fail("data")


@pytest.mark.quick
def test_no_records_give_one_empty_batch():
    assert [len(batch) for batch in record_batches([], {})] == [0]
