import pytest

from support.memory import Memory


@pytest.fixture
def memory(bench):
    bench.plugins.append(source := Memory())
    return source


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr("starloom.run.load.retry._FIRST_WAIT", 0)
