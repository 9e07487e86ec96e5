from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from support.http import Reply, Server
from support.memory import records

pytestmark = pytest.mark.extended

MAR_5, MAR_6, MAR_7 = (date(2025, 3, day) for day in (5, 6, 7))


def model(bench, cursor="at", **pipeline):
    bench.table({"type": "memory"}, "t", **{"key": "id", "cursor": cursor, **pipeline})


def rows(*values):
    return records("id at", *values)


def ids(bench):
    return [id_ for (id_,) in bench.rows("T", "id")]


@pytest.mark.quick
def test_ties_are_read_again_and_then_nothing_is_written(bench, memory):
    model(bench)
    memory["t"] = rows((1, MAR_5))
    bench.run()
    memory["t"] += rows((2, MAR_5))
    assert bench.run().pipelines["T"].rows_written == 1
    before = bench.stored_bytes()
    assert bench.run().pipelines["T"].rows_written == 0
    assert bench.stored_bytes() == before
    assert bench.rows() == [(1, MAR_5), (2, MAR_5)]


def test_rows_with_a_null_cursor_are_read_on_every_run(bench, memory):
    model(bench)
    memory["t"] = records("id at v", (1, MAR_5, "a"))
    bench.run()
    memory["t"] += records("id at v", (2, None, "b"), (3, MAR_6, "c"))
    bench.run()
    memory["t"][1]["v"] = "B"
    assert bench.run().pipelines["T"].rows_read == 2
    assert bench.rows("T", "id, v") == [(1, "a"), (2, "B"), (3, "c")]


@pytest.mark.parametrize(
    "values",
    [
        [9, 10, 9007199254740993],
        [Decimal("0.10"), Decimal("0.11"), Decimal("10.00")],
        [MAR_5, MAR_6, MAR_7],
        [datetime(2025, 3, 5, 8, 0, 0, micro) for micro in (0, 1, 2)],
        [datetime(2025, 10, 26, 0, minute, tzinfo=UTC) for minute in (10, 20, 30)],
        [number.to_bytes(8) for number in (0xFF, 0x100, 0x8000000000000001)],
        ["a9", "b10", "b2"],
    ],
    ids=["integer", "decimal", "date", "timestamp", "timestamptz", "rowversion", "text"],
)
def test_only_what_is_past_the_cursor_is_read(bench, memory, values):
    bench.model(
        timezone="Europe/Berlin",
        sources={"s": {"type": "memory", "cursor": {"column": "at", "operator": ">"}}},
        pipelines={"T": {"source": "s", "table": "t", "key": "id"}},
    )
    memory["t"] = []
    for id_, value in enumerate(values):
        memory["t"] += rows((id_, value))
        assert bench.run().pipelines["T"].rows_read == 1
    assert bench.run().pipelines["T"].rows_read == 0
    assert bench.rows() == list(enumerate(values))


@pytest.mark.quick
def test_the_hour_that_comes_twice_in_autumn(bench, memory):
    bench.model(
        timezone="Europe/Berlin",
        sources={"s": {"type": "memory"}},
        pipelines={"T": {"source": "s", "table": "t", "key": "id", "cursor": "at"}},
    )
    summer, winter = (timezone(timedelta(hours=hours)) for hours in (2, 1))
    memory["t"] = rows((1, datetime(2025, 10, 26, 2, 40, tzinfo=summer).astimezone(UTC)))
    bench.run()
    memory["t"] += rows((2, datetime(2025, 10, 26, 2, 10, tzinfo=winter).astimezone(UTC)))
    bench.run()
    assert ids(bench) == [1, 2]


@pytest.mark.parametrize("types", [{}, {"at": "timestamp"}])
@pytest.mark.parametrize("operator", [">=", ">"])
def test_a_saved_cursor_is_not_rounded_up(bench, types, operator):
    served = rows((1, "2025-03-05T08:00:00.0000006"))
    with Server() as api:
        api.on("/t", lambda request: [r for r in served if r["at"] > request.query.get("from", "")])
        source = {"type": "rest", "url": api.url, "cursor_param": "from"}
        cursor = {"column": "at", "operator": operator}
        bench.table(source, "t", key="id", cursor=cursor, types=types)
        bench.run()
        served += rows((2, "2025-03-05T08:00:00.0000008"))
        bench.run()
    assert api.requests[-1].query == {"from": "2025-03-05T08:00:00.0000006"}
    assert ids(bench) == [1, 2]


