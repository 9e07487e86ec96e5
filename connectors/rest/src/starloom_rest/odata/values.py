"""Entities, from the spelling of OData's JSON format to plain records."""

from __future__ import annotations

from base64 import urlsafe_b64decode
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from starloom import SourceError
from starloom.batches import limits
from starloom_rest.odata.metadata import INTEGER_BITS, Property

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(INTEGER_BITS, int),
    "Edm.Decimal": Decimal,
    "Edm.Binary": lambda text: urlsafe_b64decode(text + "=="),
}


def plain(value: Any, properties: Mapping[str, Property], depth: int = 0) -> Any:
    """Without annotations, and with the numbers that came as text made numbers."""
    if depth > limits.NESTING:
        raise limits.too_deep()
    if isinstance(value, list):
        return [plain(item, {}, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    record = {}
    for name, item in value.items():
        if name.endswith(("@odata.nextLink", "@nextLink")):
            raise SourceError(
                f"The service sent only a part of the list '{name.partition('@')[0]}'. Leave it "
                "out of `columns`."
            )
        if "@" in name or name.startswith("#"):
            continue
        known = properties.get(name)
        if isinstance(item, dict | list):
            record[name] = plain(item, known.members if known else {}, depth + 1)
        elif item is not None or not (known and known.members):
            record[name] = _typed(item, known.edm) if known else item
    return record


def _typed(value: Any, edm: str) -> Any:
    """A value that belies its type stays as it came, and widens the column."""
    try:
        if edm in ("Edm.Double", "Edm.Single") and value is not None:
            return float(value)
        return _FROM_TEXT[edm](value) if isinstance(value, str) and edm in _FROM_TEXT else value
    except (ValueError, ArithmeticError):
        return value
