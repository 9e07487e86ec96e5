import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from pydantic import SecretStr

import starloom
from starloom import EnvironmentFailure, PrivateStore
from starloom.plugin import waits

pytestmark = pytest.mark.extended

COUNT = """
import sys
from pathlib import Path
from starloom import PrivateStore

for _ in range(20):
    with PrivateStore(Path(sys.argv[1])).locked("given") as kept:
        kept.write((kept.read() or 0) + 1)
"""
DIE = """
import os, sys
from pathlib import Path
from starloom import PrivateStore

with PrivateStore(Path(sys.argv[1])).locked("given") as kept:
    kept.write("second")
    os.fsync = lambda file: os._exit(9)
    kept.write("half")
"""
MODEL = """
sources:
  a: {type: rotating, token: "${TOKEN}"}
  b: {type: rotating, token: "${TOKEN}"}
pipelines:
  A: {source: a, table: t}
  B: {source: b, table: t}
environments:
  same: {warehouse: {path: same.duckdb}}
  other:
    warehouse: {path: other.duckdb}
    sources: {a: {token: "${OTHER}"}, b: {token: "${OTHER}"}}
"""


def value_of(folder, given="given"):
    with PrivateStore(folder).locked(given) as kept:
        return kept.read()


def keep(folder, value):
    with PrivateStore(folder).locked("given") as kept:
        kept.write(value)


class Service:
    """Each of its tokens is good for one use."""

    def __init__(self, *tokens):
        self.valid, self.issued, self.is_down = set(tokens), 0, False

    @starloom.hookimpl
    def starloom_sources(self):
        service = self

        class Rotating(starloom.Source):
            type = "rotating"
            token: SecretStr

            def tables(self):
                return ["t"]

            def read(self, request):
                given = self.token.get_secret_value()
                with self.private_store.locked(given) as kept:
                    service.valid.remove(kept.read() or given)
                    service.issued += 1
                    service.valid.add(token := f"renewed-{given}-{service.issued}")
                    kept.write(token)
                if service.is_down:
                    raise starloom.SourceError("It is down.")
                yield pa.record_batch({"id": [1]})

        return [Rotating]


@pytest.mark.quick
def test_a_token_lasts_through_failures_sources_and_environments(tmp_path):
    (tmp_path / "starloom.yaml").write_text(MODEL)
    service = Service("first", "other", "fresh")

    def project(env=None, token="first"):
        variables = {"TOKEN": token, "OTHER": "other"}
        return starloom.load(tmp_path, env=env, plugins=[service], variables=variables)

    assert project().validate() == []
    service.is_down = True
    assert project().run().status == "failed"
    service.is_down = False
    assert [project(env).run().status for env in (None, "same", "other", None)] == ["ok"] * 4
    assert project(token="fresh").run().status == "ok"

    assert service.valid == {value_of(tmp_path, each) for each in ("first", "other", "fresh")}
    files = [each for each in tmp_path.rglob("*") if each.is_file()]
    holders = {each.parent for each in files if b"renewed-" in each.read_bytes()}
    assert holders == {tmp_path / ".starloom/private"}


@pytest.mark.quick
def test_a_new_credential_starts_afresh(tmp_path):
    keep(tmp_path, {"token": "é\n"})
    assert value_of(tmp_path) == {"token": "é\n"}
    assert value_of(tmp_path, "Given") is None


@pytest.mark.quick
def test_git_ignores_it_and_the_credential_is_not_stored(tmp_path):
    keep(tmp_path, "second")
    assert (tmp_path / ".starloom/.gitignore").read_text() == "*\n"
    for file in (tmp_path / ".starloom/private").iterdir():
        assert "given" not in file.name + file.read_text()


@pytest.mark.quick
@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_only_the_user_can_read_it(tmp_path):
    keep(tmp_path, "second")
    folder = tmp_path / ".starloom/private"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(each.stat().st_mode) for each in folder.iterdir()} == {0o600}


def test_processes_and_threads_take_turns(tmp_path):
    def count(_):
        with PrivateStore(tmp_path).locked("given") as kept:
            kept.write((kept.read() or 0) + 1)

    others = [subprocess.Popen([sys.executable, "-c", COUNT, tmp_path]) for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(20)))
    assert [each.wait() for each in others] == [0, 0, 0]
    assert value_of(tmp_path) == 80


def test_a_process_that_dies_leaves_its_last_whole_value_and_no_lock(tmp_path):
    assert subprocess.run([sys.executable, "-c", DIE, tmp_path], check=False).returncode == 9
    assert value_of(tmp_path) == "second"


@pytest.mark.quick
def test_the_wait_has_an_end(tmp_path):
    store = PrivateStore(tmp_path)
    with store.locked("given"), store.locked("another", timeout=0):
        refused = pytest.raises(EnvironmentFailure, match="Another command is using")
        with refused, store.locked("given", timeout=0):
            pass


@pytest.mark.quick
def test_a_damaged_file_is_named_and_not_taken_for_no_value(tmp_path):
    keep(tmp_path, "second")
    [file] = tmp_path.glob(".starloom/private/*.json")
    file.write_text('"seco')
    with pytest.raises(EnvironmentFailure, match=f"{file.name}: the file is damaged"):
        value_of(tmp_path)


@pytest.mark.quick
def test_a_folder_that_cannot_be_made_matters_only_when_there_is_something_to_keep(tmp_path):
    Path(tmp_path, ".starloom").write_text("")
    assert value_of(tmp_path) is None
    with pytest.raises(EnvironmentFailure, match="Cannot keep the renewed token"):
        keep(tmp_path, "second")


@pytest.mark.quick
def test_a_store_that_cannot_be_opened_stops_before_a_stale_token_is_used(tmp_path):
    (tmp_path / ".starloom").mkdir()
    (tmp_path / ".starloom/private").write_text("")
    with pytest.raises(EnvironmentFailure, match="where renewed tokens are kept"):
        value_of(tmp_path)


@pytest.mark.quick
def test_a_wait_is_shown_and_can_be_stopped(tmp_path, monkeypatch):
    def stop(message):
        raise KeyboardInterrupt(message)

    monkeypatch.setattr("starloom.plugin.private.SECONDS_BETWEEN_CHECKS", 0)
    store = PrivateStore(tmp_path)
    stopped = pytest.raises(KeyboardInterrupt, match="waiting up to 600 s")
    with store.locked("given"), waits.shown_by(stop), stopped, store.locked("given"):
        pass