def test_a_source_that_changes_between_pages_loses_no_row(bench):
    served = {id_: id_ for id_ in (1, 2, 3, 4)}

    def page(request):
        since, offset = int(request.query.get("from", 0)), int(request.query["offset"])
        found = sorted((at, id_) for id_, at in served.items() if at >= since)[offset:][:2]
        served[1] = 5
        return [{"id": id_, "at": at} for at, id_ in found]

    with Server() as api:
        api.on("/t", page)
        paging = {"type": "offset", "param": "offset", "size": 2}
        source = {"type": "rest", "url": api.url, "cursor_param": "from", "paging": paging}
        bench.table(source, "t", key="id", cursor="at")
        for _ in range(2):
            assert bench.run().warnings == []
            assert bench.rows() == [(1, 5), (2, 2), (3, 3), (4, 4)]


def test_a_reload_that_fails_on_its_second_page_leaves_the_old_rows(bench):
    with Server() as api:
        api.on("/t", rows((1, 1), (2, 2), (3, 3)), [], rows((9, 9)), Reply(status=500))
        paging = {"type": "page", "param": "page"}
        bench.table({"type": "rest", "url": api.url, "paging": paging, "retries": 0}, "t")
        bench.run()
        assert "500" in bench.fail("source", full=True)
    assert ids(bench) == [1, 2, 3]


def test_the_cursor_does_not_advance_in_a_failed_run(bench, memory):
    model(bench, checks={"small": "id < 4"})
    memory["t"] = rows((1, 1), (2, 2))
    bench.run()
    memory["t"] += rows((3, 3), (4, 4))
    bench.fail("data")
    model(bench)
    bench.run()
    assert memory.requests[-1].cursor.values == ("2",)
    assert ids(bench) == [1, 2, 3, 4]


def test_start_lookback_and_last_value(bench, memory):
    noon = datetime(2025, 3, 5, 12)
    hours = [noon + timedelta(hours=hour) for hour in range(6)]
    cursors = {
        "Start": {"column": "at", "start": "2025-03-05T13:00:00"},
        "Hours": {"column": "at", "lookback": "2 hours"},
        "Ids": {"column": "id", "lookback": 25},
        "Capped": {"column": "id", "last_value": "least(max(@COLUMN), 15)"},
    }
    bench.model(
        sources={"s": {"type": "memory"}},
        pipelines={
            name: {"source": "s", "table": "t", "key": "id", "cursor": cursor}
            for name, cursor in cursors.items()
        },
    )
    memory["t"] = rows((10, hours[0]), (50, hours[5]))
    bench.run()
    memory["t"] += rows((20, hours[2]), (30, hours[3]))
    bench.run()
    assert {name: [id_ for (id_,) in bench.rows(name, "id")] for name in cursors} == {
        "Start": [50],
        "Hours": [10, 30, 50],
        "Ids": [10, 30, 50],
        "Capped": [10, 20, 30, 50],
    }


def test_a_source_that_ignores_the_cursor_gives_the_same_rows(bench):
    bench.table({"type": "csv"}, "t.csv", key="id", cursor="at")
    bench.write("t.csv", "id,at,v\n1,1,a\n2,5,b\n")
    bench.run()
    bench.write("t.csv", "id,at,v\n1,1,late\n3,6,c\n")
    bench.run()
    assert bench.rows() == [(1, 1, "a"), (2, 5, "b"), (3, 6, "c")]


def test_a_row_that_no_longer_passes_where_leaves(bench, memory):
    model(bench, where="open")
    memory["t"] = records("id at open", (1, 1, True), (2, 2, True), (3, 3, False))
    bench.run()
    memory["t"] = records("id at open", (1, 4, False), (2, 2, True), (3, 5, True))
    bench.run()
    assert ids(bench) == [2, 3]


def test_deletions_are_followed_only_with_sync_deletes_or_drop_missing(bench, memory):
    pipeline = {"source": "s", "table": "t", "key": "id", "cursor": "at"}
    bench.model(
        sources={"s": {"type": "memory"}},
        pipelines={"T": pipeline, "Synced": pipeline | {"sync_deletes": True}},
    )
    memory["t"] = rows((1, 1), (2, 2), (3, 3))
    bench.run()
    memory["t"] = rows((2, 2), (4, 4))
    bench.run()
    assert (ids(bench), bench.rows("Synced", "id")) == ([1, 2, 3, 4], [(2,), (4,)])
    assert bench.run(full=True).pipelines["T"].rows_kept == 2
    assert ids(bench) == [1, 2, 3, 4]
    bench.run(full=True, drop_missing=True)
    assert ids(bench) == [2, 4]


