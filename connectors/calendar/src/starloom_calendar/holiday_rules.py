"""The holidays and weekends that a calendar marks."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Any

from starloom import ModelError

if TYPE_CHECKING:
    from holidays import HolidayBase


def holiday_names(
    entries: list[str | dict[date, str]], years: range, language: str
) -> dict[date, str]:
    named: dict[date, str] = {}
    for entry in entries:
        if isinstance(entry, dict):
            named |= entry
        elif entry[:1].isdigit():
            named.setdefault(_day(entry), "Holiday")
        else:
            named = _public(entry, years, language) | named
    return named


def weekend_rule(entries: list[str | dict[date, str]]) -> Callable[[date], bool] | None:
    """Return the weekend rule of the first country in `entries`, if there is one."""
    codes = (each for each in entries if isinstance(each, str) and not each[:1].isdigit())
    return next((_rules(code).is_weekend for code in codes), None)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ModelError(f"The holiday '{text}' is not a date like 2025-12-25.") from None


def _public(code: str, years: range, language: str) -> dict[date, str]:
    rules = _rules(code)
    # Without an explicit language, the library would use the machine's locale.
    matching = [
        each for each in rules.supported_languages if each.split("_")[0] == language.split("_")[0]
    ]
    chosen = matching[0] if matching else rules.default_language
    return dict(_rules(code, years=years, language=chosen))


def _rules(code: str, **options: Any) -> HolidayBase:
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None, **options)
    except NotImplementedError:
        raise ModelError(
            f"No `holidays` are known for '{code}'. Write an ISO code such as NZ or DE-BY."
        ) from None
