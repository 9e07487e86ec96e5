"""Dates and times against Python's own calendar and time zones."""

from calendar import monthrange
from datetime import UTC, date, datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

import pytest

from support.calculating import assert_values

pytestmark = pytest.mark.extended

MONTHS = {"year": 12, "quarter": 3, "month": 1}
SPANS = {unit: timedelta(**{f"{unit}s": 1}) for unit in ("week", "day", "hour", "minute", "second")}
UNITS = [*MONTHS, *SPANS]
MOMENTS = [
    datetime.fromisoformat(text)
    for text in (
        "1969-12-31 23:59:59.5", "1970-01-01 00:30", "2024-01-31 12:00", "2024-02-29 10:00",
        "2024-02-29 13:00", "2024-12-29 23:00", "2024-12-30", "2024-12-31 23:59:59", "2025-01-01",
        "2025-02-28 11:00", "2025-03-31 11:00", "2025-04-30 11:00",
    )
]  # fmt: skip


def plus(moment, amount, unit):
    if unit in SPANS:
        return moment + amount * SPANS[unit]
    year, month = divmod(moment.year * 12 + moment.month - 1 + amount * MONTHS[unit], 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


def whole_units(start, end, unit):
    if end < start:
        return -whole_units(end, start, unit)
    if unit in SPANS:
        return (end - start) // SPANS[unit]
    return next(n for n in range(1000) if plus(start, n + 1, unit) > end)


def boundaries(start, end, unit):
    def number(moment):
        if unit in SPANS:
            return (moment - datetime(1, 1, 1)) // SPANS[unit]  # That was a Monday.
        return (moment.year * 12 + moment.month - 1) // MONTHS[unit]

    return number(end) - number(start)


@pytest.mark.quick
def test_differences(bench):
    pairs = list(product(MOMENTS, repeat=2))
    base = {"type": "date_difference", "start": "a", "end": "b"}
    cases = [
        (base | {"unit": unit, "count": count.__name__}, [count(a, b, unit) for a, b in pairs])
        for unit, count in product(UNITS, (whole_units, boundaries))
    ]
    assert_values(bench, "a timestamp; b timestamp", pairs, cases)


def test_adding(bench):
    rows = [(moment, moment.date(), n) for moment, n in product(MOMENTS, (-13, -1, 0, 1, 4))]
    cases = []
    for unit in UNITS:
        base = {"type": "date_add", "amount": "n", "unit": unit}
        cases.append((base | {"column": "t"}, [plus(t, n, unit) for t, _, n in rows]))
        moved = [plus(datetime(d.year, d.month, d.day), n, unit) for _, d, n in rows]
        is_clock = unit in ("hour", "minute", "second")
        cases.append((base | {"column": "d"}, moved if is_clock else [m.date() for m in moved]))
    assert_values(bench, "t timestamp; d date; n bigint", rows, cases)


def test_parts(bench):
    codes = {
        "year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S",
        "day_of_week": "%u", "day_of_year": "%j", "iso_week": "%V", "iso_year": "%G",
    }  # fmt: skip
    expected = {part: [int(m.strftime(code)) for m in MOMENTS] for part, code in codes.items()}
    expected["quarter"] = [(m.month + 2) // 3 for m in MOMENTS]
    cases = [({"type": "date_part", "column": "t", "part": p}, v) for p, v in expected.items()]
    cases.append(({"type": "date_part", "column": "c", "part": "hour"}, expected["hour"]))
    assert_values(bench, "t timestamp; c time", [(m, m.time()) for m in MOMENTS], cases)


def test_periods(bench):
    first_days = [
        ({"period": "day"}, lambda day: True),
        ({"period": "week"}, lambda day: day.weekday() == 0),
        ({"period": "week", "week_start": "sunday"}, lambda day: day.weekday() == 6),
        ({"period": "month", "fiscal_start_month": 2}, lambda day: day.day == 1),
        ({"period": "quarter"}, lambda day: (day.month % 3, day.day) == (1, 1)),
        ({"period": "quarter", "fiscal_start_month": 2}, lambda d: (d.month % 3, d.day) == (2, 1)),
        ({"period": "year"}, lambda day: (day.month, day.day) == (1, 1)),
        ({"period": "year", "fiscal_start_month": 3}, lambda day: (day.month, day.day) == (3, 1)),
    ]

    def walk(day, step, is_first):
        while not is_first(day):
            day += step
        return day

    cases, one = [], timedelta(days=1)
    for options, is_first in first_days:
        starts = [walk(moment.date(), -one, is_first) for moment in MOMENTS]
        ends = [walk(moment.date() + one, one, is_first) - one for moment in MOMENTS]
        cases.append(({"type": "start_of_period", "column": "t", **options}, starts))
        cases.append(({"type": "end_of_period", "column": "t", **options}, ends))
    assert_values(bench, "t timestamp", [(moment,) for moment in MOMENTS], cases)


def test_days_follow_the_models_calendar_and_hours_the_time_that_passed(bench):
    rows = [
        ("2025-03-29 12:00:00+01", "2025-03-30 12:00:00+02", "2025-03-30"),
        ("2025-10-25 23:30:00+02", "2025-10-26 23:00:00+01", "2025-10-26"),
        ("2025-10-26 02:50:00+02", "2025-10-26 02:10:00+01", "2025-10-26"),
    ]
    difference = {"type": "date_difference", "start": "a", "end": "b"}
    add = {"type": "date_add", "column": "a"}

    def utc(*texts):
        return [datetime.fromisoformat(f"2025-{text}") for text in texts]

    cases = [
        (difference, [1, 0, 0]),
        (difference | {"count": "boundaries"}, [1, 1, 0]),
        (difference | {"unit": "hour"}, [23, 24, 0]),
        (difference | {"unit": "hour", "count": "boundaries"}, [23, 25, 1]),
        (difference | {"unit": "hour", "start": "d"}, [11, 24, 3]),
        (add | {"amount": 1}, utc("03-30 10:00", "10-26 22:30", "10-27 01:50")),
        (add | {"amount": 0}, utc("03-29 11:00", "10-25 21:30", "10-26 00:50")),
        (add | {"amount": 24, "unit": "hour"}, utc("03-30 11:00", "10-26 21:30", "10-27 00:50")),
        ({"type": "date_part", "column": "a", "part": "hour"}, [12, 23, 2]),
        (
            {"type": "convert_timezone", "column": "a"},
            utc("03-29 12:00", "10-25 23:30", "10-26 02:50"),
        ),
    ]
    assert_values(
        bench, "a timestamptz; b timestamptz; d date", rows, cases, timezone="Europe/Berlin"
    )


def test_a_view_gives_the_models_day_to_a_reader_in_another_zone(bench):
    day = {"type": "start_of_period", "column": "t", "period": "day"}
    view = {
        "sql": "SELECT TIMESTAMPTZ '2025-06-30 13:00:00+00' AS t",
        "materialize": "view",
        "steps": {"calculations": {"day": day}},
    }
    bench.model(timezone="Pacific/Auckland", pipelines={"T": view})
    bench.run()
    assert bench.rows(columns="day") == [(date(2025, 7, 1),)]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe"])
def test_time_zones_around_their_changes(bench, zone):
    days = [datetime(2025, *day) for day in ((3, 30), (4, 6), (10, 5), (10, 26))]
    times = [day + timedelta(minutes=15 * step) for day, step in product(days, range(16))]

    def standard(moment):
        readings = [moment.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1)]
        return min(readings, key=datetime.utcoffset)

    def shown(moments, to):
        return [moment.astimezone(ZoneInfo(to)).replace(tzinfo=None) for moment in moments]

    base = {"type": "convert_timezone", "column": "t"}
    cases = [
        (base | {"to": zone}, shown([t.replace(tzinfo=UTC) for t in times], zone)),
        (
            base | {"from": zone, "to": "Asia/Kathmandu", "ambiguous": "standard"},
            shown(map(standard, times), "Asia/Kathmandu"),
        ),
    ]
    assert_values(bench, "t timestamp", [(t,) for t in times], cases)

    def is_clear(moment):
        return len({moment.replace(tzinfo=ZoneInfo(zone), fold=f).utcoffset() for f in (0, 1)}) == 1

    clear = list(filter(is_clear, times))
    case = (base | {"from": zone}, shown(map(standard, clear), "UTC"))
    assert_values(bench, "t timestamp", [(t,) for t in clear], [case])


@pytest.mark.parametrize(
    ("zone", "time"),
    [
        ("Europe/Berlin", "2025-03-30 02:00:00"),
        ("Europe/Berlin", "2025-10-26 02:59:59"),
        ("Australia/Lord_Howe", "2025-04-06 01:30:00"),
    ],
)
@pytest.mark.parametrize(
    ("calculation", "cure"),
    [
        ({"type": "convert_timezone", "column": "t", "to": "UTC"}, "`ambiguous: standard`"),
        ({"type": "date_difference", "start": "t", "end": "z", "unit": "hour"}, "`cast`"),
    ],
)
def test_a_time_with_two_readings_stops_the_run(bench, zone, time, calculation, cure):
    rows = f"SELECT TIMESTAMP '{time}' AS t, TIMESTAMPTZ '2025-12-01 00:00:00+00' AS z"
    pipeline = {"sql": rows, "steps": {"calculations": {"x": calculation}}}
    bench.model(timezone=zone, pipelines={"T": pipeline})
    message = bench.fail("data")
    assert f"'t' has a time that the clocks skipped or showed twice: {time}." in message
    assert cure in message
