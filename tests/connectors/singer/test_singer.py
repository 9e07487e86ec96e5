import json
import os
import shlex
import time
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from starloom import DataType, ModelError, ReadRequest, SourceError

from support.apis import ids, stored
from support.singer import CATALOG, COMMAND, PROPERTIES, SCHEMA, calls, record, state

pytestmark = pytest.mark.extended


@pytest.mark.quick
def test_the_schema_types_the_rows(bench, script):
    exact = """{"type": "RECORD", "stream": "rows", "record": {"id": 9007199254740993,
        "code": "01/02/2025", "total": 12345678901234567.89, "tax": "0.000045",
        "at": "2025-03-05T08:00:00Z", "to": {"zip": "41"}, "extra": {"a": 1.10}}}"""
    script(SCHEMA, record("other", id=5), exact.replace("\n", ""), record(id=1, to=None))
    bench.table({"type": "singer", "command": COMMAND}, "rows")
    assert bench.run().warnings == []
    assert list(bench.types()) == ["id", "code", "total", "tax", "at", "to_zip", "extra"]
    assert bench.rows() == [
        (1, *[None] * 6),
        (
            *(9007199254740993, "01/02/2025", Decimal("12345678901234567.89"), Decimal("0.000045")),
            *(datetime(2025, 3, 5, 8, tzinfo=UTC), "41", '{"a":1.10}'),
        ),
    ]


@pytest.mark.parametrize(
    ("lines", "moment"),
    [
        ([], "TIMESTAMP WITH TIME ZONE"),
        ([record(id=1, at="2025-03-05T08:00:00", to=None)], "TIMESTAMP"),
    ],
)
def test_columns_without_values_keep_their_types(bench, script, lines, moment):
    script(*lines)
    bench.table({"type": "singer", "command": COMMAND}, "rows", allow_empty=True)
    bench.run()
    number = "DECIMAL(18,0)"
    assert list(bench.types().values()) == [
        *("BIGINT", "VARCHAR", number, number, moment, "VARCHAR", "JSON")
    ]


@pytest.mark.quick
def test_a_property_of_any_type_is_typed_by_its_values(tap, script):
    anything = {"properties": {"id": {"type": ["string", "integer", "array", "object", "null"]}}}
    script(SCHEMA | {"schema": anything}, record(id=1))
    assert ids(tap()) == [1]


@pytest.mark.quick
def test_discovery_gives_streams_and_keys(tap, script):
    script(catalog=f"Starting up\n{CATALOG}\nDone")
    source = tap()
    assert source.tables() == ["shop-rows", "other"]
    rows = source.describe("ROWS")
    assert (rows.name, rows.key) == ("shop-rows", ("id",))
    assert (rows.columns[0].type, rows.columns[0].description) == (
        DataType("integer"),
        "Its number",
    )
    with pytest.raises(ModelError, match=r"no stream 'othr'\. Did you mean 'other'"):
        source.describe("othr")


def test_an_older_tap_that_ignores_the_catalog_flag_gives_its_rows(bench, script):
    bench.table({"type": "singer", "command": COMMAND}, "rows", load="incremental")
    for number in (1, 2):
        script(SCHEMA, record(id=number), state(last=number), exits={"--catalog": 0})
        assert bench.run().warnings == []
    assert bench.rows(columns="id") == [(1,), (2,)]
    assert calls(bench)[-1]["files"]["state"] == {"last": 1}


def test_a_silent_tap_is_not_taken_for_an_empty_stream(tap, script):
    script(exits={"--properties": 2})
    with pytest.raises(SourceError, match="If the stream is empty, set `allow_empty: true`"):
        ids(tap())
    assert ids(tap(), allow_empty=True) == ids(tap(), state={"last": 1}) == []
    script(exits={"--properties": 1})
    with pytest.raises(SourceError, match="failed with exit code 1"):
        ids(tap(), allow_empty=True)


def test_only_the_one_stream_is_selected(bench, tap, script):
    script(SCHEMA)
    ids(tap(catalog_flag="--properties"))
    ours, other = (
        {tuple(note["breadcrumb"]): note["metadata"] for note in stream["metadata"]}
        for stream in calls(bench)[-1]["files"]["properties"]["streams"]
    )
    assert other == {(): {"selected": False}}
    assert {path[-1] for path in ours if path and ours[path].get("selected")} == set(PROPERTIES)
    wanted = {"selected": True, "replication-method": "INCREMENTAL", "replication-key": "at"}
    assert wanted.items() <= ours[()].items()


@pytest.mark.parametrize("catalog", [None, ""], ids=["ignores the flag", "refuses the flag"])
def test_a_tap_without_discovery(bench, tap, script, catalog):
    script(SCHEMA | {"key_properties": "id"}, record(id=1), catalog=catalog)
    source = tap()
    assert (source.describe("rows").key, ids(source)) == (("id",), [1])
    assert list(calls(bench)[-1]["files"]) == ["config"]


def test_state_is_handed_back_and_the_last_one_kept(bench, tap, script):
    source, bookmarks = tap(), {}
    script(SCHEMA, state(old=0), record(id=1), state(at=1.5, id=2**63))
    ids(source, state=bookmarks)
    assert "state" not in calls(bench)[-1]["files"]
    script(SCHEMA, state(id=3))
    ids(source, state=bookmarks)
    assert calls(bench)[-1]["files"]["state"] == {"at": 1.5, "id": 2**63}
    ids(source, state=bookmarks)
    assert calls(bench)[-1]["files"]["state"] == {"id": 3}


