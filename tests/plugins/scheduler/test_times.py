"""In 2026 New York's clocks jump from 2:00 to 3:00 on 8 March, and from 2:00 to 1:00 on
1 November. Lord Howe's move by half an hour, and Santiago's skip midnight."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from starloom_scheduler.options import Schedule
from starloom_scheduler.times import next_times

NEW_YORK = "America/New_York"


def times(after, count, zone="UTC", shown="%m-%d %H:%M%z", **rule):
    start = datetime.fromisoformat(after).replace(tzinfo=ZoneInfo(zone))
    found = next_times(Schedule(**rule), ZoneInfo(zone), start, count)
    return ", ".join(format(each, shown) for each in found)


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 6 * * 0", "Sun 04 Jan, Sun 11 Jan, Sun 18 Jan"),
        ("0 6 * * 7", "Sun 04 Jan, Sun 11 Jan, Sun 18 Jan"),
        ("0 6 * * 1-5", "Fri 02 Jan, Mon 05 Jan, Tue 06 Jan"),
        ("0 6 * * SAT-Sun", "Sat 03 Jan, Sun 04 Jan, Sat 10 Jan"),
        ("0 6 * * */3", "Sat 03 Jan, Sun 04 Jan, Wed 07 Jan"),
        ("0 6 13 * fri", "Fri 02 Jan, Fri 09 Jan, Tue 13 Jan"),
        ("0 6 */10 * sun", "Sun 11 Jan, Sun 01 Feb, Sun 01 Mar"),
        ("0 6 31 * *", "Sat 31 Jan, Tue 31 Mar, Sun 31 May"),
        ("0 6 1,15 feb-dec/5 *", "Sun 01 Feb, Sun 15 Feb, Wed 01 Jul"),
        ("0 6 29 2 *", "Tue 29 Feb, Sun 29 Feb, Fri 29 Feb"),
        ("@monthly", "Sun 01 Feb, Sun 01 Mar, Wed 01 Apr"),
    ],
)
def test_days_are_counted_as_cron_counts_them(cron, expected):
    assert times("2026-01-01 06:00", 3, shown="%a %d %b", cron=cron) == expected


@pytest.mark.parametrize(
    ("zone", "cron", "after", "expected"),
    [
        (NEW_YORK, "30 2 * * *", "03-08 00:00", "03-08 03:00-0400, 03-09 02:30-0400"),
        (NEW_YORK, "0,30 2,3 * * *", "03-08 00:00", "03-08 03:00-0400, 03-08 03:30-0400"),
        (NEW_YORK, "*/30 2 * * *", "03-08 00:00", "03-08 03:00-0400, 03-09 02:00-0400"),
        (NEW_YORK, "30 0-23 * * *", "11-01 01:00", "11-01 01:30-0400, 11-01 01:30-0500"),
        (NEW_YORK, "30 1 * * *", "11-01 00:00", "11-01 01:30-0400, 11-02 01:30-0500"),
        (NEW_YORK, "30 * * * *", "03-08 01:00", "03-08 01:30-0500, 03-08 03:30-0400"),
        (NEW_YORK, "30 * * * *", "11-01 01:00", "11-01 01:30-0400, 11-01 01:30-0500"),
        ("Australia/Lord_Howe", "15 2 * * *", "10-04 00:00", "10-04 02:30+1100, 10-05 02:15+1100"),
        ("Australia/Lord_Howe", "45 1 * * *", "04-05 00:00", "04-05 01:45+1100, 04-06 01:45+1030"),
        ("America/Santiago", "@daily", "09-05 12:00", "09-06 01:00-0300, 09-07 00:00-0300"),
    ],
)
def test_the_clocks_change(zone, cron, after, expected):
    assert times(f"2026-{after}", 2, zone, cron=cron) == expected


@pytest.mark.parametrize(
    ("every", "expected"),
    [
        ("15 minutes", "Sun 01:00:00-0400, Sun 01:15:00-0400"),
        ("30 s", "Sun 00:50:30-0400, Sun 00:51:00-0400"),
        ("0.5 hours", "Sun 01:00:00-0400, Sun 01:30:00-0400"),
        ("hour", "Sun 01:00:00-0400, Sun 01:00:00-0500"),
        ("1 day", "Mon 00:00:00-0500, Tue 00:00:00-0500"),
        ("1 Week", "Mon 00:00:00-0500, Mon 00:00:00-0500"),
    ],
)
def test_intervals_are_counted_from_midnight(every, expected):
    assert times("2026-11-01 00:50", 2, NEW_YORK, "%a %H:%M:%S%z", every=every) == expected
