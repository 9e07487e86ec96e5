"""Reads a length of time, such as "15 minutes"."""

import re
from datetime import timedelta

_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_SPELLINGS = {
    spelling: seconds
    for unit, seconds in _SECONDS.items()
    for spelling in (unit, f"{unit}s", unit[0], unit[:3])
}
_LONGEST = timedelta(days=366)


def parse_interval(text: str, option: str = "every") -> timedelta:
    match = re.fullmatch(r"(\d{1,8})? *([a-z]+)", text.strip().lower())
    if match and match[2] in _SPELLINGS:
        seconds = int(match[1] or 1) * _SPELLINGS[match[2]]
        if 0 < seconds <= _LONGEST.total_seconds():
            return timedelta(seconds=seconds)
    raise ValueError(
        f"`{option}` cannot be '{text}'. Write a whole number of seconds, minutes, hours, days or "
        'weeks, up to a year, such as "15 minutes".'
    )
