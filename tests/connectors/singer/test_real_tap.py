"""Against tap-jsonfile, which is built on the Meltano SDK."""

import json
from decimal import Decimal

import pytest

from starloom_singer.source import SingerSource

from support.apis import ids, programs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def command():
    return [str(programs() / "tap-jsonfile")]


def test_a_stream_loads_with_its_types(bench, command):
    first = {"id": 2**53 + 1, "code": "01/02/2025", "total": 0.000045, "ship": {"zip": "0041"}}
    bench.write("in/a.json", json.dumps([first | {"tags": ["é"]}, {"id": 2, "total": 3}]))
    config = {"paths": ["in/*.json"], "stream_name": "orders"}
    bench.table({"type": "singer", "command": command, "config": config}, "orders")
    assert bench.run().warnings == []
    assert bench.rows(columns="id, code, total, ship_zip, tags") == [
        (2, None, Decimal(3), None, None),
        (2**53 + 1, "01/02/2025", Decimal("0.000045"), "0041", '["é"]'),
    ]


def test_its_state_makes_the_next_read_incremental(bench, command):
    config = {"paths": [str(bench.folder / "*.json")], "stream_name": "rows"}
    source, state = SingerSource(command=command, config=config), {}
    bench.write("a.json", '[{"id": 1}, {"id": 2}]')
    assert ids(source, state=state) == [1, 2]
    bench.write("b.json", '[{"id": 3}]')
    assert ids(source, state=json.loads(json.dumps(state))) == [3]
    assert sorted(ids(source)) == [1, 2, 3]


def test_its_complaint_about_the_config_is_passed_on(bench, command):
    bench.table({"type": "singer", "command": command}, "records")
    assert "'paths'" in bench.fail("source")
