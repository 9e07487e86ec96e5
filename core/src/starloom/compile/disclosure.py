"""Estimates how many characters of its operands an SQL function can reveal.

A function that is not listed here is taken to reveal all of them.
"""

from __future__ import annotations

import re
from math import inf

from sqlglot import exp

from starloom.sql.trees import Node

MOST_CHARACTERS = 6
"""Revealing more characters than this counts as revealing the whole value."""
# These two have no fixed length. An email's domain counts as 4 characters, so that two initials may
# be shown with it. A band of numbers uses up the whole allowance.
_LATER_PART, _BAND = 4, MOST_CHARACTERS
_NARROWEST_BAND = 100

_REVEALS_NOTHING = (
    exp.MD5, exp.MD5Digest, exp.SHA, exp.SHA2, exp.Length, exp.Count, exp.CountIf,
    exp.ApproxDistinct, exp.Predicate, exp.RegexpLike, exp.RegexpFullMatch, exp.StartsWith,
    exp.EndsWith, exp.Contains, exp.StrPosition, exp.Typeof, exp.JSONKeys, exp.JSONType, exp.Sign,
)  # fmt: skip
_OTHERS_THAT_REVEAL_NOTHING = ("hash", "md5_number", "json_array_length", "json_type")
_TOTALS = (
    exp.Sum, exp.Avg, exp.Median, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance,
    exp.VariancePop, exp.Corr,
)  # fmt: skip
_DIGITS_OF = {
    "decade": 3, "year": 4, "isoyear": 4, "quarter": 2, "month": 2, "monthname": 2, "week": 2,
    "weekofyear": 2, "day": 2, "dayofmonth": 2, "dayname": 1, "dayofweek": 1, "dayofweekiso": 1,
    "dow": 1, "isodow": 1, "hour": 2,
}  # fmt: skip
_DIGITS_UP_TO = {"decade": 3, "year": 4, "quarter": 6, "month": 6}
_DIGITS_IN_FORMAT = dict.fromkeys("Yy", 4) | dict.fromkeys("mbBdH", 2) | dict.fromkeys("aA", 1)


def reveals_nothing(node: Node) -> bool:
    """A total reveals nothing, unless it is over a window, which can be as small as one row."""
    if isinstance(node, _TOTALS):
        above = node.parent
        return not isinstance(above.parent if isinstance(above, exp.Filter) else above, exp.Window)
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _OTHERS_THAT_REVEAL_NOTHING
    return isinstance(node, _REVEALS_NOTHING)


def characters(node: Node) -> float:
    """Return the most characters of its operands that the function can reveal."""
    if _is_later_part(node):
        return _LATER_PART
    if _is_band(node):
        return _BAND
    if isinstance(node, exp.Left | exp.Right):
        return max(_number(node.expression), 0) or inf
    if isinstance(node, exp.Substring):
        from_the_end = -min(_number(node.args.get("start")), 0)
        return min(max(_number(node.args.get("length")), 0) or inf, from_the_end or inf)
    if isinstance(node, exp.Mod) and isinstance(node.this.unnest(), exp.Column | exp.Cast):
        divisor = _number(node.expression)
        return len(str(int(divisor) - 1)) if divisor > 1 else inf
    return _digits_of_date(node)


def _digits_of_date(node: Node) -> float:
    if isinstance(node, exp.Extract):
        return _DIGITS_OF.get(node.name.lower(), inf)
    if isinstance(node, exp.DateTrunc | exp.TimestampTrunc | exp.DateDiff):
        return _DIGITS_UP_TO.get(node.text("unit").lower(), inf)
    if isinstance(node, exp.TimeToStr) and (fields := re.findall(r"%-?(.)", node.text("format"))):
        return sum(_DIGITS_IN_FORMAT.get(each, inf) for each in fields)
    if isinstance(node, exp.Anonymous):
        name = node.name.lower()
        names_its_unit = name in ("date_part", "datepart", "date_sub") and node.expressions
        return _DIGITS_OF.get(node.expressions[0].name.lower() if names_its_unit else name, inf)
    return _DIGITS_OF.get(node.key, inf)


def _is_later_part(node: Node) -> bool:
    """Return whether the function drops the first part of a text, as an email's domain does."""
    if isinstance(node, exp.SplitPart):
        delimiter, index = _text(node.args.get("delimiter")), _number(node.args.get("part_index"))
        is_later = (bool(delimiter) and index > 1) or (delimiter, index) == ("@", -1)
        return is_later and _is_as_stored(node.this)
    if isinstance(node, exp.RegexpExtract):
        pattern = _text(node.expression)
        return _is_as_stored(node.this) and bool(re.fullmatch(r"@(?![?*{])[^|]+", pattern))
    if isinstance(node, exp.Substring) and isinstance(start := node.args.get("start"), exp.Add):
        is_at = isinstance(start.this, exp.StrPosition) and _text(start.this.args["substr"]) == "@"
        return is_at and _number(start.expression) > 0 and _is_as_stored(node.this)
    return False


def _is_as_stored(node: Node) -> bool:
    """Return whether the node is a column's text, with nothing put in front of it."""
    while isinstance(node, exp.Lower | exp.Upper | exp.Trim | exp.Cast | exp.Paren):
        node = node.this
    return isinstance(node, exp.Column)


def _is_band(node: Node) -> bool:
    """Return whether the node drops a number's last digits, as pay in thousands does."""
    if isinstance(node, exp.Round) and (places := _number(node.args.get("decimals"))):
        return places <= -2 and _is_unscaled(node.this)
    is_whole_number = isinstance(node, exp.Floor | exp.Ceil | exp.Round | exp.Trunc) or (
        isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES)
    )
    if is_whole_number and not node.args.get("decimals"):
        node = node.this.unnest()
    elif not isinstance(node, exp.IntDiv):
        return False
    is_quotient = isinstance(node, exp.Div | exp.IntDiv)
    return is_quotient and _number(node.expression) >= _NARROWEST_BAND and _is_unscaled(node.this)


def _is_unscaled(node: Node) -> bool:
    """A number that was first multiplied, or a date in seconds, loses nothing by a division."""
    return all(
        isinstance(each, exp.Cast | exp.Coalesce | exp.Abs | exp.CurrentDate)
        or (isinstance(each, exp.DateDiff) and each.text("unit").lower() == "day")
        for each in node.find_all(exp.Func, exp.Mul, exp.Div)
    )


def _text(node: Node | None) -> str:
    return node.name if isinstance(node, exp.Literal) else ""


def _number(node: Node | None) -> float:
    """Return the value of a numeric literal, or 0 for any other node."""
    if isinstance(node, exp.Neg):
        return -_number(node.this)
    return float(node.name) if isinstance(node, exp.Literal) and node.is_number else 0
