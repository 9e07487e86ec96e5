"""The real commands, with real runs."""

import json
import os
import re
import shlex
import signal
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from filelock import FileLock

from starloom_scheduler.clock import Clock
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.scheduled_run import run_schedule

from support.http import SILENCE
from support.scheduling import log, started, until

pytestmark = pytest.mark.extended

NIGHTLY = {"nightly": {"cron": "30 2 * * *"}}
OFTEN = {"often": {"every": "1 second"}}


@pytest.mark.posix
def test_a_schedule_fires_fails_and_mails(bench, shop, mail_server, server):
    box = mail_server()
    server.on("/hush-hush", {})
    shop(OFTEN, alerts={"smtp": box.options, "webhook": f"{server.url}/hush-hush"})
    bench.run()
    bench.write("t.csv", "id\n41\n41\n")
    with started(bench, "schedule", "serve") as scheduler:
        until(lambda: server.requests)
        scheduler.terminate()
        said = scheduler.stderr.read()
    assert scheduler.returncode == 0
    assert log(bench)[1] == ("schedule often", "failed")
    recipients, mail = box.mails[0]
    assert (recipients, box.logins[0]) == (["data@example.com"], ("loom", True))
    assert mail["Subject"] == "Shop: schedule 'often' failed"
    body = mail.get_content()
    assert re.search(r"Why:\s+- T: .*41", body, re.DOTALL)
    assert "Correct the data" in body
    shown = bench.cli(*shlex.split(re.search(r"See the run: starloom (.*)", body)[1]))
    assert "schedule often" in shown.stdout

    files = [*bench.folder.glob(".starloom/**/*.json*"), *bench.folder.glob("*.duckdb")]
    written = [said, body, server.requests[0].json["text"]]
    written += [path.read_text("latin-1") for path in files]
    assert not any(secret in text for text in written for secret in (box.password, "hush-hush"))


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="it finds the run's process in /proc")
def test_a_killed_run_is_alerted_and_ctrl_c_cancels_the_next(bench, api_shop, server):
    api_shop(OFTEN, SILENCE)
    with started(bench, "schedule", "serve") as scheduler:
        until(lambda: server.asked("/rows"))
        children = Path(f"/proc/{scheduler.pid}/task/{scheduler.pid}/children")
        os.kill(int(children.read_text()), signal.SIGKILL)
        until(lambda: len(server.asked("/rows")) == 2)
        os.killpg(scheduler.pid, signal.SIGINT)
        assert scheduler.wait(100) == 0
    assert [status for _, status in log(bench)] == ["ok", "killed", "cancelled"]
    (posted,) = server.asked("/hook")
    assert (posted.json["status"], posted.json["run"]) == ("killed", 2)
    assert "on signal 9" in posted.json["text"]


def test_a_scheduler_that_is_stopped_cancels_its_run(bench, api_shop):
    clock, runs = Clock(), bench.project.runs

    def answer(request):
        clock.is_stopped = True
        until(lambda: runs().file(2, "cancel").exists() or runs().get(2).status != "running")
        return [{"id": 2}]

    api_shop(NIGHTLY, answer)
    run_schedule(ScheduledModel.read(bench.folder, None), "nightly", clock)
    assert log(bench)[1:] == [("schedule nightly", "cancelled")]


@pytest.mark.slow
def test_it_waits_for_a_run_from_the_command_line(bench, api_shop, server):
    may_answer = threading.Event()
    api_shop(NIGHTLY, lambda request: may_answer.wait(60) and [{"id": 2}])
    with started(bench, "run"):
        until(lambda: server.asked("/rows"))
        with started(bench, "schedule", "run", "Nightly") as scheduled:
            assert "'nightly' waits for run 2" in scheduled.stderr.readline()
            may_answer.set()
            assert scheduled.wait(100) == 0
    assert log(bench)[1:] == [("command", "ok"), ("schedule nightly", "ok")]
    assert server.asked("/hook") == []


@pytest.mark.duckdb
def test_it_tries_again_after_a_run_that_its_log_does_not_show(bench, shop, server):
    shop(NIGHTLY, alerts={"webhook": f"{server.url}/hook"})
    bench.run()
    with FileLock(bench.folder / "starloom.duckdb.lock") as lock:
        clock = Clock()
        clock.wait = lambda length: lock.release()
        run = run_schedule(ScheduledModel.read(bench.folder, None), "nightly", clock)
    assert run.outcome.status == "ok"
    assert [status for _, status in log(bench)] == ["ok", "failed", "ok"]
    assert server.requests == []


def test_run_passes_its_options_to_the_published_model(bench, shop, server):
    run = {"pipelines": "T", "full": True, "params": {"Least": 2}}
    least = {"source": "files", "table": "t.csv", "steps": [{"filter": "id >= #Least#"}]}
    shop(
        {"nightly": {"cron": "@daily", "run": run, "email_on": "always"}},
        parameters={"Least": 1},
        pipelines={"T": least},
        alerts={"webhook": "${HOOK}"},
    )
    bench.write(".env", f"HOOK={server.url}/absent")
    bench.run()
    bench.write("starloom.yaml", "pipelines: [unfinished")
    finished = bench.cli("schedule", "run", "nightly", "--json")
    assert finished.returncode == 0
    assert "The alert to the webhook failed. It answered with status 404." in finished.stderr
    record = bench.project.runs().get(json.loads(finished.stdout)["id"])
    assert {"T", "--full"} <= set(record.action.split())
    assert bench.rows() == [(2,)]


def test_run_alerts_from_the_files_when_there_is_no_published_model(bench, shop, server):
    shop(NIGHTLY, alerts={"webhook": f"{server.url}/hook"})
    assert bench.cli("schedule", "run", "nightly").returncode == 1
    assert "No model is published" in server.requests[0].json["text"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("run", "said"),
    [
        ("pipelines: Tt", "There is no pipeline 'Tt'."),
        ("module: Sales", "There is no module 'Sales'."),
        ("params: {Year: 2025}", "There is no parameter 'Year'."),
        ("pipelines: t", None),
    ],
)
def test_validate_warns_of_a_name_that_would_fail_the_night_s_run(bench, run, said):
    bench.write("t.csv", "n\n1\n")
    bench.model(
        "sources: {s: {type: csv}}\npipelines: {T: {source: s, table: t.csv}}\n"
        f"schedules:\n  nightly:\n    every: 1 day\n    run:\n      {run}\n"
    )
    found = [(each.severity, each.line, each.message) for each in bench.project.validate()]
    assert [(s, n, text[: len(said)]) for s, n, text in found] == [("warning", 7, said)] * bool(
        said
    )


@pytest.mark.quick
def test_list_shows_the_published_times_or_else_the_design_s(bench, shop):
    shop({"nightly": {"cron": "30 2 * * *"}}, timezone="Asia/Kolkata")
    finished = bench.cli("schedule", "list")
    assert re.search(r"nightly +30 2 \* \* \* .* 02:30:00", finished.stdout)
    for said in ("from the model's files", "no `alerts`"):
        assert said in finished.stderr

    bench.run()
    shop(OFTEN)
    before = datetime.now(UTC)
    (listed,) = json.loads(bench.cli("schedule", "list", "--json").stdout)
    assert (listed["name"], listed["when"], listed["published"]) == ("nightly", "30 2 * * *", True)
    assert [each[10:] for each in listed["next"]] == ["T02:30:00+05:30"] * 3
    assert before < datetime.fromisoformat(listed["next"][0]) < datetime.now(UTC) + timedelta(1)
