"""The holidays that a calendar marks."""

from __future__ import annotations

from datetime import date

from starloom import ModelError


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


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ModelError(f"The holiday '{text}' is not a date like 2025-12-25.") from None


def _public(code: str, years: range, language: str) -> dict[date, str]:
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        rules = holidays.country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        raise ModelError(
            f"No `holidays` are known for '{code}'. Write an ISO code such as NZ or DE-BY."
        ) from None
    # Left to itself the library would follow the machine's locale.
    spoken = [
        each for each in rules.supported_languages if each.split("_")[0] == language.split("_")[0]
    ]
    chosen = spoken[0] if spoken else rules.default_language
    return dict(
        holidays.country_holidays(country, subdiv=region or None, years=years, language=chosen)
    )
