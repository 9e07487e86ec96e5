"""Failures of one input, of one request and of the whole service."""

import threading
from itertools import pairwise
from time import monotonic

import pytest

from starloom import ServiceBusy, SourceError, Unanswered

from support.texts import added, text_model, write_texts

SHOUT = {"type": "shout", "max_parallel": 1}
SKIP = SHOUT | {"on_failure": "skip"}
MANY = [f"w{number}" for number in range(30)]
BUSY = ServiceBusy("the oracle is away")

pytestmark = [pytest.mark.usefixtures("no_backoff"), pytest.mark.extended]


@pytest.mark.quick
def test_a_bad_row_fails_the_run_by_its_key_and_its_batch_is_kept(bench, oracle):
    oracle.refused = {"b"}
    text_model(bench, ["a", "b", "c"], SHOUT)
    message = bench.fail("data")
    assert "no answer for 1 input:\n  id = 2: the oracle is silent: no word on" in message
    assert "`on_failure: skip`" in message
    oracle.take()
    oracle.refused = set()
    bench.run()
    assert oracle.take() == ["b"]


def test_with_fail_nothing_more_is_paid_for_after_a_bad_row(bench, oracle):
    oracle.refused = set(MANY)
    text_model(bench, MANY, SHOUT)
    bench.fail("data")
    assert len(oracle.requests) == 1


@pytest.mark.parametrize("more", [{}, {"filter": "count(*) over () > 0"}], ids=["row", "whole"])
def test_a_skipped_row_is_null_now_and_tried_again_in_each_run(bench, oracle, more):
    oracle.refused = {"b"}
    reader = {"from": "T", "steps": {"calculations": {"n": "length(Loud)"}}}
    text_model(bench, ["a", "b", "b"], SKIP | more, others={"U": reader})
    for asked in (["a", "b"], ["b"]):
        result = bench.run()
        assert (oracle.take(), added(bench)) == (asked, ["A", None, None])
        assert "the next run tries them again" in result.warnings[0].message
        assert result.pipelines["T"].external[0].failed == 1
    oracle.refused = set()
    assert bench.run().warnings == []
    assert bench.rows("U", "id, Loud, n") == [(1, "A", 1), (2, "B", 1), (3, "B", 1)]
    assert bench.run().pipelines["T"].status == "skipped"


def test_a_quick_run_leaves_a_skipped_row_for_the_next_default_run(bench, oracle):
    oracle.refused = {"a"}
    text_model(bench, ["a"], SKIP)
    bench.run()
    oracle.refused = set()
    write_texts(bench, ["a", "b"])
    bench.run(quick=True)
    assert added(bench) == [None, "B"]
    bench.run()
    assert added(bench) == ["A", "B"]


@pytest.mark.parametrize("key", ["id", "text", []])
def test_a_sensitive_input_is_in_no_message(bench, oracle, key):
    oracle.refused = {"secret"}
    step = SHOUT | {"drop": "text", "key": []}
    text_model(bench, ["secret"], step, sensitive="text", key=key)
    message = bench.fail("data")
    assert ("id = 1" if key == "id" else "text = ***") in message
    assert "secret" not in message


@pytest.mark.parametrize("fault", [Unanswered("refused"), BUSY], ids=["refused", "crashed"])
def test_a_row_that_sinks_its_request_does_not_sink_the_others(bench, oracle, fault):
    def crash(questions):
        if "w7" in questions:
            raise fault

    oracle.on_request = crash
    text_model(bench, MANY, SKIP)
    bench.run()
    assert added(bench) == [None if each == "w7" else each.upper() for each in MANY]


def test_a_passing_failure_is_tried_again_with_growing_pauses(bench, oracle, no_backoff):
    oracle.faults = [BUSY] * 4
    text_model(bench, ["a"], SHOUT)
    bench.run()
    assert (added(bench), no_backoff) == (["A"], [0.5, 1, 2, 4])


