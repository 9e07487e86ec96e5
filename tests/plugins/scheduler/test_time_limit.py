"""Scheduled runs that hang, in real processes."""

import json
import sys
import threading
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from starloom_scheduler.clock import Clock
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.scheduled_run import run_schedule

from support.distributions import install
from support.http import SILENCE
from support.scheduling import log, started, until

pytestmark = pytest.mark.extended

# The limit must leave a busy machine the time to start the run, and get to its source.
LIMITED = {"nightly": {"cron": "@daily", "timeout": "8 seconds"}}
PLUGIN = """
import ctypes, os, signal, time

import pyarrow as pa
import starloom


class Stubborn(starloom.Source):
    type = "stubborn"

    def tables(self):
        return ["t"]

    def read(self, request):
        how = os.environ.get("HANG")
        if how:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
        if how == "for good":
            ctypes.PyDLL(None).sleep(300)  # It keeps the interpreter's lock.
        while how and not list(self.folder.glob(".starloom/runs/*.cancel")):
            time.sleep(0.01)
        yield pa.record_batch({"id": [2 if how else 1]})


@starloom.hookimpl
def starloom_sources():
    return [Stubborn]
"""
TAP = """
import json, os, signal, subprocess, sys, time
from pathlib import Path

schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
if "--discover" in sys.argv:
    print(json.dumps({"streams": [{"stream": "t", "tap_stream_id": "t", "schema": schema}]}))
elif os.environ.get("HANG"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
    child = subprocess.Popen(sleep, start_new_session=True)
    config = sys.argv[sys.argv.index("--config") + 1]
    Path("hung.json").write_text(json.dumps([config, os.getpid(), child.pid]))
    time.sleep(300)
else:
    print(json.dumps({"type": "SCHEMA", "stream": "t", "schema": schema, "key_properties": []}))
    print(json.dumps({"type": "RECORD", "stream": "t", "record": {"id": 1}}))
"""


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_run_that_hangs_on_its_source_is_ended_and_the_next_one_runs(bench, api_shop, server):
    often = {"often": {"every": "1 second", "timeout": "8s"}}
    api_shop(often, SILENCE, [{"id": 2}])
    with started(bench, "schedule", "serve") as scheduler:
        until(lambda: ("schedule often", "ok") in log(bench))
        scheduler.terminate()
        assert "'often' has ended: at its time limit." in scheduler.stderr.read()
    assert [status for _, status in log(bench)[:3]] == ["ok", "failed", "ok"]
    posted = server.asked("/hook")[0].json
    assert (posted["status"], posted["run"]) == ("failed", 2)
    for words in ("timed out", "time limit of 8s", "raise the schedule's `timeout`"):
        assert words in posted["text"]
    assert bench.rows() == [(2,)]


@pytest.mark.skipif(sys.platform == "win32", reason="it calls the C library of POSIX")
@pytest.mark.parametrize("how", ["for good", "until it is too late"])
def test_a_run_that_ignores_signals_publishes_nothing(bench, shop, server, how):
    bench.write("plugin/src/stubborn.py", PLUGIN)
    bench.write(
        "plugin/pyproject.toml",
        '[project]\nname = "stubborn"\nversion = "1"\ndependencies = []\n'
        'entry-points.starloom.stubborn = "stubborn"\n',
    )
    install(bench.folder / "plugin", site := bench.folder / "site")
    shop(
        LIMITED,
        sources={"s": {"type": "stubborn"}},
        pipelines={"T": {"source": "s", "table": "t"}},
        alerts={"webhook": f"{server.url}/hook"},
    )
    assert bench.cli("run", PYTHONPATH=str(site)).returncode == 0
    finished = bench.cli("schedule", "run", "nightly", "--json", PYTHONPATH=str(site), HANG=how)
    assert (finished.returncode, bench.rows()) == (1, [(1,)])
    assert log(bench)[1:] == [("schedule nightly", "failed")]
    assert "time limit of 8 seconds" in server.asked("/hook")[0].json["text"]


def test_a_tap_is_ended_with_its_children_and_its_files(bench, shop, server):
    bench.write("tap.py", TAP)
    shop(
        LIMITED,
        sources={"s": {"type": "singer", "command": [sys.executable, "tap.py"]}},
        pipelines={"T": {"source": "s", "table": "t"}},
        alerts={"webhook": f"{server.url}/hook"},
    )
    bench.run()
    finished = bench.cli("schedule", "run", "nightly", "--json", HANG="yes")
    assert (finished.returncode, json.loads(finished.stdout)["status"]) == (1, "failed")
    assert log(bench)[1:] == [("schedule nightly", "failed")]
    assert bench.rows() == [(1,)]
    said = "The run was ended at its time limit of 8 seconds. It had not finished the load of 'T'."
    (posted,) = server.asked("/hook")
    assert said in posted.json["text"]
    assert said in bench.cli("runs", "show", "last").stdout
    config, *pids = json.loads((bench.folder / "hung.json").read_text())
    until(lambda: not any(map(is_alive, pids)))
    assert not Path(config).exists()


def test_a_run_that_is_not_in_the_log_is_ended_and_put_there(bench, api_shop, server):
    api_shop({"nightly": {"cron": "@daily", "timeout": 2, "run": {"dry_run": True}}}, SILENCE)
    assert bench.cli("schedule", "run", "nightly").returncode == 1
    assert "time limit of 2 seconds" in server.asked("/hook")[0].json["text"]
    assert log(bench)[1:] == [("schedule nightly", "failed")]
    assert "time limit of 2 seconds" in bench.cli("runs", "show", "2").stdout


def test_the_wait_for_another_run_has_the_limit_too(bench, api_shop, server):
    may_answer = threading.Event()
    brief = {"nightly": {"cron": "@daily", "timeout": "1 second"}}
    api_shop(brief, lambda request: may_answer.wait(60) and [{"id": 2}])
    with started(bench, "run") as other:
        until(lambda: server.asked("/rows"))
        assert bench.cli("schedule", "run", "nightly").returncode == 1
        may_answer.set()
        assert other.wait(100) == 0
    assert "as run 2 is under way" in server.asked("/hook")[0].json["text"]


@pytest.mark.duckdb
def test_so_have_the_tries_that_the_warehouse_turns_away(bench, shop, server):
    class Hurried(Clock):
        def wait(self, length):
            self.now = lambda: Clock().now() + agenda.schedules["nightly"].time_limit

    shop({"nightly": {"cron": "@daily"}}, alerts={"webhook": f"{server.url}/hook"})
    bench.run()
    agenda = ScheduledModel.read(bench.folder, None)
    with FileLock(bench.folder / "starloom.duckdb.lock"):
        run_schedule(agenda, "nightly", Hurried())
    (posted,) = server.asked("/hook")
    assert "did not start within its time limit of 6 hours" in posted.json["text"]
