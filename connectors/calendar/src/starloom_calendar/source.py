"""The options of the calendar source."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from starloom import ListOf, ModelError, Part, ReadRequest, Source, TableInfo
from starloom_calendar.bounds import resolve_day

if TYPE_CHECKING:
    import pyarrow as pa

TABLE = "days"
MOST_YEARS = 1000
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


class CalendarSource(Source):
    """One row for each day, in the table `days`."""

    type = "calendar"
    harmless_options = frozenset({"*"})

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

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not any("today" in day.lower() for day in (self.first, self.last)):
            self._span(datetime.now(UTC))
        return self

    @property
    def is_local(self) -> bool:
        return True

    def tables(self) -> list[str]:
        return [TABLE]

    def describe(self, table: str) -> TableInfo:
        return TableInfo(TABLE, key=("Date",))

    def parts(self, table: str, clock: datetime) -> list[Part]:
        if table.lower() != TABLE:
            raise ModelError(
                f"A calendar has no table '{table}'. Did you mean '{TABLE}'?", at=("table",)
            )
        from importlib.metadata import version

        rules = f"holidays and weekends {version('holidays')}" if self.holidays else ""
        return [Part(TABLE, " ".join([*map(str, self._span(clock)), rules]))]

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_calendar.days import days
        from starloom_calendar.fiscal import periods

        first, last = self._span(request.clock)
        week_start = get_args(Weekday).index(self.week_start)
        fiscal = periods(
            first,
            last,
            self.fiscal_start_month,
            self.fiscal_year_label,
            self.fiscal_pattern,
            week_start,
        )
        yield days(first, last, fiscal, week_start, self.language, self.holidays)

    def _span(self, clock: datetime) -> tuple[date, date]:
        first, last = (resolve_day(day, clock.date()) for day in (self.first, self.last))
        if first > last:
            raise ModelError(f"`first` ({first}) is after `last` ({last}).")
        if last.year - first.year > MOST_YEARS or first.year < 3 or last.year > 9997:
            raise ModelError(
                f"A calendar may span {MOST_YEARS:,} years, between the years 3 and 9997."
            )
        return first, last