@pytest.mark.parametrize(("throttled", "tries"), [(False, 3), (True, 5)])
def test_tries_run_out_and_nothing_of_that_is_cached(bench, oracle, throttled, tries):
    oracle.faults = [ServiceBusy("the oracle is away", throttled=throttled)] * tries
    text_model(bench, ["a"], SHOUT | {"retries": 2})
    assert "the oracle is away\nRun again later" in bench.fail("source")
    assert len(oracle.take()) == tries
    bench.run()
    assert added(bench) == ["A"]


def test_a_service_that_is_down_is_given_up_on(bench, oracle):
    oracle.faults = [BUSY] * 1000
    text_model(bench, MANY, SKIP | {"retries": 1})
    result = bench.run()
    assert len(oracle.requests) == 4
    assert "no answer for 30 inputs" in result.warnings[0].message
    assert result.pipelines["T"].external[0].failed == 30


def test_rows_that_always_crash_the_service_hold_up_no_new_ones(bench, oracle):
    def crash(questions):
        if set(questions) & set(MANY):
            raise BUSY

    oracle.on_request = crash
    text_model(bench, MANY, SKIP)
    bench.run()
    write_texts(bench, [*MANY, "new", "newer", "newest"])
    bench.run()
    assert added(bench)[-3:] == ["NEW", "NEWER", "NEWEST"]


def test_a_wait_of_hours_is_not_sat_out(bench, oracle):
    oracle.faults = [ServiceBusy("the oracle is away", wait=7200)]
    text_model(bench, MANY, SHOUT)
    assert "Run again later" in bench.fail("source")
    assert len(oracle.requests) == 1


@pytest.mark.parametrize("passing", [0, 2])
def test_an_error_stops_at_once_even_with_skip_and_keeps_what_came(bench, oracle, passing):
    oracle.faults = [None] * passing + [SourceError("The key is wrong.")]
    text_model(bench, MANY, SKIP | {"max_parallel": 1 if passing else 8})
    assert "The key is wrong." in bench.fail("source")
    assert len(oracle.take()) == 3 * (passing + 1)
    bench.run()
    assert len(oracle.take()) == 30 - 3 * passing


def test_as_many_requests_as_allowed_are_in_flight_and_no_more(bench, oracle):
    barrier, lock, flying, most = threading.Barrier(3, timeout=30), threading.Lock(), [], []

    def meet(questions):
        with lock:
            flying.append(questions)
            most.append(len(flying))
        if len(most) > 1:
            barrier.wait()
        flying.pop()

    oracle.on_request = meet
    text_model(bench, MANY, SHOUT | {"max_parallel": 3})
    bench.run()
    assert (len(most), max(most)) == (10, 3)


def test_the_rate_and_an_asked_wait_hold_requests_back(bench, oracle):
    times = []
    oracle.on_request = lambda questions: times.append(monotonic())
    oracle.faults = [ServiceBusy("too fast", wait=0.2, throttled=True)]
    text_model(bench, MANY, SHOUT | {"max_parallel": 4, "requests_per_minute": 3000})
    bench.run()
    gaps = [after - before for before, after in pairwise(times)]
    assert gaps[0] >= 0.2
    assert sum(gaps) >= 0.2 + 9 * 0.02


def test_progress_counts_cached_fetched_and_failed(bench, oracle):
    text_model(bench, ["a"], SKIP)
    bench.run()
    oracle.refused, events = {"b"}, []
    write_texts(bench, ["a", "b", "c", "d", "e"])
    bench.run(full=True, on_event=events.append)
    said = [e.message for e in events if e.phase == "transform" and e.kind != "started"]
    assert said[0].endswith(", 1 to go")
    assert said[1:] == [
        "shout: 1 cached, 3 fetched, 1 failed, 0 to go",
        "rebuilt (--full); shout: 1 cached, 3 fetched, 1 failed",
    ]
