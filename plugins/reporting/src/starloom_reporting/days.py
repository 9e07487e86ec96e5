"""Derives the fields that time calculations need, such as the start of each day's year."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from starloom import ModelError, Relation, sql
from starloom.semantic import Field, Offset, Span, Unit
from starloom.sql import Node, template
from starloom_reporting.builder import (
    DATE,
    Derivation,
    JoinPath,
    SemanticModelBuilder,
    TableBuilder,
    TableQuery,
)

FISCAL_YEAR = "Fiscal Year"
_LENGTHS = {"year": 12, "quarter": 3, "month": 1, "week": 7, "day": 1}
"""The first three units are measured in months, and the others in days."""


@dataclass(frozen=True)
class Shift:
    """A move in time, as a measure's `offset` gives it."""

    count: int
    unit: Unit

    def __str__(self) -> str:
        return f"{self.count:+} {self.unit}"

    @property
    def is_in_months(self) -> bool:
        return self.unit not in ("week", "day")

    @property
    def in_years(self) -> int | None:
        """The shift in years of 12 months or 52 weeks, or None if it is not a whole number."""
        years, rest = divmod(self.count * _LENGTHS[self.unit], 12 if self.is_in_months else 364)
        return None if rest else years

    def plus(self, other: Shift) -> Shift:
        if self.unit == other.unit:
            return Shift(self.count + other.count, self.unit)
        if self.is_in_months != other.is_in_months:
            raise ModelError(f"The offsets {self} and {other} cannot be combined.")
        length = sum(each.count * _LENGTHS[each.unit] for each in (self, other))
        return Shift(length, "month" if self.is_in_months else "day")

    def move(self, day: Node, sign: int = 1) -> Node:
        length = sign * self.count * _LENGTHS[self.unit]
        unit = exp.Var(this="MONTH" if self.is_in_months else "DAY")
        interval = exp.Interval(this=exp.Literal.string(str(abs(length))), unit=unit)
        operator = exp.Add if length >= 0 else exp.Sub
        return sql.cast(operator(this=sql.grouped(day.copy()), expression=interval), DATE)

    def move_end(self, day: Node) -> Node:
        """Like `move`, but the last day of a month moves to the last day of the other month."""
        if not self.is_in_months:
            return self.move(day)
        return template(
            "CASE WHEN :day = last_day(:day) THEN last_day(:moved) ELSE :moved END",
            day=day,
            moved=self.move(day),
        )


def date_column(result: Relation) -> str | None:
    """Return the first date column of the key, or else the first date column."""
    dates = [each.name for each in result.columns if each.type.kind == "date"]
    candidates = [name for name in result.key if name in dates] or dates
    return candidates[0] if candidates else None


def date_table(builder: SemanticModelBuilder) -> TableBuilder:
    if not builder.definitions.dates:
        raise ModelError("That needs `dates`, the name of the date pipeline.")
    table = builder.named(builder.definitions.dates)
    if not table.date:
        raise ModelError(f"The date pipeline '{table.name}' has no column of the type date.")
    return table


def span(
    days: TableBuilder, period: str | None, shift: Shift | None, end: date | None = None
) -> Span:
    """Return the span from the start of each day's `period` to that day, moved by `shift`.

    Without a period, the span is the day alone. Days after `end` have no span.
    """
    years = None
    if period == "fiscal_year":
        year = days.find(FISCAL_YEAR)
        if not year:
            raise ModelError(
                f"`to_date: fiscal_year` needs the column '{FISCAL_YEAR}' in '{days.name}'."
            )
        years = _FiscalYears(days, year, shift)

    def last(query: TableQuery) -> Node:
        day = query.own(days.day)
        if shift:
            day = shift.move_end(day)
        if years and years.moves_by_number:
            return template("least(:day, :end)", day=day, end=years.boundary(query, day, exp.Max))
        return template("CASE WHEN :day <= :last THEN :day END", day=day, last=end) if end else day

    def first(query: TableQuery) -> Node:
        if years:
            return years.boundary(query, last(query), exp.Min)
        return sql.cast(template(f"date_trunc('{period}', :day)", day=last(query)), DATE)

    suffix = f" {shift}" if shift else ""
    until = days.day
    if shift or end:
        title = "Fiscal Day" if years else "Day"
        if end:
            title = "Snapshot Day"
        until = days.derive(title + suffix, DATE, Derivation(last), key=(title, shift, end))
    if period is None:
        return Span(days.name, until, until)
    if period == "all":
        return Span(days.name, None, until)
    title = f"Start of {period.replace('_', ' ').title()}{suffix}"
    return Span(days.name, days.derive(title, DATE, Derivation(first), key=(period, shift)), until)


class _FiscalYears:
    def __init__(self, days: TableBuilder, year: Field, shift: Shift | None) -> None:
        self._days, self._year, self._shift = days, year.name, shift
        self._count = shift.in_years if shift and year.type.kind == "integer" else None

    @property
    def moves_by_number(self) -> bool:
        """Whether the other year is found by its number, and not by the moved day.

        Fiscal years of 52 or 53 weeks differ in length, so a moved day can land in the wrong year.
        """
        return self._count is not None

    def boundary(self, query: TableQuery, day: Node, end: type[exp.Min | exp.Max]) -> Node:
        """Return the first or last day of the fiscal year that the moved `day` stands for."""
        date_, year = sql.column(self._days.day), sql.column(self._year)
        bound = sql.named(exp.Window(this=end(this=date_), partition_by=[year]), "bound")
        alias = f"{end.key} of year {self._shift or ''}".strip()
        by, value = date_, day
        if self._count is not None:
            by, value = year, template(":year + :n", year=query.own(self._year), n=self._count)
        rows = self._days.result.select([sql.named(by.copy(), "by"), bound]).distinct()
        on = exp.EQ(this=sql.column("by", alias), expression=sql.grouped(value))
        query.join(alias, lambda: exp.Join(this=sql.aliased(rows, alias), side="LEFT", on=on))
        return sql.column("bound", alias)


def offset(table: TableBuilder, days: TableBuilder, shift: Shift, using: JoinPath) -> Offset:
    """Give `table` a field with the day under which each row counts after the shift."""
    derivation = Derivation(lambda query: shift.move(query.column(days.name, days.day, using), -1))
    name = table.derive(f"Day for {shift}", DATE, derivation, key=(days.name, shift, using))
    return Offset(days.name, shift.count, shift.unit, name)
