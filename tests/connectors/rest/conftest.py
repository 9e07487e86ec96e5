from types import SimpleNamespace

import pytest

from starloom.plugin import pace
from starloom_rest import client
from starloom_rest.source import RestSource

from support.http import Server


@pytest.fixture
def api():
    with Server() as server:
        yield server


@pytest.fixture
def elsewhere():
    with Server() as server:
        yield server


@pytest.fixture
def rest(api):
    return lambda **options: RestSource(**{"url": api.url, **options})


@pytest.fixture(autouse=True)
def clock(monkeypatch, tmp_path):
    """Waits take no time, and are noted. A port may be used again, so nothing of it is kept."""
    clock = SimpleNamespace(now=0.0, waits=[], monotonic=lambda: clock.now)

    def sleep(seconds):
        clock.waits.append(seconds)
        clock.now += seconds

    clock.sleep = sleep
    monkeypatch.setattr(pace, "time", clock)
    monkeypatch.setattr("starloom_rest.tokens.time", clock)
    monkeypatch.setattr("starloom.run.load.retry._FIRST_WAIT", 0)
    monkeypatch.chdir(tmp_path)  # A source without a model keeps its tokens here.
    monkeypatch.setattr(client, "_PACES", {})
    monkeypatch.setattr(client, "_TOKENS", {})
    return clock
