"""Reads numbers with marks around them: signs, parentheses, currencies, percent, debit and credit.

A text's *frame* is the text with one `0` in place of its digits, such as `($0)`. A column has few
frames, so each is parsed only once.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from starloom.reading.values import kernels as k, numbers
from starloom.reading.values.shape import Shape

DASHES = "-\u2212\u2013\u2014"
DEBIT_OR_CREDIT = r"(?i).*\d\W*[CD]R\.?|[CD]R\W*\d.*"
_FINITE = r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?"
_SPACE = r"[\s\p{Zs}]"
_DIGITS = r"(?s)\d(?:.*\d)?"
_SIGNS = {"0": 1, "+0": 1, "0+": 1, "-0": -1, "0-": -1, "(0)": -1, "-": 0}
# The marks of writing direction are invisible, and surround amounts in Hebrew and Arabic.
_PLAIN_MARKS = str.maketrans(DASHES, "-" * len(DASHES), "\u200e\u200f\u061c")
_SYMBOL = r"[^\s\d()+%-]+"
_WORDS = {
    "kr", "Kr", "zł", "Kč", "Ft", "lei", "Lei", "лв", "руб", "грн",
    "Fr", "TL", "R", "Rs", "Rp", "RM", "円", "元", "원",
}  # fmt: skip
# Other letters beside a currency sign may be a scale, as in `M€`.
_COUNTRIES = {"", "US", "CA", "AU", "NZ", "HK", "MX", "NT", "SG", "CN", "JP", "A", "C", "R", "S"}
# These currencies are also units, sizes or words: `500 KGS`, `40 R`.
_ALSO_UNITS = "ALL|CUP|GEL|KGS|MOP|MTL|PEN|STD|TOP|XXX|Fr|Ft|R"
# These could also be a blank, a footnote's number, a year, a measure, or a name such as `TOP 10` or
# `R10.11`.
_CODE = (
    rf"[{DASHES}]|\(\d{{1,3}}\)|\((?:19|20)\d\d\)|(?:19|20)\d\d[{DASHES}]|"
    rf"\d+(?:\.\d)? (?:{_ALSO_UNITS})\.?|[A-Za-z]+ \d+(?:\.\d)?|R\d\d?\.\d+|{numbers.CODE}"
)
_TELEPHONE = r"\+(?:\d{7,}|\d{1,3}(?:[ .]\d{3}){2,}|\d{1,3}\.\d{7,})"


@dataclass(frozen=True)
class _Marks:
    sign: int
    """It is 1 or -1, or 0 for a dash, which has no digits."""
    shape: Shape
    is_joined: bool = False
    """Whether a currency's letters touch the digits."""


def normalize(
    texts: pa.Array,
    number: Callable[[pa.Array], pa.Array],
    listed: Mapping[str, int],
    declared: bool,
) -> pa.Array:
    """Rewrite amounts in canonical form. `number` does that for a number without marks, and
    `listed` is the option `amount_marks`."""
    plain = number(texts)
    if plain.null_count == texts.null_count:
        return plain
    texts, frames, found = _parsed(k.only(texts, pc.is_null(plain)), listed)
    if not any(found):
        return plain
    signs = pa.array([each and each.sign for each in found], pa.int8()).take(frames)
    digits = k.rewrite(texts, r"^\D+|\D+$", "")
    digits = number(k.only(digits, k.matches(digits, r"[^a-zA-Z]+")))
    if any(percents := [bool(each and each.shape.percent) for each in found]):
        digits = pc.if_else(pa.array(percents).take(frames), _hundredths(digits), digits)
    amounts = pc.if_else(pc.less(signs, 0), k.join("-", digits), digits)
    amounts = pc.if_else(pc.equal(signs, 0), "0", amounts)
    # Without cents, the plus of `65+` means "or more".
    has_cents = k.matches(texts, r".*[.,]\d\d\D*")
    is_other = pc.and_not(k.matches(texts, r".*\d\D*\+\D*"), has_cents)
    if not declared:
        is_other = pc.or_(is_other, k.matches(texts, _TELEPHONE))
    if any(each and each.is_joined for each in found):  # Without cents, `R20` may be a room.
        is_joined = pa.array([bool(each and each.is_joined) for each in found]).take(frames)
        is_other = pc.or_(is_other, pc.and_not(is_joined, has_cents))
    return pc.coalesce(plain, k.only(amounts, pc.invert(is_other)))


def marked(shape: Shape, written: pa.Array, listed: Mapping[str, int]) -> Shape:
    """Add to the shape of some numbers what their marks show. `written` must not be trimmed."""
    if not k.some(pc.match_substring_regex(written, r"[^\d.,' -]|-\D*$")):
        return shape
    texts = pc.utf8_trim_whitespace(written)
    texts, _, found = _parsed(k.only(texts, pc.not_equal(texts, "")), listed)
    shapes = [each.shape for each in found if each]
    percents = {each.percent for each in shapes} - {None}
    if len(percents) > 1 and shape.kind != "null":
        return Shape("text")
    return replace(
        shape,
        maybe_code=shape.maybe_code or (not listed and k.every(k.matches(texts, _CODE))),
        currencies=tuple(sorted({name for each in shapes for name in each.currencies})),
        percent=next(iter(percents), None) if shapes else shape.percent,
        plus=any(each.plus for each in shapes),
        dash=any(each.dash for each in shapes),
        accounting=any(each.accounting for each in shapes)
        or k.some(k.matches(written, f"{_SPACE}*[{DASHES}]{_SPACE}+")),
    )


