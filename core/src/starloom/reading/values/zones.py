"""Converts local times to UTC with Python's time zones, since Arrow may have none on Windows."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from starloom.reading.values import kernels as k

_TO_THE_END_OF_A_DAY = timedelta(days=1, microseconds=-1)


def in_utc(local: pa.Array, zone: str) -> pa.Array:
    """Convert local times to UTC. A time that daylight saving skipped or repeated gives NULL."""
    rules = ZoneInfo(zone)

    def offset_at(*moments: datetime) -> timedelta | None:
        found = {rules.utcoffset(each.replace(fold=fold)) for each in moments for fold in (0, 1)}
        return found.pop() if len(found) == 1 else None

    known = pc.max_element_wise(local, pa.scalar(datetime.min, local.type), skip_nulls=False)
    days = pc.floor_temporal(known, unit="day")
    offsets = _for_each(days, lambda day: offset_at(day, day + _TO_THE_END_OF_A_DAY))
    on_days_of_change = _for_each(k.only(known, offsets.is_null()), offset_at)
    return pc.subtract(local, pc.coalesce(offsets, on_days_of_change))


def _for_each(moments: pa.Array, offset_of: Callable[[datetime], timedelta | None]) -> pa.Array:
    distinct = moments.drop_null().unique()
    offsets = pa.array(map(offset_of, distinct.to_pylist()), pa.duration("us"))
    return offsets.take(pc.index_in(moments, distinct))
