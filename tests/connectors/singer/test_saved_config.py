"""Taps that write to their config file."""

import json
import os
import signal
import subprocess
import time

import pytest

from starloom import EnvironmentFailure, SourceError

from support.apis import ids
from support.processes import STARLOOM
from support.singer import COMMAND, SCHEMA, calls, record

pytestmark = pytest.mark.extended


@pytest.fixture
def rotating(bench, script):
    """A tap that uses up a refresh token each time that it starts."""
    bench.write("valid.txt", "first other")
    bench.write(".env", "TOKEN=first")
    bench.table(source(), "rows")

    def write(**more):
        script(SCHEMA, record(id=1), issuer="valid.txt", **more)

    write()
    return write


def source(**config):
    return {"type": "singer", "command": COMMAND, "config": {"refresh_token": "${TOKEN}", **config}}


def last_config(bench):
    return calls(bench)[-1]["files"]["config"]


def test_the_token_lasts_through_every_kind_of_read_and_stays_private(bench, rotating):
    assert bench.errors() == []
    bench.run(dry_run=True)
    bench.project.preview("T")
    bench.run()
    rotating(status=1)
    message = bench.fail("source")
    assert "I was given" in message
    assert "sesame" not in message
    rotating(catalog="no catalog")
    bench.fail("source")
    rotating()
    bench.run()
    files = [*bench.folder.glob("starloom.*"), *bench.folder.glob(".starloom/**/*.*")]
    holders = {each.parent.name for each in files if b"sesame" in each.read_bytes()}
    assert holders == {"private"}


def test_an_edit_keeps_the_token_and_a_new_token_wins(bench, rotating):
    bench.run()
    bench.table(source(page_size=5), "rows")
    bench.run()
    assert last_config(bench)["page_size"] == 5
    bench.write(".env", "TOKEN=other")
    bench.run()
    assert "other" not in (bench.folder / "valid.txt").read_text()


def test_streams_and_sources_that_share_a_token_take_turns(bench, rotating):
    sources = {"a": source() | {"max_parallel": 3}, "b": source(region="b") | {"max_parallel": 3}}
    pipelines = {f"{s}{n}": {"source": s, "table": "rows"} for s in sources for n in range(3)}
    bench.model(sources=sources, pipelines=pipelines)
    bench.run()
    assert [bench.rows(name, "id") for name in pipelines] == [[(1,)]] * 6


def test_the_token_outlives_a_run_that_is_killed(bench, rotating, tmp_path_factory):
    rotating(hangs=True)
    env = os.environ | {"TMPDIR": str(tmp_path_factory.mktemp("killed"))}

    def has_kept_the_read_s_token():
        kept = b"".join(each.read_bytes() for each in bench.folder.glob(".starloom/private/*.json"))
        valid = (bench.folder / "valid.txt").read_bytes().split()
        if not (kept and len(valid) == 2 and valid[-1] in kept):
            return False
        return "--catalog" in calls(bench)[-1]["arguments"] and (
            last_config(bench)["refresh_token"].encode() != valid[-1]
        )

    with subprocess.Popen([STARLOOM, "run"], cwd=bench.folder, env=env) as run:
        deadline = time.monotonic() + 60
        while not has_kept_the_read_s_token() and time.monotonic() < deadline:
            time.sleep(0.02)
        run.kill()
    os.kill(calls(bench)[-1]["pid"], signal.SIGKILL)
    rotating()
    bench.run()


@pytest.mark.quick
def test_other_changes_are_kept_for_the_same_account_but_no_bookmark(bench, tap, script):
    given = {"account": 1, "login": {"rt": "old"}, "start_date": "2020-01-01T00:00:00Z"}
    renewed = {"login": {"rt": "new"}, "access_token": "abc", "expires_at": 1700000000}
    moved = {"start_date": "2025-05-05T00:00:00Z", "last_id": 9}
    script(SCHEMA, rewrites=json.dumps(given | renewed | moved))
    tap(config=given).tables()
    script(SCHEMA)
    for edit, kept in [
        ({}, renewed),
        ({"start_date": "2021-01-01"}, renewed),
        ({"account": 2}, {}),
    ]:
        ids(tap(config=given | edit))
        assert last_config(bench) == given | edit | kept


@pytest.mark.parametrize("text", ["", '{"refresh_to', "[]", '{"refresh_token": null}'])
def test_a_config_that_the_tap_spoils_does_not_replace_the_token(bench, tap, script, text):
    source = tap(config={"refresh_token": "first"})
    script(SCHEMA, rewrites='{"refresh_token": "second"}')
    source.tables()
    script(SCHEMA, rewrites=text, status=1)
    for _ in range(2):
        with pytest.raises(SourceError, match="exit code 1"):
            ids(source)
        assert last_config(bench) == {"refresh_token": "second"}


@pytest.mark.quick
def test_the_wait_for_a_shared_token_ends_at_max_wait(tap, script):
    script(SCHEMA, record(id=1))
    source = tap(config={"refresh_token": "first"}, max_wait=0)
    with source.private_store.locked("first"), pytest.raises(EnvironmentFailure, match="after 0 s"):
        ids(source)
    assert ids(source) == [1]
