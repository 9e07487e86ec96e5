"""What an external lookup sends, and what it never sends again."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

import starloom

from support.inline import assert_complaints, inline
from support.texts import added, kept_beside, text_model, write_texts

pytestmark = pytest.mark.extended

SHOUT = {"type": "shout"}


def later(days):
    return datetime.now(UTC) + timedelta(days)


@pytest.mark.quick
def test_only_distinct_inputs_that_are_not_blank_are_sent(bench, oracle):
    text_model(bench, ["a", "b", "a", "", " \u00a0\t", "c", "d", "B"], SHOUT)
    (calls,) = bench.run().pipelines["T"].external
    assert sorted(map(len, oracle.requests)) == [2, 3]
    assert oracle.take() == ["B", "a", "b", "c", "d"]
    assert added(bench) == ["A", "B", "A", None, None, "C", "D", "B"]
    assert (calls.cached, calls.calls, calls.requests, calls.fetched) == (0, 5, 2, 5)


def test_a_second_run_asks_nothing_and_one_new_row_asks_once(bench, oracle):
    text_model(bench, ["a", "b"], SHOUT)
    bench.run()
    oracle.take()
    assert bench.run().pipelines["T"].status == "skipped"
    write_texts(bench, ["a", "b", "c", "a"])
    result = bench.run().pipelines["T"]
    assert (result.detail, result.rows_written) == ("patched", 2)
    assert str(result.external[0]) == "shout: 1 cached, 1 fetched, 0 failed"
    assert oracle.requests == [["c"]]
    assert added(bench) == ["A", "B", "C", "A"]


@pytest.mark.duckdb
def test_nothing_is_paid_twice_after_full_a_failed_run_or_in_another_environment(bench, oracle):
    text_model(bench, ["a", "b"], SHOUT, checks={"never": "false"})
    bench.fail("data")
    assert oracle.take() == ["a", "b"]
    text_model(bench, ["a", "b"], SHOUT | {"into": "Other", "api_key": "renewed", "retries": 1})
    bench.run()
    bench.run(full=True)
    model = json.loads((bench.folder / "starloom.yaml").read_text())
    model["environments"] = {"dev": {"warehouse": {"path": "dev.duckdb"}}}
    model["pipelines"]["U"] = model["pipelines"]["T"]
    bench.model(**model)
    dev = starloom.load(bench.folder, env="dev", plugins=[oracle])
    assert dev.run().status == "ok"
    assert dev.query("SELECT Other FROM warehouse.U ORDER BY id")[0].to_pylist() == ["A", "B"]
    assert oracle.take() == []


@pytest.mark.duckdb
def test_an_option_that_changes_the_answer_asks_again_and_leaves_one_table(bench, oracle):
    for dialect, edition, asked in [("plain", "", ["a"]), ("x", "!", ["a"]), ("plain", "", [])]:
        oracle.edition = edition if asked else "?"
        text_model(bench, ["a"], SHOUT | {"dialect": dialect})
        bench.run()
        assert (oracle.take(), added(bench)) == (asked, ["A" + edition])
    assert len(bench.query("FROM duckdb_tables() WHERE table_name LIKE '%answers%'")) == 1
    assert bench.query('SELECT Loud FROM staging."T (step 1)"') == [("A",)]


def test_a_lost_cache_costs_nothing_until_a_full_run(bench, oracle):
    text_model(bench, ["a"], SHOUT)
    bench.run()
    shutil.rmtree(bench.folder / ".starloom")
    text_model(
        bench,
        ["a", "a"],
        {"name": "New"},
        SHOUT | {"calculations": {"rank": "rank() over (order by id)"}},
    )
    bench.run()
    assert oracle.take() == ["a"]
    bench.run(full=True)
    assert oracle.take() == ["a"]


def test_an_expired_answer_is_asked_for_again_though_no_row_changed(bench, oracle):
    text_model(bench, ["a"], SHOUT | {"expires_after": "30 days"})
    bench.run()
    write_texts(bench, ["a", "b"])
    bench.run(as_of=later(20))
    with bench.project.cache() as cache:
        assert cache.entries()[0].newest < later(1)
    oracle.take()
    oracle.edition = "!"
    assert bench.run(as_of=later(29)).pipelines["T"].status == "skipped"
    assert bench.run(as_of=later(31)).pipelines["T"].detail == "patched"
    assert (oracle.take(), added(bench)) == (["a"], ["A!", "B"])
    assert bench.run(as_of=later(32)).pipelines["T"].status == "skipped"


@pytest.mark.quick
def test_a_clock_in_the_past_ages_no_answer(bench, oracle):
    text_model(bench, ["a"], SHOUT | {"expires_after": "1 day"})
    for year in (2001, 2002, None):
        bench.run(as_of=year and datetime(year, 1, 1), full=True)
    assert oracle.take() == ["a"]


@pytest.mark.duckdb
def test_expired_answers_leave_the_cache_and_the_warehouse(bench, oracle, monkeypatch):
    text_model(bench, ["gone", "stays"], SHOUT | {"expires_after": "30 days"})
    bench.run()
    write_texts(bench, ["stays"])
    bench.run()
    assert b"GONE" in kept_beside(bench)
    monkeypatch.setattr(time, "time", later(31).timestamp)
    bench.run()
    assert b"GONE" not in kept_beside(bench)
    ((table,),) = bench.query("SELECT table_name FROM duckdb_tables() WHERE table_name ~ 'T .*'")
    assert bench.query(f'SELECT Loud FROM staging."{table}"') == [("STAYS",)]


def test_one_pipelines_expiry_deletes_nothing_that_another_keeps(bench, oracle, monkeypatch):
    brief = {
        "from": "T",
        "steps": SHOUT | {"column": "Loud", "into": "X", "expires_after": "1 day"},
    }
    text_model(bench, ["a"], SHOUT, others={"U": brief})
    bench.run()
    oracle.take()
    monkeypatch.setattr(time, "time", later(2).timestamp)
    bench.run()
    bench.run(full=True)
    assert oracle.take() == ["A"]
    assert "shared with 'T'" in bench.cli("cache", "clear", "U").stderr


@pytest.mark.duckdb
def test_the_answer_for_a_sensitive_input_leaves_the_warehouse_with_its_row(bench, oracle):
    text_model(bench, ["stays", "gone"], SHOUT | {"drop": "text"}, sensitive="text")
    bench.run()
    write_texts(bench, ["stays"])
    assert bench.run().pipelines["T"].detail == "patched"
    ((table,),) = bench.query("SELECT table_name FROM duckdb_tables() WHERE table_name ~ 'T .*'")
    assert bench.query(f'SELECT Loud FROM staging."{table}"') == [("STAYS",)]


@pytest.mark.duckdb
def test_the_cache_holds_no_input_and_keeps_out_of_git(bench, oracle):
    text_model(bench, ["whisper"], SHOUT | {"dialect": "northern", "api_key": "open-sesame"})
    bench.run()
    stored = kept_beside(bench)
    assert b"WHISPER" in stored
    assert not any(word in stored for word in (b"whisper", b"northern", b"open-sesame"))
    assert b"open-sesame" not in bench.stored_bytes()
    assert (bench.folder / ".starloom/.gitignore").read_text() == "*\n"
    assert (bench.folder / ".starloom/cache.sqlite").stat().st_mode & 0o077 == 0


def test_a_cache_that_cannot_be_used_stops_the_run_before_anything_is_paid(bench, oracle):
    text_model(bench, ["a"], SHOUT)
    cache = bench.write(".starloom/cache.sqlite", "not a database, but long enough to be read")
    assert "Restore it, or delete it" in bench.fail("environment")
    cache.unlink()
    with closing(sqlite3.connect(cache)) as connection:
        connection.execute("PRAGMA user_version = 2")
    assert "Upgrade Starloom" in bench.fail("environment")
    shutil.rmtree(cache.parent)
    bench.write(".starloom", "a file")
    assert "Cannot use the cache" in bench.fail("environment")
    assert oracle.take() == []


def test_max_calls_counts_only_what_is_not_cached_and_sends_nothing_past_it(bench, oracle):
    text_model(bench, ["a", "b"], SHOUT | {"max_calls": 2})
    bench.run()
    oracle.take()
    write_texts(bench, ["a", "b", "c", "d", "e"])
    assert "needs 3 calls, and `max_calls` is 2" in bench.fail("environment", full=True)
    assert oracle.take() == []
    write_texts(bench, ["a", "b", "c", "d"])
    bench.run(full=True)
    assert oracle.take() == ["c", "d"]


def test_rows_that_an_earlier_step_refuses_or_filters_are_not_paid_for(bench, oracle):
    text_model(bench, ["a", "b"], {"types": {"text": "integer"}}, SHOUT)
    bench.fail("data")
    text_model(bench, ["a", "b"], {"filter": "id = 2"}, SHOUT)
    bench.run()
    assert oracle.take() == ["b"]


@pytest.mark.duckdb
def test_an_input_that_differs_each_time_still_meets_its_answer(bench, oracle):
    text_model(bench, ["a", "b"], {"calculations": {"text": "'x' || random()"}}, SHOUT)
    bench.run()
    assert [loud == text.upper() for _, text, loud in bench.rows()] == [True, True]


@pytest.mark.parametrize(("type_", "value", "text"), [("int", 7, "7"), ("null", None, None)])
def test_an_input_of_any_type_is_sent_as_text(bench, oracle, type_, value, text):
    bench.model(pipelines={"T": inline(f"x {type_}", [[value]], steps=SHOUT | {"column": "X"})})
    bench.run()
    assert bench.rows() == [(value, text)]


@pytest.mark.duckdb
def test_into_may_replace_the_input_and_a_dropped_table_of_answers_is_made_again(bench, oracle):
    text_model(bench, ["a"], SHOUT | {"into": "text"}, sensitive="text")
    bench.run()
    ((table,),) = bench.query("SELECT table_name FROM duckdb_tables() WHERE table_name ~ 'T .*'")
    with duckdb.connect(bench.folder / "starloom.duckdb") as connection:
        connection.execute(f'DROP TABLE staging."{table}"')
    write_texts(bench, ["a", "b"])
    bench.run()
    assert (bench.rows(), oracle.take()) == ([(1, "A"), (2, "B")], ["a", "b"])


def test_mistakes_are_found_without_a_call(bench, oracle):
    given = {"In": inline("id int; text text; Loud text; b blob", [[1, "a", "", ""]], key="id")}
    step = SHOUT | {"column": "text", "into": "New"}
    cases = [
        (SHOUT, "`column` is missing"),
        (step | {"column": "txt"}, "Did you mean 'text'?"),
        (step | {"column": "b"}, "is binary"),
        (step | {"into": "loud"}, "Choose another name with `into`"),
        (step | {"column": "id", "into": "id"}, "part of the key"),
        (step | {"expires_after": "30"}, "a time such as 30 days"),
        (step | {"expires_after": "9999999999999 days"}, "a time such as 30 days"),
        (step | {"api_key": "two\nlines"}, "line break"),
        (step | {"endpoint": "service.example.com"}, "such as https://"),
        (step | {"endpoint": "https://me:pw@example.com"}, "with no user"),
        (step | {"endpoint": "http://127.0.0.1\\@example.com"}, "with no user"),
        (step | {"endpoint": "http://example.com"}, "in the clear"),
        (step | {"endpoint": "http://127.0.0.1.example.com"}, "in the clear"),
        (step | {"endpoint": "http://localhost.example.com"}, "in the clear"),
    ]
    assert_complaints(bench, given, cases)
    text_model(bench, ["a"], SHOUT, materialize="view")
    assert "external lookup must be a table" in bench.errors()[0]
    for endpoint in ("http://localhost:1/v1/", "http://[::1]:1", "https://example.com"):
        text_model(bench, ["a"], SHOUT | {"endpoint": endpoint})
        assert bench.errors() == []
    assert oracle.take() == []
    assert not (bench.folder / ".starloom").exists()
