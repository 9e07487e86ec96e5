"""The notations in which a column's texts may be written, in order of preference."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import DataType
from starloom.reading.options import ValueOptions
from starloom.reading.values import amounts, kernels as k, moments, numbers
from starloom.reading.values.evidence import COMMA, DAY_FIRST, MONTH_FIRST, POINT, SHORT_YEAR
from starloom.reading.values.shape import Shape

Family = Literal["boolean", "number", "moment", "time", "json"]

_DISTINCTIVE = {
    POINT: r"[^.]*\d\.\d\d?\D*",
    COMMA: r"[^,]*\d,\d\d?\D*",
    DAY_FIRST: r"(1[3-9]|[23]\d)[/.-]\d\d?[/.-]\d{4}",
    MONTH_FIRST: r"\d\d?[/.-](1[3-9]|[23]\d)[/.-]\d{4}",
}
_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]


@dataclass(frozen=True, eq=False)
class Notation:
    name: str
    family: Family
    normalize: Callable[[pa.Array], pa.Array]
    """Rewrites each text in the family's canonical form, or gives NULL."""
    distinctive: str | None = None
    """A pattern for texts that fit this notation and no other."""


def notations_for(options: ValueOptions, declared: DataType | None) -> list[Notation]:
    lenient = declared is not None
    formats = [
        moments.pattern_of(each) for each in (*options.timestamp_format, *options.date_format)
    ]
    distinctive = {} if formats else _DISTINCTIVE
    dates = {
        DAY_FIRST: moments.DAY_FIRST,
        MONTH_FIRST: moments.MONTH_FIRST,
        SHORT_YEAR: moments.SHORT_YEARS,
    }
    as_dates = [
        Notation(
            name,
            "moment",
            partial(moments.normalize, given=formats, usual=moments.UNAMBIGUOUS + own),
            distinctive.get(name),
        )
        for name, own in ({"given format": []} if options.date_format else dates).items()
    ]
    grouping = options.thousands_separator
    as_numbers = [
        Notation(
            name,
            "number",
            partial(
                amounts.normalize,
                number=partial(numbers.normalize, point=point, grouping=grouping, declared=lenient),
                listed=options.amount_marks,
                declared=lenient,
            ),
            distinctive.get(name),
        )
        for name, point in ((POINT, "."), (COMMA, ","))
        if options.decimal_separator in (None, point) and point != grouping
    ]
    notations = [
        *(as_dates + as_numbers if formats else as_numbers + as_dates),
        Notation("boolean", "boolean", partial(_normalize_boolean, lenient=lenient)),
        Notation("time", "time", moments.normalize_time),
        Notation("json", "json", _valid_json if lenient else _nothing),
    ]
    return [each for each in notations if declared is None or each.family == family_of(declared)]


def family_of(type_: DataType) -> str:
    if type_.is_number:
        return "number"
    return "moment" if type_.is_moment else type_.kind


def shape_of(plain: pa.Array, written: pa.Array, family: Family, zone: str | None) -> Shape | None:
    """Return what these canonical values need, or None if some are not of the family."""
    if family == "number":
        return numbers.shape(plain, written)
    if family == "moment":
        return moments.shape(plain, zone)
    if family == "time":
        return moments.time_shape(plain)
    return Shape(family) if family == "json" or k.every(k.matches(plain, "true|false")) else None


def widened(shape: Shape, other: Shape, options: ValueOptions) -> Shape:
    if options.timezone and {shape.kind, other.kind} == {"date", "timestamptz"}:
        return Shape("timestamptz")
    return shape | other


def fits(plain: pa.Array, type_: DataType) -> pa.Array:
    if type_.is_number:
        return numbers.fits(plain, type_)
    if type_.is_moment or type_.kind == "time":
        return moments.fits(plain, type_)
    if type_.kind == "boolean":
        return k.matches(plain, "true|false|0|1")
    return pc.is_valid(plain)


def joins(plain: pa.Array, written: pa.Array, shape: Shape, options: ValueOptions) -> pa.Array:
    """Mark the values that can join a column of this shape without changing its family of types."""
    type_ = shape.type
    if type_.is_number:
        agrees = amounts.agrees(written, shape, options.amount_marks)
        return pc.and_(numbers.joins(plain, shape), agrees)
    if type_.is_moment or type_.kind == "time":
        return moments.joins(plain, type_, options.timezone)
    return k.matches(plain, "true|false") if type_.kind == "boolean" else pc.is_valid(plain)


def typed(plain: pa.Array, type_: DataType, zone: str) -> pa.Array:
    if type_.is_number:
        return numbers.typed(plain, type_)
    if type_.is_moment or type_.kind == "time":
        return moments.typed(plain, type_, zone)
    return plain.cast(type_.arrow())


def _normalize_boolean(texts: pa.Array, lenient: bool) -> pa.Array:
    """Accept only `true` and `false`, unless the column is declared a boolean. `NO` may be
    Norway."""
    words = pc.ascii_lower(texts)
    count = None if lenient else 1
    false = pc.if_else(pc.is_in(words, pa.array(_FALSE[:count])), "false", None)
    return pc.if_else(pc.is_in(words, pa.array(_TRUE[:count])), "true", false)


def _nothing(texts: pa.Array) -> pa.Array:
    return pa.nulls(len(texts), pa.string())


def _valid_json(texts: pa.Array) -> pa.Array:
    return k.only(texts, pa.array([_is_json(text) for text in texts.to_pylist()], pa.bool_()))


def _is_json(text: str | None) -> bool:
    try:
        json.loads(text or "")
    except (ValueError, RecursionError):
        return False
    return True
