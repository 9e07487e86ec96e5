from datetime import date, datetime
from decimal import Decimal

import pytest

from starloom import ModelError

from support.history import day, history_model, load, revisions
from support.inline import assert_complaints, inline

pytestmark = pytest.mark.extended


@pytest.mark.quick
def test_changes_deletions_and_returns_are_revisions(bench):
    history_model(bench)
    load(bench, 1, "id,city 1,Oslo 2,Rome 3,Bern")
    load(bench, 2, "id,city 1,Lima 3,Bern 4,Pisa")
    load(bench, 4, "id,city 1,Lima 2,Rome 3,Bern 4,Pisa")
    assert revisions(bench, "id, city, RevisionDuration, IsCurrent") == [
        (1, "Oslo", 86400, False, 1, 2),
        (1, "Lima", None, True, 2, None),
        (2, "Rome", 86400, False, 1, 2),
        (2, "Rome", None, True, 4, None),
        (3, "Bern", None, True, 1, None),
        (4, "Pisa", None, True, 2, None),
    ]
    assert list(bench.types().items())[2:] == [
        ("RevisionStart", "TIMESTAMP WITH TIME ZONE"),
        ("RevisionEnd", "TIMESTAMP WITH TIME ZONE"),
        ("RevisionDuration", "BIGINT"),
        ("IsCurrent", "BOOLEAN"),
    ]


def test_null_is_a_value_like_any_other(bench):
    history_model(bench)
    for number, tier in enumerate(["", "gold", ""], 1):
        load(bench, number, f"id,tier 1,{tier}")
    assert revisions(bench, "id, tier") == [(1, None, 1, 2), (1, "gold", 2, 3), (1, None, 3, None)]


@pytest.mark.duckdb
def test_a_deletion_is_recorded_once_and_an_idle_run_writes_nothing(bench):
    history_model(bench)
    load(bench, 1, "id 1 2")
    load(bench, 2, "id 2")
    file = bench.folder / "starloom.duckdb"
    before = file.stat().st_ino, file.stat().st_mtime_ns
    for number in (3, 4):
        assert bench.run(as_of=day(number)).pipelines["T"].rows_written == 0
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == before
    load(bench, 5, "id 2", full=True)
    assert revisions(bench, "id") == [(1, 1, 2), (2, 1, None)]


def test_untracked_columns_are_overwritten_in_the_current_revision(bench):
    ignoring = {"from": "In", "steps": {"type": "history", "ignore": "PHONE"}}
    untracked = {"from": "In", "steps": {"type": "history", "track": []}}
    source = {"source": "s", "table": "t.csv", "key": "id"}
    history_model(bench, track="City", others={"In": source, "I": ignoring, "U": untracked})
    load(bench, 1, "id,city,phone 1,Oslo,a")
    load(bench, 2, "id,city,phone 1,Oslo,b")
    load(bench, 3, "id,city,phone 1,Lima,c")
    load(bench, 4, "id,city,phone 1,Lima,")
    for table in ("warehouse.T", "warehouse.I"):
        assert revisions(bench, "id, city, phone", table) == [
            (1, "Oslo", "b", 1, 3),
            (1, "Lima", None, 3, None),
        ]
    assert revisions(bench, "id, city, phone", "warehouse.U") == [(1, "Lima", None, 1, None)]


def test_an_archive_keeps_the_rows_that_the_source_has_purged(bench):
    history_model(bench, deleted="keep")
    load(bench, 1, "id,v 1,a 2,b")
    load(bench, 2, "id,v 3,c")
    load(bench, 3, "id,v 1,a 2,B", full=True)
    assert revisions(bench, "id, v") == [
        (1, "a", 1, None),
        (2, "b", 1, 3),
        (2, "B", 3, None),
        (3, "c", 2, None),
    ]


def test_a_compensating_row_cancels_a_revision_at_its_end(bench):
    history_model(bench, mode="compensating", measures="amount", track="stage")
    load(bench, 1, "id,stage,amount 1,lead,10.50 2,lead,7.00")
    load(bench, 2, "id,stage,amount 1,lead,12.00")
    load(bench, 3, "id,stage,amount 1,won,12.00")
    assert revisions(bench, "id, stage, amount, IsCompensating, IsCurrent") == [
        (1, "lead", Decimal("10.50"), False, False, 1, 2),
        (1, "lead", Decimal("-10.50"), True, False, 2, 2),
        (1, "lead", 12, False, False, 2, 3),
        (1, "lead", -12, True, False, 3, 3),
        (1, "won", 12, False, True, 3, None),
        (2, "lead", 7, False, False, 1, 2),
        (2, "lead", -7, True, False, 2, 2),
    ]


