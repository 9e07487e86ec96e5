"""Keys that repeat in a read, and ACTIVATE_VERSION."""

import json
import random

import pytest

from support.apis import ids
from support.singer import COMMAND, SCHEMA, calls, record, state

pytestmark = pytest.mark.extended

SOURCE = {"type": "singer", "command": COMMAND}


def catalog(method, *streams):
    own = {"table-key-properties": ["id"], "forced-replication-method": method}
    entry = {"schema": SCHEMA["schema"], "metadata": [{"breadcrumb": [], "metadata": own}]}
    return json.dumps({"streams": [entry | {"stream": name} for name in streams or ["rows"]]})


WHOLE = catalog("FULL_TABLE")


def rows(version, *keys, **values):
    return [record(id=each, **values) | {"version": version} for each in keys]


def activate(version, stream="rows"):
    return {"type": "ACTIVATE_VERSION", "stream": stream, "version": version}


@pytest.fixture
def load(bench, script):
    """Runs the tap with these lines, and gives the ids that the warehouse then has."""
    bench.table(SOURCE, "rows", load="incremental")

    def run(*lines, catalog=None, **options):
        script(*lines, **({"catalog": catalog} if catalog else {}))
        assert bench.run(**options).warnings == []
        return [each for (each,) in bench.rows(columns="id")]

    return run


def test_the_later_row_of_a_key_wins_and_the_state_advances(bench, load):
    load(record(id=1, code="a"), state(at=1))
    load(record(id=1, code="z"), record(id=2, code="c"), record(id=1, code="b"), state(at=4))
    load(state(at=4))
    assert calls(bench)[-1]["files"]["state"] == {"at": 4}
    assert bench.rows(columns="id, code") == [(1, "b"), (2, "c")]


@pytest.mark.quick
def test_a_full_load_with_a_repeated_key_still_equals_the_source(bench, load):
    bench.table(SOURCE, "rows", where="code <> 'x'")
    load(record(id=1, code="a"), record(id=2, code="a"))
    later = [record(id=3, code="a"), record(id=3, code="x")]
    assert load(record(id=1, code="x"), record(id=1, code="b"), *later) == [1]


def test_sync_deletes_works_beside_a_repeated_key(bench, load):
    bench.table(SOURCE, "rows", load="incremental", sync_deletes=True)
    load(record(id=1), record(id=2), state(at=1))
    assert load(record(id=1), record(id=1), state(at=2)) == [1]


def test_a_key_that_joins_different_rows_of_the_stream_is_pointed_out(bench, script):
    bench.table(SOURCE, "rows", key="code")
    script(record(id=1, code="a"), record(id=2, code="a"))
    [warning] = bench.run().warnings
    assert "use the source's own key, 'id'" in str(warning)
    assert bench.rows(columns="id") == [(2,)]


@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize(
    "first", [rows(None, 1, 2), [*rows(1, 1, 2), activate(1)]], ids=["plain", "versioned"]
)
@pytest.mark.parametrize(
    "second",
    [[*rows(2, 1), activate(2)], [activate(2), *rows(None, 1)]],
    ids=["activated last", "activated first"],
)
def test_a_new_version_replaces_the_stored_rows(load, first, second, has_state):
    assert load(*first, *[state(at=1)] * has_state) == [1, 2]
    assert load(*second, *[state(at=2)] * has_state) == [1]


def test_the_same_version_again_removes_nothing(bench, load):
    load(activate(7), *rows(7, 1, 2), state(at=2))
    assert load(activate(7), *rows(7, 3), state(at=3)) == [1, 2, 3]
    assert load(*rows(None, 4), activate(8, "other")) == [1, 2, 3, 4]
    assert load(activate(7), state(at=4)) == [1, 2, 3, 4]
    assert calls(bench)[-1]["files"]["state"] == {"at": 3}


def test_a_state_from_before_versions_were_noted_loses_no_row(tap, script):
    source, bookmarks, truncated = tap(), {"at": 2}, []
    script(activate(7), *rows(7, 3), state(at=3))
    ids(source, state=bookmarks, truncate=truncated.append)
    assert truncated == []
    script(activate(8), *rows(8, 3), state(at=3))
    ids(source, state=bookmarks, truncate=truncated.append)
    assert truncated == [0]


@pytest.mark.parametrize("mode", ["full", "incremental"])
def test_older_versions_within_one_read_go(bench, load, mode):
    bench.table(SOURCE, "rows", load=mode)
    lines = [*rows(1, 1, 2), activate(1), *rows(2, 2, 3), activate(2), *rows(1, 4), *rows(2, 5)]
    assert load(*lines) == [2, 3, 5]


def test_versions_that_cannot_be_told_apart_stop_the_run(bench, load, script):
    script(*rows(2, 1), *rows(1, 2), activate(2))
    assert "mixes the rows of an older version" in bench.fail("source")
    script(activate(None))
    assert "`version` must be a whole number" in bench.fail("source")


