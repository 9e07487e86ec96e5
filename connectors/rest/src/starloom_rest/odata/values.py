"""Converts entities from OData's JSON format to plain records."""

from __future__ import annotations

import re
from base64 import urlsafe_b64decode
from collections.abc import Callable, Mapping
from datetime import datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any

from starloom import SourceError
from starloom.batches import limits
from starloom_rest.odata.metadata import INTEGER_BITS, Property

_TICKS = re.compile(r"/Date\((-?\d+)([+-]\d+)?\)/")
_SINCE_MIDNIGHT = re.compile(r"P(?:0D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(\.\d+)?S)?")
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(INTEGER_BITS, int),
    "Edm.Decimal": Decimal,
    "Edm.Binary": lambda text: urlsafe_b64decode(text + "=="),
}


def plain(value: Any, properties: Mapping[str, Property], depth: int = 0) -> Any:
    """Drop annotations, and convert the numbers that came as text."""
    if depth > limits.NESTING:
        raise limits.too_deep()
    if isinstance(value, list):
        return [plain(item, {}, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"results"} and not properties:  # Version 2 wraps an expanded list.
        return plain(value["results"], {}, depth + 1)
    record = {}
    for name, item in value.items():
        if name.endswith(("@odata.nextLink", "@nextLink")) or _has(item, "__next"):
            raise SourceError(
                f"The service sent only a part of the list '{name.partition('@')[0]}'. Leave it "
                "out of `columns`."
            )
        if "@" in name or name.startswith(("#", "__metadata")) or _has(item, "__deferred"):
            continue
        known = properties.get(name)
        if isinstance(item, dict | list):
            record[name] = plain(item, known.members if known else {}, depth + 1)
        elif item is not None or not (known and known.members):
            record[name] = _typed(item, known) if known else item
    return record


def _has(item: Any, name: str) -> bool:
    return isinstance(item, dict) and name in item


def _typed(value: Any, known: Property) -> Any:
    """A value that does not fit its declared type is kept as it came, and widens the column."""
    edm = known.edm
    try:
        if edm.startswith("Edm.DateTime") and (ticks := _TICKS.fullmatch(str(value))):
            return _moment(int(ticks[1]), int(ticks[2] or 0), known)
        if edm == "Edm.Time" and (parts := _SINCE_MIDNIGHT.fullmatch(str(value))):
            hours, minutes, seconds = (int(part or 0) for part in parts.groups()[:3])
            return time(hours, minutes, seconds).isoformat() + (parts[4] or "")
        if edm in ("Edm.Double", "Edm.Single") and value is not None:
            return float(value)
        return _FROM_TEXT[edm](value) if isinstance(value, str) and edm in _FROM_TEXT else value
    except (ValueError, ArithmeticError):
        return value


def _moment(milliseconds: int, offset: int, known: Property) -> str:
    """Version 2 gives the local time in milliseconds since 1970, and its offset in minutes."""
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds)
    if known.edm == "Edm.DateTimeOffset" or offset:
        return moment.replace(tzinfo=timezone(timedelta(minutes=offset))).isoformat()
    is_day = known.type and known.type.kind == "date" and moment.time() == time()
    return (moment.date() if is_day else moment).isoformat()