def test_a_snapshot_has_the_state_at_the_end_of_each_local_day(bench):
    bench.model(
        timezone="Pacific/Auckland",
        sources={"s": {"type": "csv", "path": "."}},
        pipelines={
            "T": {
                "source": "s",
                "table": "t.csv",
                "key": "id",
                "steps": {"type": "history", "mode": "snapshot"},
            }
        },
    )
    # The clocks go back on 6 April.
    for moment, rows in [
        ("04T08:00", "1,5\n2,9"),
        ("06T00:00", "1,6\n2,9"),
        ("06T23:59", "1,7"),
        ("08T01:00", None),
    ]:
        if rows:
            bench.write("t.csv", f"id,stock\n{rows}\n")
        bench.run(as_of=datetime.fromisoformat(f"2025-04-{moment}"))
    assert bench.rows() == [
        *((1, 5, date(2025, 4, each)) for each in (4, 5)),
        *((1, 7, date(2025, 4, each)) for each in (6, 7, 8)),
        *((2, 9, date(2025, 4, each)) for each in (4, 5)),
    ]
    assert bench.run(as_of=datetime(2025, 4, 8, 22)).pipelines["T"].status == "skipped"


def test_later_steps_see_all_revisions_and_a_group_may_be_null(bench):
    grouped = {"type": "aggregate", "group_by": "city", "aggregates": {"n": "count(*)"}}
    counted = {"type": "aggregate", "group_by": "city", "aggregates": {"revisions": "count(*)"}}
    history_model(bench, before=[grouped], after=[counted])
    load(bench, 1, "id,city 1, 2,Oslo")
    load(bench, 2, "id,city 1, 2,Oslo 3,Oslo")
    load(bench, 3, "id,city 1, 2,Oslo 3,Oslo 4, 5,Oslo")
    assert bench.rows() == [("Oslo", 3), (None, 2)]


def test_every_type_is_stored_exactly_and_compared(bench):
    columns = (
        "id bigint; d decimal(38,9); f double; j json; b blob; t time; s timestamp; o boolean; "
        "old date; new varchar; nothing null"
    )
    row = [1, "12345678901234567890.123456789", "nan", '{"a": 1}', "ab", "01:02:03.000004"]
    row += ["2025-01-01 00:00:00.000001", "true", "2025-01-01", "", None]

    def run(number):
        steps = {"type": "history"}
        pipelines = {"In": inline(columns, [row], key="id"), "old": {"from": "In", "steps": steps}}
        bench.model(pipelines=pipelines)
        bench.run(as_of=day(number), full=True)

    run(1)
    run(2)
    row[3] = '{"a": 2}'
    run(3)
    assert revisions(bench, "id, j", "warehouse.old") == [
        (1, '{"a": 1}', 1, 3),
        (1, '{"a": 2}', 3, None),
    ]
    shown = ", ".join(f'"{name}"' for name in bench.types("In"))
    assert bench.query(f"FROM warehouse.In EXCEPT SELECT {shown} FROM warehouse.old") == []


@pytest.mark.quick
def test_options_are_checked_against_the_input(bench):
    given = {"In": inline("id bigint; city varchar; n bigint", [(1, "Oslo", 2)], key="id")}
    history, compensating = {"type": "history"}, {"type": "history", "mode": "compensating"}
    cases = [
        (history | {"track": "citty"}, "There is no column 'citty'. Did you mean 'city'?"),
        (history | {"ignore": "citty"}, "Did you mean 'city'?"),
        (history | {"track": "n", "ignore": "city"}, "either `track` or `ignore`"),
        (history | {"measures": "n"}, "needs `mode: compensating`"),
        (compensating, "needs `measures`"),
        (compensating | {"measures": "city"}, "'city' is text"),
        (compensating | {"measures": "id"}, "part of the key"),
        (compensating | {"measures": "n", "ignore": "N"}, "cannot be in `ignore`"),
        ([{"key": []}, history], "History needs a key"),
        ([{"rename": {"n": "iscurrent"}}, history], "a column 'iscurrent' of its own"),
        ([history | {"mode": "snapshot"}, history], "only one history step"),
    ]
    assert_complaints(bench, given, cases)


def test_the_clock_may_be_a_date_or_its_text(bench):
    history_model(bench)
    for value, clock in enumerate(["2025-03-01", day(2).date(), "2025-03-04T01:00+02:00"]):
        bench.write("t.csv", f"id,v\n1,{10**value}\n")
        bench.run(as_of=clock)
    assert revisions(bench, "v") == [(1, 1, 2), (10, 2, 3), (100, 3, None)]
    with pytest.raises(ModelError, match="not '1 March'"):
        bench.project.run(as_of="1 March")
