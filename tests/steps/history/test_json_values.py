import pytest

from starloom_history import json_comparison

from support.history import day, revisions
from support.inline import inline

pytestmark = pytest.mark.extended

SAME = [
    ('[{"sku":"a","n":2}]', '[{"n":2,"sku":"a"}]'),
    ('{"a":{"é":[1,{"x":null,"y":1.10}],"b":2}}', '{"a":{"b":2,"é":[1,{"y":1.10,"x":null}]}}'),
    ('{"a":1,"b":2}', '{ "b": 2,\n"a": 1 }'),
]
CHANGED = [
    ("[1,2]", "[2,1]"),
    ('{"a":1,"b":2}', '{"b":1,"a":2}'),
    ('{"a":"x y"}', '{"a":"xy"}'),
    ('{"a":1,"b":true}', '{"a":true,"b":1}'),
    ('{"a":1,"b":"1"}', '{"a":"1","b":1}'),
    ("[0.12345678901234567891]", "[0.12345678901234567892]"),
    ("[{},[]]", "[[],{}]"),
    ('{"a":1}', '{"a":10}'),
    ('{"a":1}', None),
    (None, '{"a":1}'),
]


def run(bench, number, values):
    rows = list(enumerate(values))
    given = inline("id bigint; j json", rows, key="id", steps={"type": "history"})
    bench.model(pipelines={"T": given})
    bench.run(as_of=day(number))


@pytest.mark.quick
def test_only_another_value_opens_a_revision(bench, monkeypatch):
    monkeypatch.setattr(json_comparison, "_PAGE_ROWS", 4)
    before, after = zip(*SAME, *CHANGED, strict=True)
    run(bench, 1, before)
    run(bench, 2, after)
    kept = [(n, new, 1, None) for n, (_, new) in enumerate(SAME)]
    for n, (old, new) in enumerate(CHANGED, len(SAME)):
        kept += [(n, old, 1, 2), (n, new, 2, None)]
    assert revisions(bench, "id, j") == kept


def test_a_change_that_is_taken_back_in_another_order_leaves_no_revision(bench):
    run(bench, 1, ['{"a":1,"b":2}'] * 3)
    run(bench, 2, ['{"a":3,"b":2}', '{"b":2,"a":1}', '{"b":2,"a":1}'])
    assert revisions(bench, "id") == [(0, 1, 2), (0, 2, None), (1, 1, None), (2, 1, None)]
    run(bench, 2, ['{"b":2,"a":1}'] * 3)
    assert revisions(bench, "id") == [(0, 1, None), (1, 1, None), (2, 1, None)]


def test_a_file_whose_keys_are_reordered(bench):
    files = {"source": "s", "table": "t.json", "key": "id", "steps": {"type": "history"}}
    bench.model(sources={"s": {"type": "json"}}, pipelines={"T": files})
    for number, lines in enumerate(SAME[0], 1):
        bench.write("t.json", f'[{{"id": 1, "lines": {lines}}}]' + " " * number)
        bench.run(as_of=day(number))
    assert revisions(bench, "id") == [(1, 1, None)]
