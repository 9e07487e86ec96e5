"""What a load leaves depends on what the source has given, and not on when."""

import os
from datetime import UTC, date, datetime, timedelta
from itertools import permutations

import pytest

from support.archives import archive, model, shown, write
from support.history import day, revisions
from support.loading import rejects
from support.memory import records

pytestmark = pytest.mark.extended


@pytest.mark.parametrize("gone", [[], ["s_2"]])
def test_a_key_that_leaves_the_last_file_falls_to_the_one_before(bench, gone):
    model(bench)
    write(bench, s_1="1,jan", s_2="1,feb", s_3="1,mar 2,mar")
    bench.run()
    archive(bench, *gone)
    write(bench, s_3="2,mar")
    os.utime(bench.folder / "s_1.csv")
    for full in (False, True):
        bench.run(full=full)
        assert shown(bench) == "1,feb 2,mar"


@pytest.mark.parametrize("options", [{}, {"key": [], "replace_by": "id"}, {"cursor": "id"}])
@pytest.mark.parametrize("names", [("s_9", "s_10"), ("31-12-2024", "01-01-2025")])
def test_numbers_and_dates_in_names_count_by_their_value(bench, names, options):
    for number, order in enumerate(permutations(zip(names, ["1,old", "1,new"], strict=True))):
        model(bench, {"path": f"p{number}"}, name=f"T{number}", **options)
        for name, rows in order:
            write(bench, **{f"p{number}/{name}": rows})
            bench.run()
        assert shown(bench, pipeline=f"T{number}") == "1,new"


@pytest.mark.parametrize("options", [{}, {"key": [], "replace_by": "id"}])
@pytest.mark.parametrize("together", [False, True])
def test_names_that_leave_the_order_open(bench, options, together):
    model(bench, **options)
    write(bench, old="1,same 2,old")
    if not together:
        bench.run()
    write(bench, new="1,same 2,new")
    message = bench.fail("data")
    assert all(part in message for part in ("new.csv and old.csv", "id = 2", "`file_order`"))
    assert "id = 1" not in message
    model(bench, **options, file_order=["old*", "new*"])
    bench.run()
    assert shown(bench) == "1,same 2,new"


@pytest.mark.quick
def test_equal_rows_need_no_order(bench):
    model(bench)
    for files in ({"north": "1,a 2,b"}, {"south": "2,b 3,c"}):
        write(bench, **files)
        bench.run()
    assert shown(bench) == "1,a 2,b 3,c"


@pytest.mark.quick
def test_a_new_name_settles_the_order_of_the_stored_ones(bench):
    model(bench, steps={"calculations": {"file": "_file"}})
    write(bench, **{"01-02-2025": "1,a", "02-01-2025": "1,a"})
    bench.run()
    write(bench, **{"03-25-2025": "2,b"})
    bench.run()
    assert shown(bench, "file") == "02-01-2025.csv 03-25-2025.csv"


def test_a_key_that_moved_to_a_group_leaves_with_it(bench):
    model(bench, replace_by="v")
    write(bench, a="1,jan 2,jan", b="1,feb", c="3,feb")
    bench.run()
    assert shown(bench) == "2,jan 3,feb"


@pytest.mark.parametrize(
    "value",
    [
        lambda year, month: date(year, month, 1),
        lambda year, month: datetime(year, month, 1),
        lambda year, month: datetime(year, month, 1, tzinfo=UTC),
        lambda year, month: f"{year}-{month:02}-01T00:00:00.0000001",
    ],
    ids=["date", "timestamp", "timestamptz", "text"],
)
def test_a_mistyped_year_does_not_hide_later_changes(bench, memory, value):
    bench.table({"type": "memory"}, "t", key="id", cursor="at")
    memory["t"] = records("id at v", (1, value(2025, 1), "old"), (2, value(2952, 1), "typo"))
    bench.run()
    memory["t"][0] |= {"at": value(2025, 2), "v": "new"}
    memory["t"] += records("id at v", (3, value(2025, 2), "new"))
    bench.run()
    assert shown(bench, "id, v") == "1,new 2,typo 3,new"


