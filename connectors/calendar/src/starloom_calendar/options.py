"""The options of the calendar source."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from starloom import ListOf, Source
from starloom_calendar.bounds import resolve_day

if TYPE_CHECKING:
    pass

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _day(text: str) -> str:
    resolve_day(text, date(2000, 1, 1))
    return text


def _weekday(given: object) -> object:
    text = str(given).lower()
    days = get_args(Weekday)
    numbered = {str(number): day for number, day in enumerate(days, 1)}
    return numbered.get(text) or next((day for day in days if text in (day, day[:3])), given)


def _language(code: str) -> str:
    from babel import Locale, UnknownLocaleError

    try:
        return str(Locale.parse(code.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        raise ValueError(
            f"There is no language '{code}'. Write a code such as en, de or pt-BR."
        ) from None


Day = Annotated[str, AfterValidator(_day)]


class CalendarOptions(Source):
    """The options are apart from the source, so that its readers can import them."""

    first: Day = Field(description="The first day, as a date or like `today - 3 years`.")
    last: Day = Field(description="The last day, as a date or like `today + 2 years`.")
    fiscal_start_month: int = Field(
        1, ge=1, le=12, description="The month that fiscal years start in."
    )
    fiscal_year_label: Literal["end", "start"] = Field(
        "end", description="Whether a fiscal year is named for the year it ends or starts in."
    )
    fiscal_pattern: Annotated[
        Literal["months", "445", "454", "544"],
        BeforeValidator(lambda given: str(given).replace("-", "")),
    ] = Field(
        "months",
        description="Whether periods are months, or follow a pattern of weeks in each quarter.",
    )
    week_start: Annotated[Weekday, BeforeValidator(_weekday)] = Field(
        "monday", description="The first day of a week."
    )
    language: Annotated[str, AfterValidator(_language)] = Field(
        "en", description="The language of month and day names."
    )
    holidays: ListOf[str | dict[date, str]] = Field(
        [], description="Lists countries or regions (`NZ`, `DE-BY`), dates, or dates with names."
    )
