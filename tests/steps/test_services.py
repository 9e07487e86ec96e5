"""What every hosted service's client must do alike, through its real SDK."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from support.http import HANG_UP, SILENCE, Reply, Server
from support.processes import STARLOOM
from support.services import KEY, AzureLanguage, AzureMaps, OpenAI, error
from support.texts import added, kept_beside, text_model, write_texts

STEPS = {
    "sentiment": (AzureLanguage, 10),
    "pii": (AzureLanguage, 5),
    "entities": (AzureLanguage, 5),
    "geocode": (AzureMaps, 100),
    "openai": (OpenAI, 1),
}
CLIENTS = pytest.mark.parametrize("service", ["pii", "geocode", "openai"], indirect=True)
HTML = {"Content-Type": "text/html"}

pytestmark = pytest.mark.usefixtures("no_backoff")


@pytest.fixture(params=STEPS)
def service(request):
    kind, size = STEPS[request.param]
    with kind() as server:
        server.size = size
        is_chat = request.param == "openai"
        server.own = server.step(question="?") if is_chat else server.step(request.param)
        server.quick = server.own | {"requests_per_minute": 60_000}
        yield server


def test_requests_are_full_batches_and_none_is_made_twice(bench, service):
    texts = [f"Leeds {number}" for number in range(2 * service.size + 1)]
    text_model(bench, [*texts, *texts, "", " "], service.own)
    assert bench.errors() == []
    (planned,) = bench.run(dry_run=True).pipelines["T"].external
    assert (planned.calls, planned.requests, service.requests) == (len(texts), 3, [])
    bench.run()
    assert (len(service.requests), len(service.paid)) == (3, len(texts))
    first = bench.rows()
    bench.run()
    bench.run(full=True)
    assert (len(service.requests), bench.rows()) == (3, first)
    write_texts(bench, [*texts, "Lyon"])
    bench.run()
    assert (len(service.requests), len(service.paid)) == (4, len(texts) + 1)
    assert KEY.encode() not in kept_beside(bench) + bench.stored_bytes()


@CLIENTS
def test_each_passing_fault_is_tried_again_by_one_layer(bench, service, no_backoff):
    service.faults = [
        error(429, "429"),
        error(429, "429", headers={"Retry-After": "0"}),
        error(429, "429", headers={"retry-after-ms": "1"}),
        *(error(status, "Oops") for status in (408, 500, 503, 504)),
        Reply("<html>Bad gateway</html>", 502, HTML),
        Reply("not JSON", 500),
        HANG_UP,
        Reply(b'{"cut', headers={"Content-Length": 99}),
        Reply(b""),
        Reply("<html>Sign in</html>", headers=HTML),
        Reply("not JSON"),
        Reply([]),
        error(200, "Oops"),
    ]
    faults = len(service.faults)
    text_model(bench, ["Leeds"], service.quick | {"retries": faults})
    assert bench.run().warnings == []
    assert (len(service.requests), len(service.paid)) == (faults + 1, 1)
    assert len(no_backoff) == faults - 2


@CLIENTS
def test_a_silent_service_is_given_up_on_and_asked_in_the_next_run(bench, service):
    service.faults = [SILENCE]
    text_model(bench, ["Leeds"], service.own | {"timeout": 0.2, "retries": 0})
    assert "did not answer in time" in bench.fail("source")
    assert len(service.requests) == 1
    text_model(bench, ["Leeds"], service.own)
    bench.run()
    assert len(service.paid) == 1


@CLIENTS
def test_a_wrong_key_stops_at_once_and_is_not_shown(bench, service):
    texts = [f"Leeds {number}" for number in range(500)]
    text_model(bench, texts, service.own | {"api_key": "not-the-key", "on_failure": "skip"})
    message = bench.fail("source")
    assert "401 Unauthorized" in message
    assert "Check that `api_key`" in message
    assert "not-the-key" not in message
    assert len(service.requests) == 1


@pytest.mark.parametrize("service", ["openai"], indirect=True)
def test_no_part_of_a_key_is_shown_where_a_long_complaint_is_cut(bench, service):
    text_model(bench, ["Leeds"], service.own)
    for length in range(275, 300, 4):
        service.faults = [error(400, "odd", f"{'x' * length} {KEY} and more")]
        assert KEY[:5] not in bench.fail("data")


@CLIENTS
def test_the_key_follows_no_redirect_and_passes_no_proxy(bench, service, monkeypatch):
    with Server() as elsewhere:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for status in (301, 307, 308):
            service.faults = [Reply(status=status, headers={"Location": elsewhere.url})]
            text_model(bench, ["Leeds"], service.own)
            assert "A redirect is not followed" in bench.fail("source")
    assert (len(service.requests), elsewhere.requests) == (3, [])


@CLIENTS
def test_a_wrong_path_names_the_endpoint(bench, service):
    text_model(bench, ["Leeds"], service.own | {"endpoint": f"{service.url}/wrong"})
    assert "`endpoint`" in bench.fail("source")
    assert len(service.requests) == 1


@CLIENTS
def test_a_missing_sdk_names_the_extra(bench, service, monkeypatch):
    for module in ("azure.ai.textanalytics", "azure.maps.search", "openai"):
        monkeypatch.setitem(sys.modules, module, None)
    text_model(bench, ["Leeds"], service.own)
    extra = "openai" if isinstance(service, OpenAI) else "azure"
    assert f"Install starloom[{extra}]" in bench.fail("environment")


@pytest.mark.parametrize("service", ["sentiment"], indirect=True)
@pytest.mark.parametrize(("stop", "lost"), [(signal.SIGKILL, 2), (signal.SIGINT, 0)])
def test_a_run_stopped_midway_repeats_at_most_what_was_in_flight(bench, service, stop, lost):
    texts = [f"good {number}" for number in range(300)]
    text_model(bench, texts, service.quick | {"max_parallel": 2})
    midway, stopped = threading.Event(), threading.Event()

    def hold(body):
        if len(service.paid) > 100:
            midway.set()
            stopped.wait(60)
        return body

    service.edit = hold
    with subprocess.Popen([STARLOOM, "run"], cwd=bench.folder, stderr=subprocess.PIPE) as process:
        assert midway.wait(60)
        os.kill(process.pid, stop)
        stopped.set()
        assert b"Traceback" not in process.communicate()[1]
    assert bench.stored_bytes() is None
    assert 100 < len(service.paid) < 300
    bench.run()
    assert 300 <= len(service.paid) <= 300 + lost * service.size
    assert {row[0] for row in added(bench)} == {"positive"}


@pytest.mark.parametrize("service", ["sentiment"], indirect=True)
def test_the_commands(bench, service):
    other = {"from": "T", "steps": service.step("entities", column="text")}
    step = service.own | {"api_key": "${LANGUAGE_KEY}"}
    text_model(bench, ["good", "bad"], step, others={"U": other})
    bench.write(".env", f"LANGUAGE_KEY={KEY}")

    def stats():
        found = json.loads(bench.cli("cache", "stats", "--json").stdout)["services"]
        return [(each["type"], each["pipelines"], each["answers"]) for each in found]

    dry = bench.cli("run", "--dry-run")
    assert "T, step 1 (sentiment): 2 calls in 1 request, 0 cached." in dry.stdout.splitlines()
    assert "nothing was published" in dry.stderr
    assert (stats(), service.requests) == ([], [])
    assert "sentiment: 0 cached, 2 fetched, 0 failed" in bench.cli("run").stderr
    assert stats() == [("entities", ["U"], 2), ("sentiment", ["T"], 2)]
    assert bench.cli("cache", "clear", "V").returncode == 2
    assert "Cleared 2 answers" in bench.cli("cache", "clear", "t").stderr
    bench.run(full=True)
    assert len(service.paid) == 6
    bench.cli("cache", "clear", "--type", "entities")
    assert stats() == [("sentiment", ["T"], 2)]
    assert json.loads(bench.cli("cache", "clear", "--json").stdout) == {"cleared": 2}
    assert b"positive" not in kept_beside(bench)
