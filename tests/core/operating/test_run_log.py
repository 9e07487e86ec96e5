"""The record of runs, through the real commands."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import psutil
import pytest

from support.holding import held
from support.memory import Memory
from support.processes import STARLOOM
from support.reports import small_model

pytestmark = [pytest.mark.duckdb, pytest.mark.extended]

TAP = """
import json, os, pathlib, sys, time
def say(**message):
    print(json.dumps(message), flush=True)
schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
if "--discover" in sys.argv:
    say(streams=[{"stream": "t", "tap_stream_id": "t", "schema": schema}])
else:
    say(type="SCHEMA", stream="t", schema=schema, key_properties=["id"])
    say(type="RECORD", stream="t", record={"id": 1})
    pathlib.Path("pid").write_text(str(os.getpid()))
    pathlib.Path("reading").touch()
    while pathlib.Path("hold").exists():
        time.sleep(0.05)
"""


def listed(bench):
    return json.loads(bench.cli("runs", "--json").stdout)


@pytest.fixture
def held_run(bench):
    """A run from the command line that is in the middle of its load."""
    bench.write("tap.py", TAP)
    bench.table({"type": "singer", "command": [sys.executable, "tap.py"]}, "t")
    bench.run()
    (bench.folder / "reading").unlink()
    hold, before = bench.write("hold", ""), bench.stored_bytes()
    with subprocess.Popen(
        [STARLOOM, "run"],
        cwd=bench.folder,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not (bench.folder / "reading").exists():
            assert process.poll() is None
            time.sleep(0.05)
        yield process
        hold.unlink()
    assert bench.stored_bytes() == before
    bench.run()


def test_a_run_is_cancelled_midway_and_a_second_one_is_told_to_wait(bench, held_run):
    second = bench.cli("run")
    assert (second.returncode, "Another run is working" in second.stderr) == (1, True)
    assert [(each["id"], each["status"]) for each in listed(bench)] == [
        (3, "failed"),
        (2, "running"),
        (1, "ok"),
    ]
    assert bench.cli("runs", "cancel", "2").stderr == "Run 2 is cancelled.\n"
    assert "The run was cancelled" in held_run.communicate()[1]
    assert (held_run.returncode, bench.cli("runs", "cancel", "2").returncode) == (1, 2)
    assert not psutil.pid_exists(int((bench.folder / "pid").read_text()))
    assert "└── T: not finished" in bench.cli("runs", "show", "2").stdout


@pytest.mark.posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal(bench, held_run, stop):
    held_run.send_signal(stop)
    assert held_run.wait() == 130
    assert listed(bench)[0]["status"] == "cancelled"


def test_a_kill(bench, held_run):
    held_run.kill()
    held_run.wait()
    assert listed(bench)[0]["status"] == "killed"


def test_a_run_ends_in_its_log_while_the_studio_reads_that(bench, monkeypatch):
    def read(event):
        if event.kind == "run_finished":
            studio.enter_context(held(bench.project.runs().file(1, "json")))

    small_model(bench, {"T": {"rows": "n;1"}})
    with ExitStack() as studio:
        monkeypatch.setattr("starloom.atomic.sleep", lambda _: studio.close())
        bench.run(on_event=read)
    assert bench.project.runs().get(1).status == "ok"


def test_a_run_in_a_thread_is_cancelled(bench):
    bench.plugins.append(memory := Memory())
    memory["t"], results = [{"id": 1}], []

    def cancel(request):
        bench.project.runs().cancel("last", wait=False)
        time.sleep(1)

    memory.before_read = cancel
    bench.table({"type": "memory"}, "t")
    thread = threading.Thread(target=lambda: results.append(bench.project.run()))
    thread.start()
    thread.join()
    assert (results[0].status, bench.project.runs().get(1).status) == ("failed", "cancelled")
    assert bench.stored_bytes() is None


def test_the_record_of_rejects_checks_timings_and_sql(bench):
    table = {
        "rows": "id,n,card;1,5,4111;2,x,4222",
        "types": {"n": "integer"},
        "on_bad_row": "reject",
    }
    table |= {"sensitive": "card", "steps": {"drop": "card", "filter": "'${WORD}' <> ''"}}
    bench.write(".env", "WORD=its-secret\n")
    small_model(
        bench, {"T": table | {"checks": {"Small": {"assert": "n < 3", "severity": "warn"}}}}
    )
    lines = [
        json.loads(line) for line in bench.cli("run", "--log-format", "json").stderr.splitlines()
    ]
    assert [(e["kind"], e["run"]) for e in (lines[0], lines[-1])] == [
        ("run_started", 1),
        ("run_finished", 1),
    ]
    small_model(bench, {"T": table | {"checks": {"Tiny": "n < 1"}}}).fail("data", trigger="nightly")

    summary = ["id", "trigger", "status", "rows_read", "rows_written", "category"]
    assert [[each[name] for name in summary] for each in listed(bench)] == [
        [2, "nightly", "failed", 2, 0, "data"],
        [1, "command", "ok", 2, 1, None],
    ]
    (reject,) = json.loads(bench.cli("runs", "rejects", "1", "--json").stdout)
    assert (reject["row"], json.loads(reject["data"])) == (3, {"id": "2", "n": "x", "card": "***"})
    checks = [json.loads(bench.cli("runs", "checks", n, "--json").stdout)[0] for n in ("1", "last")]
    assert [(each["check"], each["severity"]) for each in checks] == [
        ("Small", "warning"),
        ("Tiny", "error"),
    ]
    shown = bench.cli("runs", "show", "1").stdout
    assert shown.startswith("Run 1: ok")
    assert "└── transform" in shown
    log = bench.cli("runs", "log", "1").stdout
    assert ('CREATE TABLE "warehouse"."T"' in log, "${WORD}" in log) == (True, True)
    assert ("its-secret" in log, "4222" in log) == (False, False)
    assert "There is no run '9'" in bench.cli("runs", "show", "9").stderr


@pytest.mark.parametrize(("pause", "is_counted"), [(0, True), (3600, False)])
def test_a_long_load_leaves_counts(bench, monkeypatch, pause, is_counted):
    monkeypatch.setattr("starloom.runlog.recorder._SECONDS_BETWEEN_PROGRESS", pause)
    small_model(bench, {"T": {"rows": "id;1;2"}})
    bench.run()
    assert ("progress load T: 2 rows" in bench.cli("runs", "log", "1").stdout) == is_counted


def test_old_runs_are_deleted_and_their_numbers_not_used_again(bench):
    def age(id_, days):
        os.utime(bench.project.runs().file(id_, "json"), (time.time() - days * 86_400,) * 2)

    small_model(bench, {"T": {"rows": "n;1"}})
    assert [bench.run().id, bench.run().id] == [1, 2]
    age(1, 29)
    age(2, 27)
    assert (bench.run().id, bench.project.runs().ids()) == (3, [3, 2])
    age(3, 2)
    small_model(bench, {"T": {"rows": "n;1"}}, run_log={"keep_days": 1}).run()
    assert sorted(p.name for p in bench.project.runs().folder.iterdir()) == ["4.json", "4.jsonl"]


@pytest.mark.parametrize("room", [0, 2_000, 300_000, 900_000])
@pytest.mark.parametrize("flags", [[], ["--offline"]])
def test_a_full_disk(bench, room, flags):
    """No file can grow past `room` bytes."""
    resource = pytest.importorskip("resource")
    small_model(bench, {"T": {"rows": "n;1"}}).run()
    bench.write("table1.csv", "n\n" + "".join(f"{hash(str(n))}\n" for n in range(200_000)))
    finished = subprocess.run(
        [STARLOOM, "run", "--json", *flags],
        cwd=bench.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert [each["category"] for each in json.loads(finished.stdout)["errors"]] == ["environment"]
    assert (finished.returncode, "Traceback" in finished.stderr) == (1, False)
    assert bench.rows() == [(1,)]
    assert not list(bench.folder.glob("*.work*"))
    bench.run()
    assert bench.project.runs().get("last").rows_written > 199_000


@pytest.mark.slow
def test_many_small_runs_leave_all_but_the_run_log_flat(bench):
    steps = {"lookups": {"price": "Item.price"}}
    sale = {"source": "files", "table": "sales.csv", "key": "no", "steps": steps}
    sale["relationships"] = {"Item": {"match": "item"}}
    small_model(bench, {"Item": {"rows": "id,price;1,2", "key": "id"}, "Sale": sale})
    sizes = []
    for run in range(int(os.environ.get("STARLOOM_RUNS", 60))):
        bench.write(
            "sales.csv",
            "no,item,n\n" + "".join(f"{n},1,{run * (n == run % 50)}\n" for n in range(50)),
        )
        bench.run()
        (document,) = bench.query("SELECT document FROM _starloom.state")[0]
        own = [p for p in (bench.folder / ".starloom").rglob("*") if "runs" not in p.parts]
        sizes.append((len(bench.stored_bytes()), len(document), len(own)))
    early, late = (list(map(max, zip(*part, strict=True))) for part in (sizes[:20], sizes[20:]))
    print(early, late)
    assert [now <= 1.05 * then for then, now in zip(early, late, strict=True)] == [True] * 3
