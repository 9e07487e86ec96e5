"""Finds when a schedule is next due, also when the clocks change.

cronsim is only given times in UTC. Its own rule for a change of the clocks differs from ours: it
would drop `*/30 2 * * *` on the night that skips 2:00, and run `30 0-23 * * *` only once in an
hour that comes twice.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from starloom_scheduler.cron import Cron
from starloom_scheduler.options import Schedule

_A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)


def next_time(schedule: Schedule, zone: ZoneInfo, after: datetime) -> datetime:
    """The result is in UTC, because Python compares two times of one zone by their wall clock."""
    after = after.astimezone(UTC)
    if schedule.every:
        return _next_of_interval(schedule.every.length, zone, after)
    return _next_of_cron(Cron(schedule.when), zone, after)


def next_times(schedule: Schedule, zone: ZoneInfo, after: datetime, count: int) -> list[datetime]:
    """The results are in `zone`."""
    times = []
    for _ in range(count):
        after = next_time(schedule, zone, after)
        times.append(after.astimezone(zone))
    return times


def _next_of_interval(interval: timedelta, zone: ZoneInfo, after: datetime) -> datetime:
    """Whole days follow the wall clock. Any other interval follows the time that passes."""
    if interval % _DAY:
        start = _A_MONDAY.replace(tzinfo=zone).astimezone(UTC)
        return _next_multiple(start, interval, after)
    return _by_wall_clock(partial(_next_multiple, _A_MONDAY, interval), zone, after)


def _next_multiple(start: datetime, interval: timedelta, after: datetime) -> datetime:
    return start + ((after - start) // interval + 1) * interval


def _next_of_cron(cron: Cron, zone: ZoneInfo, after: datetime) -> datetime:
    by_wall_clock = _by_wall_clock(cron.next_after, zone, after)
    if not cron.runs_every_hour:
        return by_wall_clock
    # This schedule runs in each hour that really passes, so try each offset that may apply.
    candidates = []
    for nearby in (after, after + _DAY, by_wall_clock):
        offset = _offset(zone, nearby)
        time = cron.next_after(after + offset) - offset
        if _offset(zone, time) == offset:
            candidates.append(time)
    return min(candidates, default=by_wall_clock)


def _by_wall_clock(
    next_after: Callable[[datetime], datetime], zone: ZoneInfo, after: datetime
) -> datetime:
    """A time that comes twice is due the first time. A skipped one is due when the clocks jump.

    `next_after` takes and gives wall-clock times that are labelled as UTC.
    """
    wall = after + _offset(zone, after)
    while True:
        wall = next_after(wall)
        while _is_skipped(wall, zone):
            wall += timedelta(minutes=1)
        time = wall.replace(tzinfo=zone).astimezone(UTC)
        if time > after:
            return time


def _is_skipped(wall: datetime, zone: ZoneInfo) -> bool:
    time = wall.replace(tzinfo=zone).astimezone(UTC)
    return time + _offset(zone, time) != wall


def _offset(zone: ZoneInfo, time: datetime) -> timedelta:
    return time.astimezone(zone).utcoffset() or timedelta()