@pytest.mark.parametrize("operator", [">=", ">"])
@pytest.mark.parametrize(
    "spelt",
    [
        lambda time: time,
        lambda time: time.replace(tzinfo=None),
        lambda time: time.date(),
        lambda time: f"{time:%FT%T}.0000001Z",
    ],
    ids=["timestamptz", "timestamp", "date", "text"],
)
def test_a_row_that_commits_late_is_loaded(bench, memory, spelt, operator):
    bench.table({"type": "memory"}, "t", key="id", cursor={"column": "at", "operator": operator})
    before = [spelt(datetime.now(UTC) - timedelta(minutes=n)) for n in (5000, 2, 1)]
    memory["t"] = records("id at", (1, before[0]), (3, before[2]))
    bench.run()
    memory["t"] += records("id at", (2, before[1]))
    assert bench.run().pipelines["T"].rows_read == 2
    assert shown(bench, "id") == "1 2 3"


def test_a_key_behind_the_cursor_is_loaded_where_it_is_seen(bench, memory):
    bench.table({"type": "memory"}, "t", key="id", cursor="at", sync_deletes=True, where="id < 9")
    memory["t"] = records("id at", (1, 5), (2, 50), (9, 1))
    bench.run()
    memory["t"] += records("id at", (3, 20))
    assert bench.run().pipelines["T"].rows_read == 2
    assert shown(bench) == "1,5 2,50 3,20"
    assert bench.run().pipelines["T"].rows_read == 1


def test_a_new_key_behind_the_cursor_in_a_file(bench):
    model(bench, cursor="v")
    for rows in ("1,50", "1,50 2,20"):
        write(bench, t=rows)
        bench.run()
    assert shown(bench) == "1,50 2,20"


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("bad", ["1,2,x,g", "1,2,5,g,extra"])
@pytest.mark.parametrize(
    ("options", "file"),
    [
        ({"load": "full"}, "a"),
        ({}, "a"),
        ({}, "b"),
        ({"sync_deletes": True}, "a"),
        ({"cursor": "at"}, "a"),
        ({"cursor": "at", "sync_deletes": True}, "a"),
        ({"replace_by": "g"}, "a"),
        ({"replace_by": "g"}, "b"),
    ],
)
def test_a_rejected_update_leaves_the_last_good_row(bench, options, file, bad, full):
    history = {"type": "history", "track": "v"}
    model(bench, types={"v": "integer"}, on_bad_row="reject", steps=history, **options)
    write(bench, "id,at,v,g", a="1,1,10,g 2,1,20,g")
    bench.run(as_of=day(1))
    write(bench, "id,at,v,g", **{file: f"2,2,20,g {bad} 3,2,x,g"})
    for number in (2, 3):
        bench.run(as_of=day(number), full=full)
        assert revisions(bench, "id, v") == [(1, 10, 1, None), (2, 20, 1, None)]
        assert ["last good row" in reason for _, reason in rejects(bench)] == [True, False]


@pytest.mark.parametrize("options", [{}, {"cursor": "at", "sync_deletes": True}])
def test_a_rejected_update_in_a_table(bench, memory, options):
    bench.table(
        {"type": "memory"}, "t", key="id", types={"v": "integer"}, on_bad_row="reject", **options
    )
    for number, value, kept in ((1, "1", 1), (2, "x", 1), (2, "x", 1), (3, "3", 3)):
        memory["t"] = records("id at v", (1, number, value), (2, number, "0"))
        bench.run()
        assert shown(bench, "id, v") == f"1,{kept} 2,0"


@pytest.mark.parametrize(
    ("type_", "name", "text"),
    [
        ("csv", "t.csv", "note,id\na,1\nb,2\nc,3\n"),
        (
            "json",
            "t.jsonl",
            "".join(f'{{"note": "{n}", "id": {i}}}\n' for i, n in enumerate("abc", 1)),
        ),
    ],
    ids=["csv", "json"],
)
def test_a_line_that_cannot_be_split_still_holds_its_row(bench, type_, name, text):
    bench.table({"type": type_}, name, key="id", on_bad_row="reject")
    bench.write(name, text)
    bench.run()
    spoilt = text.replace("b,", "b, x,").replace('"b"', "oops").splitlines(keepends=True)
    bench.write(name, "".join(spoilt[:-1]))
    bench.run()
    assert shown(bench) == "a,1 b,2"
    assert "last good row" in rejects(bench)[0][1]


@pytest.mark.parametrize(("rows", "left"), [("A7,x", "A7,1"), ("A7,x 8,2", "8,2 A7,1")])
def test_a_reload_keeps_the_last_good_row_whatever_the_other_keys(bench, rows, left):
    model(bench, types={"v": "integer"}, on_bad_row="reject", allow_empty=True)
    for each in ("A7,1", rows):
        write(bench, a=each)
        bench.run(full=True)
    assert shown(bench) == left