def test_state_does_not_move_past_rows_that_were_not_taken(tap, script):
    bookmarks = {"id": 0}
    script(SCHEMA, state(id=2), record(id=1), record(id=2), status=1)
    assert ids(tap(), state=bookmarks, limit=1) == [1]
    with pytest.raises(SourceError, match=r"exit code 1\. It logged nothing"):
        ids(tap(), state=bookmarks)
    assert bookmarks == {"id": 0}


def test_state_is_committed_with_the_rows_and_not_by_a_failed_run(bench, script):
    def handed():
        return calls(bench)[-1]["files"].get("state")

    source = {"type": "singer", "command": COMMAND}
    bench.table(source, "rows", load="incremental", checks={"Small": "id < 100"})
    script(SCHEMA, record(id=1), state(id=1))
    bench.run()
    assert handed() is None

    script(SCHEMA, record(id=2), state(id=2), status=1)
    bench.fail("source")
    script(SCHEMA, record(id=100), state(id=100))
    bench.fail("data")
    script(SCHEMA, record(id=2), state(id=2))
    bench.run()
    assert handed() == {"id": 1}

    script(SCHEMA, state(id=3))
    bench.run()
    assert handed() == {"id": 2}
    bench.run()
    assert (handed(), bench.rows(columns="id")) == ({"id": 3}, [(1,), (2,)])

    script(SCHEMA, record(id=2))
    bench.run(full=True)
    assert (handed(), bench.rows(columns="id")) == (None, [(1,), (2,)])


def test_config_is_a_private_file_and_no_secret_is_shown_or_stored(bench, script):
    db = {"dsn": "host=db password=sesame-2", "port": 5432}
    config = {"password": 'sesame"1', "db": db, "full": True, "word": "sesame-6"}
    bench.write(".env", "WORD=sesame-6")
    written = config | {"word": "${WORD}"}
    bench.table({"type": "singer", "command": COMMAND, "config": written}, "rows")
    script(SCHEMA, record(id=1))
    bench.run()
    log = f"{json.dumps(config)}\nAuthorization: Bearer sesame-3\nGET /a?k=sesame-4\n"
    script(SCHEMA, record(id=2), log=log + "{'access_token': 'sesame-5'}\nNo entry", status=3)
    message = bench.fail("source")
    assert "exit code 3" in message
    assert "<config.db.dsn>" in message
    assert message.endswith("No entry")
    assert "sesame" not in message
    assert b"sesame" not in stored(bench.folder)
    assert bench.rows(columns="id") == [(1,)]
    for call in calls(bench):
        assert call["files"]["config"] == config
        assert call["modes"] == [0o700] + [0o600] * len(call["files"])
        assert not Path(call["arguments"][1]).parent.exists()


@pytest.mark.quick
def test_a_command_is_split_but_no_shell_runs_it(bench, tap, script):
    script()
    tap(command=shlex.join(COMMAND) + " 'a b' $HOME ; * > out").tables()
    assert calls(bench)[0]["arguments"][:6] == ["a b", "$HOME", ";", "*", ">", "out"]


def test_a_command_that_cannot_run(bench):
    bench.table({"type": "singer", "command": "./tap-absent"}, "rows")
    assert "'tap-absent' cannot be started: No such file" in bench.fail("environment")
    bench.table({"type": "singer", "command": "tap 'a"}, "rows")
    assert "quote that is not closed" in bench.errors()[0]


def test_a_chatty_tap_blocks_nothing(tap, script):
    warnings = []
    version = {"type": "ACTIVATE_VERSION", "stream": "rows", "version": 1}
    chatter = ["Hello", "", "{'a': 1}", {"level": "info"}, version]
    script(SCHEMA, *chatter, record(id=1), log="x" * 2**20 + "\nINFO\n" * 50_000)
    assert ids(tap(), warn=warnings.append) == [1]
    assert warnings == ["The tap wrote lines that are not Singer messages (3); they were ignored."]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"type": "RECORD", "stream": "rows", "record": {"id": "sesame', "Line 2 .* not a valid"),
        ("Working..." + json.dumps(record(id="sesame")), "Line 2 .* not a valid"),
        ({"type": "RECORD", "stream": "rows"}, "needs an object as its `record`"),
        ({"type": "RECORD", "record": {}}, "needs a `stream`"),
        ({"type": "BATCH", "stream": "rows"}, "batch_config"),
    ],
)
def test_a_line_that_may_hold_rows_is_never_passed_over(tap, script, line, message):
    script(SCHEMA, line)
    with pytest.raises(SourceError, match=message) as caught:
        ids(tap())
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize("catalog", ["usage: cat", '{"streams": [1]}', '{"streams": '])
def test_a_program_that_is_no_tap(tap, script, catalog):
    script(catalog=catalog)
    with pytest.raises(SourceError, match="no valid catalog"):
        tap().tables()


def test_a_line_past_the_limit(tap, script, monkeypatch):
    monkeypatch.setattr("starloom_singer.tap.LONGEST_LINE", 2**20)
    script(SCHEMA, record(code="x" * 2**20))
    with pytest.raises(SourceError, match="line of more than 1 MB"):
        ids(tap())


def test_the_tap_ends_when_the_read_stops_early(bench, tap, script):
    script(record(id=1), endless=True, wrapped=True)
    batches = tap().read(ReadRequest("rows"))
    next(batches)
    _, wrapper, inner = calls(bench)
    os.kill(inner["pid"], 0)
    batches.close()
    assert not Path(wrapper["arguments"][1]).exists()
    assert has_ended(wrapper["pid"])
    assert has_ended(inner["pid"])


def has_ended(pid):
    """An orphan stays listed, as a zombie, until some process collects it."""
    for _ in range(200):
        try:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False
