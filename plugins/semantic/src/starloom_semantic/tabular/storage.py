"""Describes how the tabular model stores the values of each type."""

from __future__ import annotations

from dataclasses import dataclass

from starloom import DataType

FIXED_PLACES = 4


@dataclass(frozen=True)
class Storage:
    data_type: str
    m_type: str
    format: str | None = None
    part: str | None = None
    """The part of a dateTime that Power BI is to show."""
    conversion: str | None = None
    """An M expression that converts the value `_`, if it cannot be loaded as it is."""


_MOMENT = "yyyy-mm-dd hh:nn:ss"
_IN_UTC = "if _ is datetimezone then DateTimeZone.RemoveZone(DateTimeZone.ToUtc(_)) else _"
_BY_KIND = {
    "integer": Storage("int64", "Int64.Type"),
    "decimal": Storage("decimal", "Currency.Type"),
    "float": Storage("double", "type number"),
    "boolean": Storage("boolean", "type logical"),
    "date": Storage("dateTime", "type date", "yyyy-mm-dd", part="Date"),
    "time": Storage("dateTime", "type time", "hh:nn:ss", part="Time"),
    "timestamp": Storage("dateTime", "type datetime", _MOMENT),
    "timestamptz": Storage("dateTime", "type datetime", _MOMENT, conversion=_IN_UTC),
    "binary": Storage("string", "type text", conversion="Binary.ToText(_, BinaryEncoding.Hex)"),
}


def storage(type_: DataType) -> Storage:
    kind = "float" if type_.scale > FIXED_PLACES else type_.kind
    return _BY_KIND.get(kind, Storage("string", "type text"))
