"""Formats a cursor's value for an API. Lost precision moves it back, never forward."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from starloom import ModelError

_UNITS = {"unix": timedelta(seconds=1), "unix_ms": timedelta(milliseconds=1)}
_CODES = "YymdbBHMSfzFT%"
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")


def _cursor_format(form: str) -> str:
    form = "unix" if form == "%s" else form
    codes = set(re.findall(r"%(.?)", form))
    if form not in _UNITS and not (codes <= set(_CODES) and codes & set("YyF")):
        raise ValueError(
            "`cursor_format` is unix, unix_ms, or a pattern with the year in it, made of "
            + " ".join(f"%{code}" for code in _CODES[:-1])
        )
    return form


CursorFormat = Annotated[str, AfterValidator(_cursor_format)]


def format_cursor(value: str, form: str | None, timezone: str | None) -> str:
    """Format the value. `timezone` is the zone of the API's times that have no offset."""
    moment = _moment(value)
    if moment is None:
        if form and not (form in _UNITS and _NUMBER.fullmatch(value)):
            raise ModelError(
                "`cursor_format` is for dates and times, and the cursor is neither.",
                at=("cursor_format",),
            )
        return value
    if form is None:
        return value.replace(" ", "T", 1)
    zone = ZoneInfo(timezone) if timezone else UTC
    placed = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    if form in _UNITS:
        return str((placed - datetime.fromtimestamp(0, UTC)) // _UNITS[form])
    if form.endswith("Z"):
        zone = UTC
    return placed.astimezone(zone).strftime(form)


def _moment(value: str) -> datetime | None:
    try:
        return datetime.fromisoformat(value) if _MOMENT.fullmatch(value) else None
    except ValueError:
        return None
