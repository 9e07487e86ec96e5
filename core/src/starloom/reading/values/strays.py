"""Tells real text from numbers or dates that became text because of a few stray values."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import Kind, Obstacle, Strays
from starloom.reading.cells import text_cells
from starloom.reading.options import NO_OPTIONS, ValueOptions
from starloom.reading.values import amounts, kernels as k, numbers
from starloom.reading.values.column import ColumnReader
from starloom.reading.values.inference import ValueOrigin
from starloom.reading.values.interpreter import ERROR
from starloom.reading.values.notations import notations_for

_FEW = 3
_LEAST_SHARE = 0.1
_MOST_KEPT = 1000
_MOST_SHOWN = 40
# These quick tests spare ordinary text the notations, whose patterns are slow to compile.
_CANDIDATES = {
    "number": r"[^\d#]{0,6}\d[^A-Za-z-]*(?:[eE][+-]?\d+)?\D{0,6}",
    "moment": r"(?:\d{4}\W\d\d?\W\d\d?|\d\d?\W+\d\d?\W+\d\d(?:\d\d)?"
    r"|(?:\w+,? )?(?:\d\d?\D{1,3}[A-Za-z]{3,9}|[A-Za-z]{3,9}\.? \d\d?\w*)\W+\d\d(?:\d\d)?)"
    r"(?:\D+\d\d?:.*)?",
    "time": r"\d\d?:\d\d.{0,16}",
    "boolean": r"(?i)true|false",
}
_ANY_CANDIDATE = r".*\d.*|(?i:true|false)"
_CODE = rf"0\d+|[A-Za-z]+[-_/#]?\d[\w /-]*|\d{{5}}-\d{{4}}|\d+[eE]\d+|\+\d{{7,}}|{numbers.CODE}"
_VERSION = r"\d+\.\d\d?\.\d\d?"
_FLAGGED = r"-?\d[\d.,]* ?([a-z]{1,3}|\*+|\[\w+\])"
_BLANK = r"(?i)\W+|n\W?[avd]\W?|nan|null|none|nil|x|tb[acd]|unknown|missing"


@dataclass(frozen=True)
class StrayFinding:
    obstacle: Obstacle | None = None
    strays: Strays | None = None


class TextSurvey:
    """Collects facts about a column that was inferred to be text."""

    def __init__(self, pipeline: str, column: str, options: ValueOptions) -> None:
        self._pipeline, self._column, self._options = pipeline, column, options
        self._has_formats = bool(options.date_format or options.timestamp_format)
        self._counts = Counter[str]()
        """The number of values that fit each family."""
        self._misfits: dict[str, set[str]] = {family: set() for family in _CANDIDATES}
        """For each family, a few values that do not fit it."""
        self._total = 0
        self._has_codes = self._has_fractions = self._has_negatives = False
        self._values = pa.array([], pa.string())
        """A sample of the distinct values of each batch."""
        self._reader = ColumnReader(column)
        """This reader is given the values for as long as each one fits some notation."""

    @property
    def misfits(self) -> list[str]:
        return sorted(self._misfits[self._family])

    @property
    def has_typed_values(self) -> bool:
        return any(self._counts.values())

    @property
    def is_conclusive(self) -> bool:
        """Whether further values are unlikely to change the result."""
        if self.has_typed_values:
            return bool(self.misfits) or self._reader.inference.shape.kind == "text"
        return len(self.misfits) > _FEW

    @property
    def width(self) -> int | None:
        """The common length of the values, if all are digits. Such values sort correctly as
        text."""
        widths = pc.unique(pc.binary_length(self._values)).to_pylist()
        is_even = len(widths) == 1 and k.every(pc.ascii_is_decimal(self._values))
        return widths[0] if is_even else None

    def add(self, texts: pa.Array) -> None:
        texts = pc.utf8_trim_whitespace(texts.drop_null())
        texts = texts.filter(pc.not_equal(texts, ""))
        if k.some(pc.starts_with(texts, "#")):
            texts = texts.filter(pc.invert(k.matches(texts, ERROR)))
        if not len(texts):
            return
        values, counts = texts.value_counts().flatten()
        is_code = k.matches(values, _CODE)
        self._total += len(texts)
        self._has_codes |= k.some(is_code)
        self._values = pa.concat_arrays([self._values, values[:_MOST_KEPT]])
        is_candidate = pc.and_not(k.matches(values, _ANY_CANDIDATE), is_code)
        for family, misfits in self._misfits.items():
            others = values
            if self._has_formats or k.some(is_candidate):
                fits = self._fits(values, family)
                self._counts[family] += pc.sum(counts.filter(fits), min_count=0).as_py()
                others = values.filter(pc.invert(fits))
            misfits.update(others[: _FEW + 1].to_pylist())
        if not self.misfits:
            self._reader.read(text_cells(values), ValueOrigin(("", "", None), self._options))

    def typed_among(self, texts: pa.Array) -> set[str]:
        """Return the texts that could be numbers, dates, times or booleans."""
        texts = texts.drop_null()
        if not self._has_formats:
            texts = texts.filter(k.matches(pc.utf8_trim_whitespace(texts), _ANY_CANDIDATE))
        if not len(texts):
            return set()
        values = pc.utf8_trim_whitespace(texts)
        masks = [self._fits(values, family) for family in _CANDIDATES]
        return {text for mask in masks for text in texts.filter(mask).to_pylist()}

    def verdict(self, is_key: bool, is_sensitive: bool) -> StrayFinding:
        obstacle: Obstacle | None = None
        if self.misfits or not self.has_typed_values:
            obstacle = "words"
        elif self._reader.inference.shape.kind == "text":
            obstacle = "mixture"
        is_harmless = self._is_plain_text if obstacle == "words" else self._is_sound(is_key)
        if is_harmless or self._family == "boolean":
            return StrayFinding(obstacle)
        option, examples = self._cause(obstacle)
        shown = () if is_sensitive else tuple(each[:_MOST_SHOWN] for each in examples[:_FEW])
        return StrayFinding(
            obstacle, Strays(self._pipeline, self._column, self._kind, option, shown)
        )

    @property
    def _family(self) -> str:
        return max(_CANDIDATES, key=lambda family: self._counts[family])

    @property
    def _kind(self) -> Kind:
        if self._family == "number":
            return "decimal" if self._has_fractions else "integer"
        return "time" if self._family == "time" else "date"

    @property
    def _is_plain_text(self) -> bool:
        """Whether its words are too many to be strays, or its numbers are codes."""
        if not self.has_typed_values:
            return True
        is_version = k.some(k.matches(self._values, _VERSION)) and self._family == "number"
        if is_version or (self._has_codes and self._kind == "integer" and not self._has_negatives):
            return True
        share = self._counts[self._family] / self._total
        if all(re.fullmatch(_BLANK, each) for each in self.misfits):
            return False
        return share < (_LEAST_SHARE if len(self.misfits) <= _FEW else 0.5)

    def _is_sound(self, is_key: bool) -> bool:
        """Test whether values without strays are codes, or sort correctly as text."""
        if self._family != "number":
            return k.every(k.matches(self._values, r"(\d{4}-\d\d-\d\d|\d\d:).*"))
        return is_key or bool(self.width) or k.every(k.matches(self._values, _CODE))

    def _cause(self, obstacle: Obstacle | None) -> tuple[str, list[str]]:
        """Return the option that would fix the column, and some values to show."""
        if self._options is NO_OPTIONS and self.misfits:
            return "source", self.misfits
        marked = self._values.filter(k.matches(self._values, amounts.DEBIT_OR_CREDIT))
        if len(marked):
            return "amount_marks", marked[:_FEW].to_pylist()
        if self.misfits and all(re.fullmatch(_FLAGGED, each) for each in self.misfits):
            return "flags", self.misfits
        if obstacle == "mixture":
            return self._conflict(self._values)
        return "null_values" if obstacle else "types", self.misfits

    def _fits(self, values: pa.Array, family: str) -> pa.Array:
        """Mark the values that some notation of the family accepts, ignoring DR and CR."""
        if not (family == "moment" and self._has_formats):
            candidates = k.matches(values, _CANDIDATES[family])
            if not k.some(candidates):
                return candidates
            values = k.only(values, candidates)
        if family == "number":
            values = k.rewrite(values, r"(?i)^[CD]R\W*(\d)|(\d)\W*[CD]R\.?$", r"\1\2")
            values = k.only(values, pc.invert(amounts.is_bare_dash(values, {})))
        notations = [each for each in notations_for(self._options, None) if each.family == family]
        plain = pc.coalesce(*(each.normalize(values) for each in notations))
        if family == "number":
            self._has_fractions |= k.some(pc.match_substring(plain, "."))
            self._has_negatives |= k.some(pc.starts_with(plain, "-"))
        return plain.is_valid()

    def _conflict(self, values: pa.Array) -> tuple[str, list[str]]:
        """The values each fit a notation, but not the same one. Return the option that would settle
        that, and an example of each way of writing."""
        ways = {re.sub(r"\d(.*\d)?", "0", each): each for each in values.to_pylist()}
        marks = {re.sub(r"[-+()0\s]", "", way): each for way, each in ways.items()}
        if self._family == "number" and len(marks) > 1:
            return "types" if "%" in marks else "amount_marks", list(marks.values())
        family = [
            each for each in notations_for(self._options, None) if each.family == self._family
        ]
        failed = [values.filter(each.normalize(values).is_null()) for each in family]
        if all(map(len, failed)):
            option = "decimal_separator" if self._family == "number" else "date_format"
            return option, [each[0].as_py() for each in failed[:2]]
        sizes = pc.binary_length(values)
        longest = values[pc.index(sizes, pc.max(sizes)).as_py()].as_py()
        return "sql" if self._family == "number" and len(longest) > 18 else "types", [longest]
