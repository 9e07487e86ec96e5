from collections import Counter

import pytest

from starloom.run.changes import SIGN, ChangeLog
from starloom.sql import select

from support.memory import records

pytestmark = pytest.mark.extended


def keyed_by_n(source):
    steps = [{"key": "n", "calculations": {"twice": "2 * n"}}]
    return {"from": source, "on_error": "continue", "steps": steps}


@pytest.mark.parametrize("offline", [False, pytest.param(True, marks=pytest.mark.duckdb)])
def test_going_on_after_failures_reads_no_source_twice(bench, memory, offline):
    memory["t"], memory["u"] = records("id n", (1, 5), (2, 5)), records("id n", (1, 7))
    bench.model(
        sources={"s": {"type": "memory"}},
        pipelines={
            "T": {"source": "s", "table": "t", "key": "id"},
            "U": {"source": "s", "table": "u", "key": "id"},
            **{name: keyed_by_n("T") for name in "ABC"},
            "Good": keyed_by_n("U"),
        },
    )
    result = bench.project.run(offline=offline)
    assert result.status == "partial"
    assert sorted(error.pipeline for error in result.errors) == ["A", "B", "C"]
    assert Counter(request.table for request in memory.requests) == {"t": 1, "u": 1}
    assert bench.rows("T") == [(1, 5), (2, 5)]
    assert bench.rows("Good") == [(1, 7, 14)]


@pytest.mark.quick
def test_a_task_returns_the_old_and_the_new_rows(bench, memory, monkeypatch):
    memory["t"] = records("id n", (1, 10), (2, 20), (3, 30))
    steps = [{"calculations": {"m": "n + 1"}}]
    bench.table({"type": "memory"}, "t", key="id", steps=steps)
    bench.run()
    seen, add = {}, ChangeLog.add

    def note(log, changes):
        seen[changes.log] = sorted(log.store.session.rows(select(["id", "n", SIGN], changes.rows)))
        add(log, changes)

    monkeypatch.setattr(ChangeLog, "add", note)
    memory["t"] = records("id n", (1, 10), (2, 21), (4, 40))
    bench.run()
    expected = [(2, 20, -1), (2, 21, 1), (3, 30, -1), (4, 40, 1)]
    assert seen == {"staging T": expected, "result T": expected}
