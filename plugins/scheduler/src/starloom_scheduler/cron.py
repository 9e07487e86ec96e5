"""A cron line. cronsim reads it and searches the calendar."""

from __future__ import annotations

import re
from datetime import datetime

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day": "1 to 31",
    "month": "1 to 12, or jan to dec",
    "weekday": "0 to 7, or sun to sat",
}
# cronsim takes `sun` for 0, so it would refuse `sat-sun` as a range that runs backwards.
_RANGE_TO_SUNDAY = re.compile(r"\b(?!sun|0+-)(\w+)-sun\b")
_ANY_TIME = datetime(2024, 1, 1)


class Cron:
    def __init__(self, text: str) -> None:
        """Raises ValueError, with a message for the user, if the line is not valid."""
        line = text.strip().lower()
        fields = _SHORTHANDS.get(line, line).split()
        if len(fields) != len(_FIELDS):
            raise ValueError(
                "`cron` has five fields: minute, hour, day, month and weekday, "
                'such as "30 2 * * mon-fri".'
            )
        fields[-1] = _RANGE_TO_SUNDAY.sub(r"\1-7", fields[-1])
        self._line = " ".join(fields)
        try:
            self.next_after(_ANY_TIME)
        except (CronSimError, StopIteration):
            raise ValueError(_explain(fields)) from None

    @property
    def runs_every_hour(self) -> bool:
        return len(CronSim(self._line, _ANY_TIME).hours) == 24

    def next_after(self, time: datetime) -> datetime:
        return next(CronSim(self._line, time))


def _explain(fields: list[str]) -> str:
    """cronsim's errors do not say what is allowed, so each field is tried alone."""
    for position, (name, allowed) in enumerate(_FIELDS.items()):
        alone = ["*"] * len(fields)
        alone[position] = field = fields[position]
        try:
            CronSim(" ".join(alone), _ANY_TIME)
        except CronSimError:
            if field.isalnum():
                return f"There is no {name} '{field}'. Write {allowed}."
            return (
                f"Cannot read the {name} '{field}'. Write *, 5, 1-5 or */2, or a list of these. "
                f"The values are {allowed}, and a range must not run backwards."
            )
    return f"None of the months of '{' '.join(fields)}' has a day {fields[2]}."
