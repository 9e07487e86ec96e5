"""`on_error: continue` and `--offline`."""

import json
from datetime import datetime

import pytest

from support.reports import small_model

pytestmark = pytest.mark.extended

RATE = {"rows": "id,rate;1,2", "key": "id", "on_error": "continue", "steps": {"filter": "rate > 0"}}
RATE |= {"cursor": "id", "types": {"rate": "integer"}, "checks": {"Sane": "rate < 100"}}
SALE = {"rows": "no,id;1,1", "key": "no", "relationships": {"Rate": {"match": "id"}}}
SALE["steps"] = {"lookups": {"rate": "Rate.rate"}}
KEPT = {"from": "Sale", "steps": {"type": "history"}}
FAULTS = {
    "gone": (None, "source"),
    "bad value": ("id,rate\n1,2\n2,x\n", "data"),
    "repeated key": ("id,rate\n2,1\n2,3\n", "data"),
    "check": ("id,rate\n1,2\n2,500\n", "data"),
}


def model(bench):
    return small_model(bench, {"Rate": RATE, "Sale": SALE, "Kept": KEPT, "Other": {"rows": "n;1"}})


def spoil(bench, content):
    bench.write("table2.csv", "no,id\n1,1\n2,2\n")
    bench.write("table4.csv", "n\n7\n")
    (bench.folder / "table1.csv").unlink()
    if content:
        bench.write("table1.csv", content)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_failed_pipeline_keeps_all_that_it_had_and_the_rest_commits(bench, fault):
    content, category = FAULTS[fault]
    model(bench).run(as_of=datetime(2025, 1, 1))
    spoil(bench, content)
    result = bench.project.run()
    assert (result.status, result.exit_code) == ("partial", 1)
    assert [(each.pipeline, each.category) for each in result.errors] == [("Rate", category)]
    statuses = {name: each.status for name, each in result.pipelines.items()}
    assert statuses == {"Rate": "failed", "Sale": "stale", "Kept": "stale", "Other": "ok"}
    assert bench.rows("Rate") == bench.query("SELECT id, rate FROM staging.Rate") == [(1, 2)]
    assert (bench.rows("Sale"), bench.rows("Other")) == ([(1, 1, 2), (2, 2, None)], [(7,)])
    assert bench.rows("Kept", "no") == [(1,)]
    bench.write("table1.csv", "id,rate\n1,2\n2,9\n")
    bench.run()
    assert bench.rows("Kept", "no, rate") == [(1, 2), (2, 9)]


@pytest.mark.quick
def test_what_needs_a_pipeline_that_has_never_been_built_waits(bench):
    spoil(model(bench), None)
    finished = bench.cli("run", "--json")
    statuses = {n: each["status"] for n, each in json.loads(finished.stdout)["pipelines"].items()}
    assert statuses == {"Rate": "failed", "Sale": "not_run", "Kept": "not_run", "Other": "ok"}
    assert (finished.returncode, "Failed, and left as before: 'Rate'" in finished.stderr) == (
        1,
        True,
    )


def test_another_failure_and_a_mistake_in_the_model_still_stop_the_run(bench):
    model(bench).run()
    spoil(bench, FAULTS["check"][0])
    bench.write("table2.csv", "no,id\n1,1\n1,2\n")
    assert "Sale" in bench.fail("data")
    small_model(bench, {"Rate": RATE | {"steps": {"filter": "rte > 0"}}}).fail("model")


def test_a_view_cannot_keep_its_old_rows(bench):
    view = {"from": "T", "on_error": "continue", "checks": {"Small": "n < 5"}}
    small_model(bench, {"T": {"rows": "n;1"}, "V": view}).run()
    small_model(bench, {"T": {"rows": "n;9"}, "V": view}).fail("data")


@pytest.mark.duckdb
def test_offline_works_in_place_and_keeps_each_finished_pipeline(bench):
    failing = {
        "from": "Sale",
        "steps": {"calculations": {"x": "cast('1' || repeat('a', no - 1) as int)"}},
    }
    pipelines = {
        "Rate": RATE,
        "Sale": SALE,
        "Bad": failing,
        "Last": {"from": "Sale", "steps": {"drop": "id"}},
    }
    small_model(bench, pipelines).run(offline=True)
    file = (bench.folder / "starloom.duckdb").stat().st_ino
    bench.write("table2.csv", "no,id\n1,1\n2,1\n")
    finished = bench.cli("run", "--offline")
    assert (finished.returncode, "What it had finished stays" in finished.stderr) == (1, True)
    assert [len(bench.rows(name)) for name in ("Sale", "Bad", "Last")] == [2, 1, 1]
    assert (bench.folder / "starloom.duckdb").stat().st_ino == file
    del pipelines["Bad"]
    pipelines["Sale"] = SALE | {"rows": "no,id;1,1;2,1;3,1"}
    result = small_model(bench, pipelines).run(offline=True)
    assert (result.pipelines["Last"].detail, len(bench.rows("Last"))) == ("patched", 3)
    assert bench.project.run(offline=True, dry_run=True).exit_code == 2


@pytest.mark.duckdb
def test_offline_needs_the_file_alone(bench):
    model(bench).run()
    with bench.connect():
        assert "--offline needs it alone" in bench.cli("run", "--offline").stderr


def test_a_removed_pipeline_goes_though_another_fails(bench):
    model(bench).run()
    spoil(small_model(bench, {"Rate": RATE, "Sale": SALE}), None)
    assert bench.project.run().status == "partial"
    assert (sorted(bench.contents()), bool(bench.project.diff())) == (["Rate", "Sale"], False)
