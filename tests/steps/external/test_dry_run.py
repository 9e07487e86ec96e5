import pytest

from support.texts import text_model, write_texts

pytestmark = pytest.mark.extended

SHOUT = {"type": "shout"}


def counts(result, pipeline="T"):
    assert result.dry_run
    return [
        (c.calls, c.requests, c.cached, c.is_exact) for c in result.pipelines[pipeline].external
    ]


@pytest.mark.quick
def test_it_counts_what_the_run_then_sends_and_writes_nothing(bench, oracle):
    text_model(bench, ["a", "b", "a", "", "c", "d"], SHOUT, checks={"some": "id = 4 or Loud > ''"})
    assert counts(bench.run(dry_run=True)) == [(4, 2, 0, True)]
    assert (oracle.take(), bench.stored_bytes()) == ([], None)
    assert not (bench.folder / ".starloom").exists()
    bench.run()
    assert len(oracle.take()) == 4
    assert counts(bench.run(dry_run=True)) == [(0, 0, 0, True)]

    before = bench.stored_bytes()
    write_texts(bench, ["a", "b", "a", "", "c", "d", "e", "a"])
    assert counts(bench.run(dry_run=True)) == [(1, 1, 1, True)]
    assert counts(bench.run(dry_run=True, full=True)) == [(1, 1, 4, True)]
    assert (oracle.take(), bench.stored_bytes()) == ([], before)


def test_a_count_that_builds_on_missing_answers_says_so(bench, oracle):
    again = SHOUT | {"column": "Loud", "into": "Louder", "dialect": "x"}
    text_model(bench, ["a"], SHOUT | {"key": "Loud"}, others={"U": {"from": "T", "steps": again}})
    result = bench.run(dry_run=True)
    assert counts(result) + counts(result, "U") == [(1, 1, 0, True), (0, 0, 0, False)]
    bench.run("T")
    assert counts(bench.run(dry_run=True), "U") == [(1, 1, 0, True)]
    text_model(bench, ["b"], SHOUT, again)
    assert counts(bench.run(dry_run=True)) == [(1, 1, 0, True), (0, 0, 0, False)]


def test_it_warns_of_max_calls_and_still_finds_bad_data(bench, oracle):
    text_model(bench, ["a", "b"], SHOUT | {"max_calls": 1})
    assert "`max_calls` is 1" in bench.run(dry_run=True).warnings[0].message
    text_model(bench, ["a", "a"], {"key": "text"}, SHOUT)
    bench.fail("data", dry_run=True)


def test_it_counts_past_history_and_records_none(bench, oracle):
    text_model(bench, ["a", "b"], steps=[{"type": "history"}, SHOUT | {"column": "text"}])
    assert counts(bench.run(dry_run=True)) == [(2, 1, 0, True)]
    assert bench.stored_bytes() is None


def test_what_two_steps_share_is_counted_once(bench, oracle):
    text_model(bench, ["a", "b"], SHOUT, SHOUT | {"into": "Again"})
    assert [each[:3] for each in counts(bench.run(dry_run=True))] == [(2, 1, 0), (0, 0, 2)]
