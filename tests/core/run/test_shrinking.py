"""A partial read is not published as the whole."""

from datetime import UTC, datetime, timedelta

import pytest

from support.archives import archive, model, numbered, shown, write
from support.history import day
from support.memory import records

pytestmark = pytest.mark.extended


def count(bench, where="true"):
    return bench.query(f"SELECT count(*) FROM warehouse.T WHERE {where}")[0][0]


@pytest.mark.parametrize("options", [{}, {"full": True}])
@pytest.mark.parametrize(
    "pipeline", [{"load": "full"}, {"load": "full", "key": []}, {"load": "incremental"}]
)
def test_a_file_that_is_cut_off(bench, pipeline, options):
    model(bench, **pipeline)
    text = "id,v\n" + "".join(f"{n},{5000 + n}\n" for n in range(1, 101))
    bench.write("t.csv", text)
    bench.run()
    bench.write("t.csv", text[: text.index("5003") + 2])
    assert "remove 97 of its 100 rows and leave 3" in bench.fail("data", **options)
    model(bench, **pipeline, where="id > 0")
    assert "remove 97 of its 100 rows" in bench.fail("data", **options)
    bench.run(allow_shrink=True)
    assert count(bench) == 3


@pytest.mark.parametrize(
    ("before", "after", "share", "stops"),
    [
        (42, 21, {}, False),
        (41, 20, {}, True),
        (21, 1, {}, False),
        (100, 30, {"max_shrink": 0.7}, False),
        (100, 29, {"max_shrink": "70%"}, True),
        (100, 79, {"max_shrink": 0}, True),
        (100, 1, {"max_shrink": 1}, False),
    ],
)
def test_the_limit(bench, memory, before, after, share, stops):
    bench.table({"type": "memory"}, "t", key="id", **share)
    memory["t"] = [{"id": n} for n in range(before)]
    bench.run()
    del memory["t"][after:]
    assert (bench.project.run().status == "failed") is stops
    assert count(bench) == (before if stops else after)


@pytest.mark.quick
def test_other_rows_do_not_make_up_for_those_that_go(bench):
    model(bench, load="full")
    write(bench, t=numbered(range(50)))
    bench.run()
    write(bench, t=numbered(range(50), "changed"))
    bench.run()
    write(bench, t=numbered(range(45, 95)))
    assert "remove 45 of its 50 rows" in bench.fail("data")


def test_an_edit_does_not_hide_files_or_rows_that_are_missing(bench, memory):
    def with_edit(null_values, where):
        files = {"source": "s", "table": "*.csv", "options": {"null_values": null_values}}
        table = {"source": "m", "table": "t", "cursor": "id", "sync_deletes": True, "key": "id"}
        sources = {"s": {"type": "csv"}, "m": {"type": "memory"}}
        bench.model(sources=sources, pipelines={"Table": table | {"where": where}, "T": files})

    with_edit("-", "id >= 10")
    write(bench, a=numbered(range(50)), b=numbered(range(50, 60)))
    memory["t"] = [{"id": n} for n in range(60)]
    bench.run()
    archive(bench, "a")
    with_edit("?", "id >= 10")
    assert "T: This run would remove 50 of its 60 rows" in bench.fail("data")
    del memory["t"][13:]
    with_edit("?", "id >= 9")
    assert "Table: This run would remove 46 of its 50 rows" in bench.fail("data")


@pytest.mark.quick
def test_sync_deletes_is_held_to_it(bench, memory):
    bench.table({"type": "memory"}, "t", key="id", cursor="id", sync_deletes=True)
    memory["t"] = [{"id": n} for n in range(50)]
    bench.run()
    del memory["t"][:40]
    assert "remove 40 of its 50 rows" in bench.fail("data")


def test_what_the_user_asks_for_needs_no_flag(bench):
    history = {"steps": {"type": "history"}}
    write(bench, a=numbered(range(50)), b="50,x")
    for options in ({"where": "id > 45"}, {"key": "id", "table": "b.csv"}):
        for each in ({}, options):
            model(bench, load="full", **each)
            bench.run()
    model(bench, **history)
    bench.run()
    archive(bench, "a")
    bench.run(full=True, drop_missing=True)
    assert count(bench, "IsCurrent") == 1
    model(bench, **history, allow_empty=True)
    for rows in (numbered(range(50)), ""):
        write(bench, b=rows)
        bench.run()
    assert count(bench, "IsCurrent") == 0


@pytest.mark.parametrize("mode", ["scd2", "snapshot"])
def test_a_parameter_for_one_run_closes_no_history(bench, mode):
    pipeline = {"source": "s", "table": "t.csv", "key": "id", "where": "id >= #First#"}
    bench.model(
        parameters={"First": 0},
        sources={"s": {"type": "csv"}},
        pipelines={"T": pipeline, "H": {"from": "T", "steps": {"type": "history", "mode": mode}}},
    )
    for number, value in ((1, "x"), (2, "changed")):
        write(bench, t=numbered(range(60), value))
        bench.run(as_of=day(number))
    message = bench.fail("data", params={"First": 55}, as_of=day(3))
    assert "H: This run would close in history 55 of its 60 rows" in message
    bench.run(params={"First": 55}, as_of=day(3), allow_shrink=True)


@pytest.mark.parametrize("key", [[], "id"])
@pytest.mark.parametrize("arrivals", [["ab", "c"], ["abc"], ["c", "ab"], ["ac", "b"]])
def test_a_stray_row_does_not_wipe_its_period(bench, key, arrivals):
    model(bench, key=key, replace_by="v")
    files = {"a": numbered(range(30), "jan"), "b": numbered(range(100, 300), "feb")}
    files["c"] = numbered(range(400, 430), "mar") + " 500,jan"
    results = []
    for names in arrivals:
        write(bench, **{name: files[name] for name in names})
        results.append(bench.project.run())
    (error,) = {error.message for each in results for error in each.errors}
    assert all(part in error for part in ("'jan'", "30", "--allow-shrink"))
    bench.run(allow_shrink=True)
    write(bench, d="501,jan")
    bench.run()
    bench.run(full=True)
    assert count(bench, "v = 'jan'") == 1


def test_a_late_row_does_not_wipe_its_period_in_a_table(bench, memory):
    bench.table({"type": "memory"}, "t", cursor="id", replace_by="month")
    memory["t"] = records("id month", *((n, n // 30) for n in range(91)))
    bench.run()
    memory["t"] += records("id month", (91, 0))
    assert "month = 0, rows before = 30, rows after = 1" in bench.fail("data")


@pytest.mark.parametrize(
    "pipeline",
    [
        {"steps": {"type": "history"}},
        {"steps": {"calculations": {"today": "current_date"}}},
        {"source": "days", "table": "days", "key": None},
    ],
)
def test_a_clock_in_the_future_is_not_stored(bench, pipeline):
    write(bench, t="1,a")
    calendar = {"type": "calendar", "first": "2025-01-01", "last": "today"}
    bench.model(
        sources={"s": {"type": "csv"}, "days": calendar},
        pipelines={"T": {"source": "s", "table": "t.csv", "key": "id", **pipeline}},
    )
    bench.run(as_of=day(1))
    later = datetime.now(UTC) + timedelta(2)
    assert "is in the future" in bench.fail("model", as_of=later)
    bench.run(as_of=later, dry_run=True)
    bench.run()
    assert shown(bench)