def test_a_version_that_is_loaded_over_two_runs_loses_none_of_its_rows(bench, load, script):
    load(*rows(1, 1), activate(1), state(at=1))
    assert load(*rows(2, 2), state(at=2)) == [1, 2]
    script(*rows(2, 3), activate(2), state(at=3))
    assert "rows of older versions stay" in str(bench.run().warnings[0])
    assert bench.rows(columns="id") == [(1,), (2,), (3,)]


def test_a_failed_run_activates_nothing(bench, load, script):
    load(activate(1), *rows(1, 1, 2), state(at=1))
    script(activate(2), *rows(2, 1), state(at=2), status=1)
    bench.fail("source")
    assert load(activate(2), *rows(2, 2), state(at=2)) == [2]


def test_a_new_version_is_held_to_the_limits_on_shrinking(bench, load, script):
    load(activate(1), *rows(1, *range(50)), state(at=1))
    script(activate(2), state(at=2))
    assert "suddenly has no rows, where it had 50" in bench.fail("source")
    script(activate(2), *rows(2, 1), state(at=2))
    assert "would remove 49 of its 50 rows" in bench.fail("data")
    assert load(activate(2), *rows(2, 1), state(at=2), allow_shrink=True) == [1]


def test_a_reload_keeps_purged_rows_though_the_tap_takes_a_new_version_for_it(load):
    load(activate(1), *rows(1, 1, 2), state(at=2))
    assert load(activate(2), *rows(2, 2), state(at=2), full=True) == [1, 2]
    assert load(activate(2), *rows(2, 3), state(at=3)) == [1, 2, 3]


def test_a_reload_of_a_whole_table_equals_an_ordinary_run(bench, load):
    load(activate(1), *rows(1, 1, 2, 3), state(at=1), catalog=WHOLE)
    assert load(activate(2), *rows(2, 1, 2), state(at=1), catalog=WHOLE, full=True) == [1, 2]
    bench.table(SOURCE, "rows", load="incremental", types={"code": "text"})
    assert load(activate(3), *rows(3, 1), state(at=1), catalog=WHOLE) == [1]
    bench.table(SOURCE | {"config": {"start_date": "2025-01-01"}}, "rows", load="incremental")
    assert load(activate(4), *rows(4, 5), state(at=1), catalog=WHOLE) == [1, 5]


def test_a_cursor_drops_no_row_of_a_new_version(bench, load):
    bench.table(SOURCE, "rows", cursor="id")
    load(activate(1), *rows(1, 1, 2, 3))
    assert load(activate(2), *rows(2, 1, 3)) == [1, 3]


def test_only_the_child_that_activates_loses_rows(bench, script):
    (bench.folder / "b").mkdir()
    in_b = ["sh", "-c", 'cd b && exec "$@"', "sh", *COMMAND]
    bench.table(
        SOURCE | {"code": "A", "children": {"B": {"command": in_b}}}, "rows", load="incremental"
    )

    def run(of_a, of_b):
        script(*of_b)
        (bench.folder / "script.json").replace(bench.folder / "b/script.json")
        script(*of_a)
        bench.run()

    run(*[[activate(1), *rows(1, 1, 2), state(at=2)]] * 2)
    run([activate(1), *rows(1, 3)], [*rows(1, 4), *rows(2, 1), activate(2)])
    found = bench.query("SELECT _source, id FROM staging.T ORDER BY ALL")
    assert found == [("A", 1), ("A", 2), ("A", 3), ("B", 1)]


def test_one_of_several_streams_cannot_start_anew_alone(bench, load, script):
    both = catalog("FULL_TABLE", "rows", "more")
    bench.table(SOURCE, ["rows", "more"], load="incremental", key="id")
    load(*rows(1, 1, 2), activate(1), record("more", id=3), catalog=both)
    lines = [*rows(2, 1), activate(2), record("more", id=4)]
    script(*lines, catalog=both)
    assert "Give it a pipeline of its own" in bench.fail("source")
    assert load(*lines, activate(2, "more"), catalog=both) == [1, 4]


def test_any_sequence_of_reads_equals_a_table_that_notes_each_row_s_version(bench, load):
    rng, table, version = random.Random(7), {}, 1
    for run in range(12):
        lines = [activate(version)]
        for step in range(rng.randint(1, 3)):
            version += rng.random() < 0.3
            batch = [rng.randrange(8) for _ in range(rng.randint(1, 4))]
            lines += [*rows(version, *batch, code=f"r{run}s{step}"), activate(version)]
            table |= dict.fromkeys(batch, (version, f"r{run}s{step}"))
            table = {key: row for key, row in table.items() if row[0] == version}
        load(*lines, state(at=run))
        assert bench.rows(columns="id, code") == sorted((k, row[1]) for k, row in table.items())