def test_sync_deletes_does_not_believe_an_empty_source(bench, memory):
    model(bench, sync_deletes=True)
    memory["t"] = rows((1, 1))
    bench.run()
    memory["t"] = []
    assert "allow_empty" in bench.fail("source")
    model(bench, sync_deletes=True, allow_empty=True)
    bench.run()
    assert ids(bench) == []


def test_replace_by_takes_the_latest_read_of_each_group(bench, memory):
    model(bench, key=[], replace_by="order")
    memory["t"] = records("order line at", (1, 1, 1), (1, 2, 1), (2, 1, 2), (None, 1, 2))
    bench.run()
    memory["t"] = records("order line at", (1, 2, 3), (2, 1, 2), (None, 2, 3))
    bench.run()
    assert bench.rows("T", '"order", line') == [(1, 2), (2, 1), (None, 2)]


def test_each_table_and_child_has_its_own_cursor(bench, memory):
    source = {"type": "memory", "code": "A", "children": {"B": {"place": "b"}}}
    bench.table(source, ["t", "u"], key="id", cursor="at")
    memory["t"], memory["u"] = rows((1, 100)), rows((2, 10))
    memory.places["b"] = {"t": rows((1, 1)), "u": rows((2, 1000))}
    bench.run()
    memory["u"] += rows((3, 11))
    memory.places["b"]["t"] += rows((4, 2))
    bench.run()
    assert [request.cursor.values[0] for request in memory.requests[-4:]] == [
        "100", "10", "1", "1000"
    ]  # fmt: skip
    assert bench.rows("T", "_source, id") == [
        ("A", 1), ("A", 2), ("A", 3), ("B", 1), ("B", 2), ("B", 4)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("edit", "reloads"),
    [
        ({"columns": ["id", "at"]}, True),
        ({"where": "id > 0"}, True),
        ({"types": {"v": "text(5)"}}, True),
        ({"table": "u"}, True),
        ({"steps": [{"drop": "v"}]}, False),
        ({"description": "Rows"}, False),
        ({"cursor": {"column": "at", "lookback": 0}}, False),
    ],
)
def test_which_edits_reload(bench, memory, edit, reloads):
    pipeline = {"source": "s", "table": "t", "key": "id", "cursor": "at"}
    memory["t"] = memory["u"] = records("id at v", (1, 1, "a"), (2, 2, "b"))
    for each in (pipeline, pipeline | edit):
        bench.model(sources={"s": {"type": "memory"}}, pipelines={"T": each})
        result = bench.run()
    assert result.pipelines["T"].rows_read == (2 if reloads else 1)


def test_a_new_column_is_read_for_the_old_rows_too(bench, memory):
    model(bench)
    memory["t"] = rows((0, 0), (1, 1), (2, 2))
    bench.run()
    memory["t"] = records("id at v", (1, 1, "a"), (2, 2, "b"))
    assert "new column 'v'" in str(bench.run().warnings[0])
    assert bench.rows() == [(0, 0, None), (1, 1, "a"), (2, 2, "b")]


def test_once_is_loaded_on_the_first_run_only(bench, memory):
    bench.table({"type": "memory"}, "t", load="once")
    memory["t"] = rows((1, 1))
    bench.run()
    memory.offline.add("main")
    bench.run()
    bench.run(full=True)
    assert (ids(bench), len(memory.requests)) == ([1], 1)


@pytest.mark.parametrize("load", [{}, {"cursor": "at"}])
def test_a_key_twice_in_one_read_stops_the_run(bench, memory, load):
    bench.table({"type": "memory"}, "t", key="id", **load)
    twice = records("id at colour", (7, 2, "red"), (7, 3, "blue"))
    memory["t"] = twice
    assert "id = 7" in bench.fail("data")
    memory["t"] = records("id at colour", (1, 1, "red"))
    bench.run()
    memory["t"] += twice
    assert "id = 7" in bench.fail("data")


def test_wrong_options(bench, memory):
    memory["t"] = rows((1, MAR_5))
    for options, complaint in [
        ({"key": []}, "needs a `key`, or `replace_by`"),
        ({"cursor": "att"}, "Did you mean 'at'?"),
        ({"cursor": {"column": "at", "lookback": "a while"}}, "2 hours"),
        ({"cursor": {"column": "at", "lookback": 5}}, "a time such as 2 hours"),
        ({"cursor": {"column": "id", "lookback": "2 days"}}, "a number"),
        ({"cursor": {"column": "at", "last_value": "count(*)"}}, "MAX(@COLUMN)"),
    ]:
        model(bench, **options)
        assert complaint in bench.fail("model")
        assert complaint in bench.errors()[0]
