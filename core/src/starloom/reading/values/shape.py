"""What the values seen so far need from their column's type."""

from __future__ import annotations

from dataclasses import dataclass

from starloom.datatypes import FLOAT, MAX_PRECISION, TEXT, DataType, Kind

USUAL_PRECISION = 18
_NUMBERS: tuple[Kind, ...] = ("integer", "decimal", "float")


@dataclass(frozen=True)
class Shape:
    kind: Kind = "null"
    digits: int = 0
    """The most digits before the point."""
    scale: int = 0
    inexact_as_float: bool = False
    maybe_code: bool = False
    """Every value is groups of three digits, as phone numbers and IP addresses can be."""

    def __or__(self, other: Shape) -> Shape:
        kinds = {self.kind, other.kind}
        if "null" in kinds:
            return other if self.kind == "null" else self
        if kinds <= set(_NUMBERS):
            return Shape(
                max(kinds, key=_NUMBERS.index),
                max(self.digits, other.digits),
                max(self.scale, other.scale),
                self.inexact_as_float or other.inexact_as_float,
                self.maybe_code and other.maybe_code,
            )
        if kinds == {"date", "timestamp"}:
            return Shape("timestamp")
        return self if len(kinds) == 1 else Shape("text")

    @property
    def type(self) -> DataType:
        if self.maybe_code:
            return TEXT
        if self.kind not in ("decimal", "float"):
            return DataType(self.kind)
        precision = self.digits + self.scale
        if not self.inexact_as_float and (self.kind == "float" or precision > MAX_PRECISION):
            return FLOAT
        if precision > MAX_PRECISION:
            return TEXT
        return DataType("decimal", max(precision, USUAL_PRECISION), self.scale)
