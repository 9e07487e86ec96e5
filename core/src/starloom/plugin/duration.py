"""The type of options that hold a length of time."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Any

from pydantic_core import CoreSchema, core_schema

_UNITS = {
    spelling: f"{unit}s"
    for unit in ("second", "minute", "hour", "day", "week")
    for spelling in (unit, f"{unit}s", unit[0], unit[:3])
}
_PATTERN = re.compile(r"(\d+(?:\.\d+)?)?\s*([a-z]+)")


class Duration(str):
    """A length of time as the user wrote it, such as `2 hours`, `1.5 days`, `15m` or `week`."""

    @property
    def length(self) -> timedelta:
        """The time that the text stands for. Raises ValueError if it stands for none."""
        match = _PATTERN.fullmatch(self.strip().lower())
        if not match or match[2] not in _UNITS:
            raise ValueError(
                "Write a number of seconds, minutes, hours, days or weeks, such as 15 minutes."
            )
        try:
            return timedelta(**{_UNITS[match[2]]: float(match[1] or 1)})
        except OverflowError:
            raise ValueError("That time is too long.") from None

    @classmethod
    def _validate(cls, text: str, info: core_schema.ValidationInfo) -> Duration:
        duration = cls(" ".join(text.split()))
        try:
            _ = duration.length
        except ValueError as error:
            raise ValueError(f"`{info.field_name}` cannot be '{text}'. {error}") from None
        return duration

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        return core_schema.with_info_after_validator_function(
            cls._validate, core_schema.str_schema()
        )
