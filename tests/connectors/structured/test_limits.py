import json

import pytest

from starloom.batches import limits

LONG = "x" * (2**20 + 2**17)
WIDE = [f"c{number}" for number in range(10_001)]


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
