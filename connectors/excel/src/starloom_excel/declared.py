"""Converts numbers as a spreadsheet shows them, in columns whose type is declared."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from starloom import DataType

_CELL_DIGITS = 15
_MILLISECONDS_A_DAY = 86_400_000
# A number outside this range is more likely a year, or a month such as 202503, than a date.
_FIRST_SERIAL, _LAST_SERIAL = 10_000, 99_999


@dataclass(frozen=True)
class DeclaredTypes:
    types: Mapping[str, DataType]
    epoch: datetime | None
    """The day whose serial number is 0, if any column needs it."""
    formats: Sequence[str]

    def values(self, column: str, values: Sequence[Any]) -> Sequence[Any]:
        folded = column.strip().lower()
        type_ = next((each for name, each in self.types.items() if name.lower() == folded), None)
        if type_ and type_.kind in ("integer", "decimal"):
            # Round to Excel's 15 digits only where that leaves the declared places intact.
            limit = 10.0 ** (_CELL_DIGITS - 1 - type_.scale)
            return [
                float(f"{value:.{_CELL_DIGITS}g}")
                if type(value) is float and abs(value) < limit
                else value
                for value in values
            ]
        if type_ and type_.is_moment and self.epoch and not self._has_format_for_numbers:
            return [_moment(value, self.epoch) for value in values]
        return values

    @property
    def _has_format_for_numbers(self) -> bool:
        return any(
            re.fullmatch(r"(%-?[Yymde]|\.)+", each) and each.count(".") < 2 for each in self.formats
        )


def _moment(value: Any, epoch: datetime) -> Any:
    if type(value) in (int, float) and _FIRST_SERIAL <= value <= _LAST_SERIAL:
        return epoch + timedelta(milliseconds=round(value * _MILLISECONDS_A_DAY))
    return value