def agrees(written: pa.Array, shape: Shape, listed: Mapping[str, int]) -> pa.Array:
    """Mark the texts that agree with the shape in their currency and their percent sign."""
    if not k.some(pc.match_substring_regex(written, r"[^\d.,' -]")) and not shape.percent:
        return pa.repeat(True, len(written))
    _, frames, found = _parsed(written, listed)

    def is_alike(own: Shape) -> bool:
        has_other = shape.currencies and set(own.currencies) - set(shape.currencies)
        return not has_other and len({own.percent, shape.percent} - {None}) <= 1

    alike = [is_alike(each.shape if each else Shape()) for each in found]
    return pa.array(alike, pa.bool_()).take(frames)


def is_bare_dash(texts: pa.Array, listed: Mapping[str, int]) -> pa.Array:
    dashes = pa.array([dash for dash in DASHES if dash not in listed], pa.string())
    return pc.is_in(pc.utf8_trim_whitespace(texts), dashes)


def _parsed(
    texts: pa.Array, listed: Mapping[str, int]
) -> tuple[pa.Array, pa.Array, list[_Marks | None]]:
    """Return the texts with `.5` and `5.-` written out, each text's frame number, and each frame's
    marks."""
    texts = k.rewrite(
        texts, rf"^(\D*\d(?:[\d.,'\x{{2019}} ]*\d)?[.,])[{DASHES}]{{1,2}}(\D*)$", r"\100\2"
    )
    texts = k.rewrite(texts, r"^([-+( $£€]*)([.,]\d)", r"\10\2")
    frames = k.rewrite(texts, _DIGITS, "0").dictionary_encode()
    return texts, frames.indices, [_parse(each, listed) for each in frames.dictionary.to_pylist()]


def _parse(frame: str, listed: Mapping[str, int]) -> _Marks | None:
    factors = {mark.casefold(): factor for mark, factor in listed.items()}
    if factors.get(frame.casefold()) == 0:
        return _Marks(0, Shape(percent=None, accounting=True))
    frame = re.sub(r"\$\s(?=[A-Z]{2}\b)", "$", frame.translate(_PLAIN_MARKS))
    symbols = re.findall(_SYMBOL, frame)
    if len(symbols) == 2 and all(map(_is_currency, symbols)):  # In `$5 USD` the code says which.
        codes = [each for each in symbols if re.fullmatch("[A-Z]{3}", each)]
        symbols = codes if codes and {*symbols} & set("$£€¥") else symbols
    given = [factors[each.casefold()] for each in symbols if factors.get(each.casefold())]
    currencies = [each for each in symbols if not factors.get(each.casefold())]
    form = re.sub(rf"{_SYMBOL}|\s", "", frame)
    percent = bool(re.fullmatch(r"[^%]*0[^%]*%[^%]*|[-+(]?%[-+]?0\)?", form))
    form = form.replace("%", "") if percent else form
    if form not in _SIGNS or len(currencies) + percent > 1:
        return None
    is_joined = False
    for each in currencies:
        is_joined = each[0].isascii() and each.strip(".").isalpha() and f"{each}0" in frame
        is_code = is_joined and each.removesuffix(".") not in _WORDS
        if is_code or not _is_currency(each) or any(map(_is_currency, listed)):
            return None
        # A part number or a size looks the same: `1002-R`, `40R`.
        is_joined |= bool(re.search(r"0-?[A-Z]+\b|\b[A-Z]+-0", frame))
    # Nothing says whether `-5 DR` is a debit or its reversal.
    sides = [each for each in symbols if each not in currencies and not _is_currency(each)]
    if len(sides) + (form not in ("0", "-")) > 1:
        return None
    shape = Shape(
        currencies=tuple(currencies),
        percent=None if form == "-" else percent,
        plus=form == "+0",
        dash=form == "-",
        accounting=bool(symbols) or form in ("(0)", "0-", "0+"),
    )
    return _Marks(_SIGNS[form] * math.prod(given), shape, is_joined)


def _is_currency(symbol: str) -> bool:
    if signs := [each for each in symbol if unicodedata.category(each) == "Sc"]:
        # Beside 1.25, `50¢` is not 50.
        return signs[0] != "¢" and symbol.replace(signs[0], "", 1) in _COUNTRIES
    if re.fullmatch("[A-Z]{3}", symbol):
        from babel.numbers import is_currency

        return is_currency(symbol)
    return symbol.removesuffix(".") in _WORDS


def _hundredths(plain: pa.Array) -> pa.Array:
    return k.rewrite(k.join("00", plain), r"^(\d*)(\d\d)(?:\.|$)", r"\1.\2")


def as_numbers(texts: pa.Array, point: str, amount_marks: Mapping[str, int]) -> pa.Array:
    """Read texts as floats, for a rough look at a table. A text that is no amount gives NULL.

    `point` is the decimal mark, and `amount_marks` is the source's option of that name.
    """
    number = partial(numbers.normalize, point=point, grouping=None, declared=True)
    plain = normalize(texts, number, amount_marks, declared=True)
    return k.only(plain, k.matches(plain, _FINITE)).cast(pa.float64())
