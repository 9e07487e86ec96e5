"""Parses the first and the last day, each a date or an offset from today."""

from __future__ import annotations

import calendar
import re
from datetime import date, timedelta

_RELATIVE = re.compile(r"today(?:\s*([+-])\s*(\d{1,5})\s*(day|week|month|quarter|year)s?)?")
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def resolve_day(text: str, today: date) -> date:
    match = _RELATIVE.fullmatch(text.strip().lower())
    try:
        if match is None:
            return date.fromisoformat(text.strip())
        sign, count, unit = match.groups()
        if unit is None:
            return today
        if unit in _DAYS:
            return today + timedelta(int(sign + count) * _DAYS[unit])
        year, month = divmod(
            today.year * 12 + today.month - 1 + int(sign + count) * _MONTHS[unit], 12
        )
        return date(year, month + 1, min(today.day, calendar.monthrange(year, month + 1)[1]))
    except (ValueError, OverflowError):
        raise ValueError(
            f"'{text}' is neither a date like 2025-01-31 nor one like today + 2 years."
        ) from None
