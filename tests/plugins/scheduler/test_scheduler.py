"""The scheduler on a clock that leaps, with runs that are only noted."""

import gc
import json
from datetime import UTC, datetime, timedelta

import pytest

from starloom import EnvironmentFailure
from starloom_scheduler import scheduled_run
from starloom_scheduler.clock import Clock
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.outcome import Outcome
from starloom_scheduler.scheduler import serve

pytestmark = pytest.mark.extended

HOURLY = {"hourly": {"cron": "0 * * * *"}}


def moment(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC)


class LeapingClock(Clock):
    def __init__(self, start, end, on_leap):
        super().__init__()
        self.time, self.end, self.on_leap = start, end, on_leap

    def now(self):
        return self.time

    def wait(self, length):
        self.time += timedelta(minutes=30)
        self.is_stopped = self.time > self.end
        self.on_leap(f"{self.time:%H:%M}")


@pytest.fixture
def served(bench, monkeypatch):
    """The runs that start between two times, in UTC. The first take so many `hours`."""
    monkeypatch.setattr(gc, "collect", int)  # It is slow among all of pytest's objects.

    def between(start, end, hours=(), on_leap=lambda time: None):
        started, lengths = [], iter(hours)

        def note(agenda, name, clock):
            started.append(f"{name} {clock.time:%H:%M}")
            clock.time += timedelta(hours=next(lengths, 0))
            return Outcome("ok", 0, 1, {})

        monkeypatch.setattr(scheduled_run, "run_in_process", note)
        serve(
            ScheduledModel.read(bench.folder, None),
            LeapingClock(moment(start), moment(end), on_leap),
        )
        return started

    return between


@pytest.mark.quick
def test_a_skipped_time_and_a_repeated_one_run_once(bench, shop, served):
    shop({"night": {"cron": "30 2 * * *"}}, timezone="Europe/Berlin")
    bench.run()
    assert served("03-29 00:00", "03-29 02:00") == ["night 01:00"]
    (bench.project.runs().folder.parent / "scheduler.json").unlink()
    assert served("10-25 00:00", "10-25 02:00") == ["night 00:30"]


def test_what_is_missed_is_made_up_once(bench, shop, served):
    shop(HOURLY | {"noon": {"cron": "0 12 * * *"}})
    bench.run()
    behind_a_long_run = served("01-05 10:30", "01-05 15:00", hours=[3.5])
    assert behind_a_long_run == ["hourly 11:00", "hourly 14:30", "noon 14:30", "hourly 15:00"]
    assert served("01-09 09:15", "01-09 09:45") == ["hourly 09:15", "noon 09:15"]
    assert served("01-09 09:50", "01-09 09:55") == []


def test_it_follows_a_publish_and_not_an_edit(bench, shop, served):
    shop(HOURLY)
    bench.run()
    changes = {
        "10:30": lambda: shop({"hourly": {"cron": "30 * * * *"}}),
        "12:00": lambda: bench.project.publish(),
    }
    found = served("01-05 10:00", "01-05 13:00", on_leap=lambda t: changes.get(t, str)())
    assert found == ["hourly 11:00", "hourly 12:30"]


@pytest.mark.duckdb
def test_the_schedules_stay_while_the_warehouse_is_away(bench, shop, served, capsys):
    shop(HOURLY)
    bench.run()
    file = bench.folder / "starloom.duckdb"
    found = served("01-05 10:00", "01-05 12:00", on_leap=lambda _: file.unlink(missing_ok=True))
    assert found == ["hourly 11:00", "hourly 12:00"]
    assert capsys.readouterr().err.count("Cannot read the published model") == 1


def test_its_record_has_a_format(bench, shop, served, capsys):
    shop(HOURLY)
    bench.run()
    path = bench.project.runs().folder.parent / "scheduler.json"
    entry = {"rule": "0 * * * * in UTC", "served": "2026-01-05T08:00:00+00:00"}
    path.write_text(json.dumps({"format": 1, "schedules": {"hourly": entry}}))
    assert served("01-05 10:10", "01-05 10:20") == ["hourly 10:10"]

    path.write_text(newer := '{"format": 2}')
    with pytest.raises(EnvironmentFailure, match="in format 2"):
        served("01-05 11:10", "01-05 11:20")
    assert path.read_text() == newer

    path.write_text('{"format": 1, "sched')
    assert served("01-05 12:30", "01-05 13:00") == ["hourly 13:00"]
    assert "no missed run is made up" in capsys.readouterr().err


def test_one_scheduler_for_each_environment(bench, shop, served):
    shop(HOURLY, environments={"test": {}})
    bench.run()
    stopped, tried = Clock(), []
    stopped.is_stopped = True

    def start_others(time):
        with pytest.raises(EnvironmentFailure, match="Another scheduler"):
            serve(ScheduledModel.read(bench.folder, None), stopped)
        serve(ScheduledModel.read(bench.folder, "test"), stopped)
        tried.append(time)

    served("01-05 10:00", "01-05 10:10", on_leap=start_others)
    assert tried == ["10:30"]
