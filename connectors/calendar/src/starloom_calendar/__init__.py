"""A date table, with calendar, ISO and fiscal years."""

import starloom


@starloom.hookimpl
def starloom_sources() -> "list[type[starloom.Source]]":
    from starloom_calendar.source import CalendarSource

    return [CalendarSource]
