"""Narrows down the readings of one column, from one source, as its cells go by."""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import DataType
from starloom.reading.cells import Kind
from starloom.reading.options import ValueOptions
from starloom.reading.values import amounts, kernels as k, moments, numbers
from starloom.reading.values.readings import POINT, Reading, fits, readings_for, shape_of
from starloom.reading.values.shape import Shape

_PROBE = 32
# Excel's error values, in English and as its translations write them.
_ERROR = r"#(?:N/[ABD]|NV|GETTING_DATA|[¡¿]?[A-ZÀ-Þ][A-ZÀ-Þ/0]+[!?])"


class Interpreter:
    def __init__(
        self, options: ValueOptions, declared: DataType | None, preferred: str | None, is_key: bool
    ) -> None:
        """`preferred` is the reading that an earlier load settled on."""
        self.options = options
        self.declared = declared
        self.preferred = preferred
        self._is_key = is_key
        readings = sorted(readings_for(options, declared), key=lambda each: each.name != preferred)
        self._shapes = dict.fromkeys(readings, Shape())
        self._disputed: dict[tuple[str, str], str] = {}

    @property
    def reading(self) -> Reading | None:
        return next(iter(self._shapes), None)

    @property
    def shape(self) -> Shape:
        return next(iter(self._shapes.values()), Shape("text"))

    @property
    def rivals(self) -> list[Reading]:
        """The other readings of the same family that are still possible."""
        left = list(self._shapes)
        return [other for other in left[1:] if other.family == left[0].family]

    @property
    def disputed_text(self) -> str | None:
        """A text that two of the remaining readings understand differently."""
        pairs = [(self.reading.name, rival.name) for rival in self.rivals if self.reading]
        return next((self._disputed[pair] for pair in pairs if pair in self._disputed), None)

    def read(self, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        """The values under the best reading: typed, or in plain spelling and NULL where they
        fail."""
        if self.reading and self.shape.kind == "null" and not self.declared:
            self._take_first_look(texts[:_PROBE], kinds and kinds[:_PROBE], len(texts) > _PROBE)
        if self.reading is None:
            return texts
        if self._may_hurry(kinds) and (values := self._read_quickly(texts, self.shape)) is not None:
            return values
        if kinds is not None:
            return self._read_slowly(texts, kinds)
        distinct = texts.dictionary_encode()
        return self._read_slowly(distinct.dictionary, None).take(distinct.indices)

    def _take_first_look(self, texts: pa.Array, kinds: pa.Array | None, has_more: bool) -> None:
        """Rule readings out on a few values. Their patterns are costly even to compile."""
        if kinds is None and self._read_quickly(texts, Shape("integer")) is not None:
            return
        if (kinds is None or k.greatest(kinds) <= Kind.STRING) and self._has_words(texts):
            self._shapes = {each: Shape() for each in self._shapes if each.family == "boolean"}
        if has_more and self.reading:
            self._read_slowly(texts, kinds)

    def _has_words(self, texts: pa.Array) -> bool:
        """A dash may stand beside a currency's letters, and `amount_marks` may list a word."""
        words = texts.filter(k.matches(texts, r"\D*\pL\D*"))
        others = k.matches(words, rf"\s*{_ERROR}\s*|.*[{amounts.DASHES}].*")
        return not (k.every(others) or 0 in self.options.amount_marks.values())

    def _may_hurry(self, kinds: pa.Array | None) -> bool:
        """Whether a plainly spelt value means the same in cells of these kinds as in bare text."""
        assert self.reading
        if kinds is None:
            return True
        if self.reading.family == "moment" or self.shape.quoted:
            return k.greatest(kinds) <= Kind.STRING
        return k.every(pc.equal(kinds, Kind.PLAIN))

    def _read_quickly(self, texts: pa.Array, needed: Shape) -> pa.Array | None:
        """Most columns are plainly spelt, and then no reading has to be tried."""
        assert self.reading
        options = self.options
        if self.declared:
            type_ = self.declared
            digits = min(type_.whole_digits, numbers.SAFE_FLOAT_DIGITS - type_.scale)
            needed = Shape(type_.kind, digits, type_.scale, inexact_as_float=True)
        found = None
        if self.reading.family == "number" and not needed.maybe_code and needed.digits >= 0:
            has_points = self.reading.name == POINT and not self.rivals
            needs_spelling = needed.percent is not False or (self._is_key and needed.scale > 0)
            if (needed.kind == "integer" or has_points) and not needs_spelling:
                found = numbers.quickly(texts, needed)
        elif self.reading.family == "moment" and needed.kind not in ("null", "integer"):
            has_formats = options.date_format or options.timestamp_format
            found = None if has_formats else moments.quickly(texts, needed)
        if found is None:
            return None
        values, shape = found
        if not self.declared and texts.null_count < len(texts):
            self._shapes = {
                each: self._shapes[each] | shape for each in [self.reading, *self.rivals]
            }
        return values

    def _read_slowly(self, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        trimmed = pc.utf8_trim_whitespace(texts)
        trimmed = k.only(trimmed, pc.not_equal(trimmed, ""))
        if k.some(pc.starts_with(trimmed, "#")) and k.some(errors := k.matches(trimmed, _ERROR)):
            # They have no say in the type, so they are bad values unless the column is text.
            trimmed = k.only(trimmed, pc.invert(errors))
            self._shapes = {r: s | Shape(maybe_code=True) for r, s in self._shapes.items()}
        if trimmed.null_count == len(trimmed):
            return trimmed
        plains = {reading: self._respell(reading, trimmed, kinds) for reading in self._shapes}
        if self.declared:
            self._keep_those_that_fit_first(plains)
        else:
            self._keep_those_that_fit_all(plains, trimmed, texts, kinds)
        if self.reading is None:
            return texts
        self._note_disputes(plains, trimmed)
        plain = plains[self.reading]
        return k.only(plain, fits(plain, self.declared)) if self.declared else plain

    def _respell(self, reading: Reading, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        if kinds is None:
            return reading.respell(texts)
        family = reading.family
        strings_count = self.declared or family in ("number", "moment", "time")
        is_written = pc.less_equal(kinds, Kind.STRING if strings_count else Kind.TEXT)
        if self.declared and family == "moment":  # A `date_format` may explain the number 20250305.
            is_written = pc.or_(is_written, pc.ascii_is_decimal(texts))
        elif self.declared and family == "json":
            is_written = pc.not_equal(kinds, Kind.JSON)
        is_known = pc.and_not(pc.greater(kinds, Kind.STRING), is_written)
        if family == "json" or not self.declared:
            is_known = pc.and_(is_known, pc.equal(pc.equal(kinds, Kind.JSON), family == "json"))
        known = k.only(texts, is_known)
        if not k.some(is_written):
            return known
        return pc.coalesce(known, reading.respell(k.only(texts, is_written)))

    def _keep_those_that_fit_all(
        self,
        plains: dict[Reading, pa.Array],
        texts: pa.Array,
        untrimmed: pa.Array,
        kinds: pa.Array | None,
    ) -> None:
        has_floats = kinds is not None and k.some(pc.equal(kinds, Kind.FLOAT))
        for reading, plain in plains.items():
            complete = plain.null_count == texts.null_count
            shape = (
                shape_of(plain, texts, reading.family, self.options.timezone) if complete else None
            )
            if shape and reading.family == "number":
                shape = self._as_written(shape, plain, k.only(untrimmed, texts.is_valid()), kinds)
            if shape and shape.kind != "text" and has_floats:
                shape = replace(shape, kind="float")
            if shape:
                self._shapes[reading] = self._widened(self._shapes[reading], shape)
            else:
                del self._shapes[reading]

    def _as_written(
        self, shape: Shape, plain: pa.Array, texts: pa.Array, kinds: pa.Array | None
    ) -> Shape:
        """The shape of some numbers, with what their spelling tells."""
        options = self.options
        if kinds is not None:
            is_asked = options.decimal_separator or options.thousands_separator
            has_strings = k.some(pc.equal(kinds, Kind.STRING).filter(texts.is_valid()))
            shape = replace(shape, quoted=has_strings and not is_asked)
            plain = k.only(plain, pc.less_equal(kinds, Kind.STRING))
        if self._is_key and plain.null_count < len(plain):
            shape = numbers.as_key(shape, plain)
        return amounts.marked(shape, texts, options.amount_marks)

    def _widened(self, shape: Shape, other: Shape) -> Shape:
        if self.options.timezone and {shape.kind, other.kind} == {"date", "timestamptz"}:
            return Shape("timestamptz")
        return shape | other

    def _keep_those_that_fit_first(self, plains: dict[Reading, pa.Array]) -> None:
        """In a declared column bad values are to be expected, so the earliest telling one
        decides."""
        while len(self._shapes) > 1:
            valid = {reading: pc.is_valid(plains[reading]) for reading in self._shapes}
            first, *others = valid.values()
            telling = [pc.index(pc.xor(first, other), True).as_py() for other in others]
            if max(telling) < 0:
                return
            position = min(each for each in telling if each >= 0)
            self._shapes = {each: Shape() for each, mask in valid.items() if mask[position].as_py()}

    def _note_disputes(self, plains: dict[Reading, pa.Array], texts: pa.Array) -> None:
        """Keeps the first, or the first with a comma: `1,234` is always in doubt, `1.234` not."""
        for one, other in permutations(self._shapes, 2):
            disputed = texts.filter(pc.not_equal(plains[one], plains[other]))
            pair = one.name, other.name
            if len(disputed) and "," not in self._disputed.setdefault(pair, disputed[0].as_py()):
                for text in disputed.filter(pc.match_substring(disputed, ","))[:1]:
                    self._disputed[pair] = text.as_py()
