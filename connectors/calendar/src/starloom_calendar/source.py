"""The calendar source."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from starloom import ModelError, Part, ReadRequest, TableInfo
from starloom_calendar.bounds import resolve_day
from starloom_calendar.options import CalendarOptions

if TYPE_CHECKING:
    import pyarrow as pa


TABLE = "days"
MOST_YEARS = 1000


class CalendarSource(CalendarOptions):
    """One row for each day, in the table `days`."""

    type = "calendar"
    harmless_options = frozenset({"*"})

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not any("today" in day.lower() for day in (self.first, self.last)):
            self._span(datetime.now(UTC))
        return self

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

        yield days(*self._span(request.clock), self)

    def _span(self, clock: datetime) -> tuple[date, date]:
        first, last = (resolve_day(day, clock.date()) for day in (self.first, self.last))
        if first > last:
            raise ModelError(f"`first` ({first}) is after `last` ({last}).")
        if last.year - first.year > MOST_YEARS or first.year < 3 or last.year > 9997:
            raise ModelError(
                f"A calendar may span {MOST_YEARS:,} years, between the years 3 and 9997."
            )
        return first, last
