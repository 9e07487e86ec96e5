"""Narrows down the notations of one column in one file or table, as its cells are read."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import permutations

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import DataType
from starloom.reading.cells import CellKind
from starloom.reading.options import ValueOptions
from starloom.reading.values import amounts, kernels as k, moments, numbers
from starloom.reading.values.evidence import POINT, Evidence
from starloom.reading.values.notations import (
    Notation,
    family_of,
    fits,
    joins,
    shape_of,
    widened,
)
from starloom.reading.values.shape import Shape

_NO_VALUES, _TEXT = Shape(), Shape("text")
_PROBE = 32
_CLEAR_LEAD = 10
# This matches Excel's error values, in English and in its translations.
ERROR = r"#(?:N/[ABD]|NV|GETTING_DATA|[¡¿]?[A-ZÀ-Þ][A-ZÀ-Þ/0]+[!?])"


class Interpreter:
    def __init__(
        self,
        options: ValueOptions,
        notations: list[Notation],
        *,
        declared: DataType | None,
        published: Shape | None,
        like: Shape,
        shown: str | None,
        is_key: bool,
    ) -> None:
        """A value is bad if it does not fit the `declared` type, or cannot join values of the
        `published` shape. `like` is the shape of the values in other files. `shown` is the notation
        that earlier rows of this file have proved."""
        self.options = options
        self.declared = declared
        self.has_changed = False
        """Whether the last call showed that values returned earlier were read in the wrong
        notation."""
        self._published, self._like, self._is_key = published, published or like, is_key
        # No value fits two families, unless a given format makes a date of 20250305.
        has_formats = options.date_format or options.timestamp_format
        if published or not (declared or has_formats or like.kind == "null"):
            family = family_of(DataType(self._like.kind))
            notations = [each for each in notations if each.family == family]
        notations = [each for each in notations if each.name == shown] or notations
        self._shapes = dict.fromkeys(notations, _NO_VALUES)
        self._disputed: dict[tuple[str, str], str] = {}
        self._evidence: Evidence | None = None

    @property
    def notation(self) -> Notation | None:
        return next(iter(self._shapes), None)

    @property
    def shape(self) -> Shape:
        return next(iter(self._shapes.values()), _NO_VALUES if self._published else _TEXT)

    @property
    def rivals(self) -> list[Notation]:
        """The other notations of the same family that are still possible."""
        left = list(self._shapes)
        return [other for other in left[1:] if other.family == left[0].family]

    @property
    def disputed_text(self) -> str | None:
        """A text to which two of the remaining notations give different values."""
        pairs = [(self.notation.name, rival.name) for rival in self.rivals if self.notation]
        return next((self._disputed[pair] for pair in pairs if pair in self._disputed), None)

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            self._evidence = self._find_evidence()
        return self._evidence

    def _find_evidence(self) -> Evidence:
        notation, text = self.notation, self.disputed_text
        if notation is None or notation.family not in ("number", "moment"):
            return Evidence(self.shape)
        if text is not None:
            return Evidence(self.shape, assumed=notation.name, has_comma="," in text)
        return Evidence(self.shape, shown=None if self.rivals else notation.name)

    def prefer(self, name: str) -> None:
        """Use this notation instead of its rival, for as long as the values allow it."""
        self.has_changed, self._evidence = False, None
        if self.notation and any(each.name == name for each in self.rivals):
            self.has_changed = (self.notation.name, name) in self._disputed
            ranked = sorted(self._shapes.items(), key=lambda each: each[0].name != name)
            self._shapes = dict(ranked)

    def read(self, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        """Read texts in the best notation. The result is either typed, or is canonical text with
        NULL for each value that fails."""
        before, disputed = self.notation, set(self._disputed)
        self._evidence = None
        values = self._read(texts, kinds)
        now = self.notation
        self.has_changed = bool(before and now and (before.name, now.name) in disputed)
        return values

    def _read(self, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        if self.notation and self.shape.kind == "null" and not self.declared:
            if (values := self._read_quickly(texts, kinds, self._guess(texts))) is not None:
                return values
            if not self._published:
                has_more = len(texts) > _PROBE
                self._probe(texts[:_PROBE], kinds and kinds[:_PROBE], has_more)
        if self.notation is None:
            return pa.nulls(len(texts), pa.string()) if self._published else texts
        if (values := self._read_quickly(texts, kinds, self.shape)) is not None:
            return values
        if kinds is not None:
            return self._read_slowly(texts, kinds)
        distinct = texts.dictionary_encode()
        return self._read_slowly(distinct.dictionary, None).take(distinct.indices)

    def _guess(self, texts: pa.Array) -> Shape:
        """Guess the shape from the first values, if they are in canonical form."""
        assert self.notation
        if self.notation.family != "number":
            return Shape(self._like.kind)
        places = numbers.places(texts.drop_null()[:_PROBE].to_pylist())
        if places is None or self._like.percent:
            return Shape()
        return Shape("decimal" if places else "integer", scale=places)

    def _probe(self, texts: pa.Array, kinds: pa.Array | None, has_more: bool) -> None:
        """Rule out notations on a few values, because their patterns are slow even to compile."""
        is_text = kinds is None or k.greatest(kinds) <= CellKind.STRING
        if self._like.kind == "null" and is_text and self._has_words(texts):
            self._shapes = {each: Shape() for each in self._shapes if each.family == "boolean"}
        if has_more and self.notation:
            self._read_slowly(texts, kinds)

    def _has_words(self, texts: pa.Array) -> bool:
        """Test for words, which rule out numbers and dates. A currency beside a dash does not
        count, nor does any word if `amount_marks` lists one as zero."""
        words = texts.filter(k.matches(texts, r"\D*\pL\D*"))
        others = k.matches(words, rf"\s*{ERROR}\s*|.*[{amounts.DASHES}].*")
        return not (k.every(others) or 0 in self.options.amount_marks.values())

    def _can_cast_directly(self, kinds: pa.Array | None) -> bool:
        """Test whether canonical text means the same in cells of these kinds as in a text file."""
        assert self.notation
        if kinds is None:
            return True
        if self.notation.family == "moment" or self.shape.quoted:
            return k.greatest(kinds) <= CellKind.STRING
        return k.every(pc.equal(kinds, CellKind.PLAIN))

    def _read_quickly(
        self, texts: pa.Array, kinds: pa.Array | None, needed: Shape
    ) -> pa.Array | None:
        """Cast the texts directly if they are in canonical form, as most are. Otherwise return
        None."""
        assert self.notation
        if type_ := self.declared:
            digits = min(type_.whole_digits, numbers.SAFE_FLOAT_DIGITS - type_.scale)
            needed = Shape(type_.kind, digits, type_.scale, inexact_as_float=True)
        if needed.kind == "null" or not self._can_cast_directly(kinds):
            return None
        found, notations = None, [self.notation, *self.rivals]
        if self.notation.family == "number" and not needed.maybe_code and needed.digits >= 0:
            has_written_point = needed.kind != "integer" and (kinds is None or needed.quoted)
            if (
                has_written_point
                and self.shape.kind == "null"
                and needed.scale != 3
                and not self.declared
            ):
                notations = [each for each in notations if each.name == POINT]
            has_points = [each.name for each in notations] == [POINT]
            needs_text = needed.percent is not False or (self._is_key and needed.scale > 0)
            if (has_points or not has_written_point) and not needs_text:
                found = numbers.cast_directly(texts, needed, may_grow=not self.declared)
        elif self.notation.family == "moment" and DataType(needed.kind).is_moment:
            has_formats = self.options.date_format or self.options.timestamp_format
            found = None if has_formats else moments.cast_directly(texts, needed)
        if found is None:
            return None
        values, shape = found
        if not self.declared and texts.null_count < len(texts):
            self._shapes = {each: self._shapes[each] | shape for each in notations}
        return values

    def _read_slowly(self, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        trimmed = pc.utf8_trim_whitespace(texts)
        trimmed = k.only(trimmed, pc.not_equal(trimmed, ""))
        if k.some(pc.starts_with(trimmed, "#")) and k.some(errors := k.matches(trimmed, ERROR)):
            # Error values do not affect the type, so they are bad unless the column is text.
            trimmed = k.only(trimmed, pc.invert(errors))
            self._shapes = {r: s | Shape(maybe_code=True) for r, s in self._shapes.items()}
        if trimmed.null_count == len(trimmed):
            return trimmed
        plains = self._normalize_in_each_notation(trimmed, kinds)
        if self._published:
            for notation, plain in plains.items():
                is_alike = joins(plain, trimmed, self._published, self.options)
                plains[notation] = k.only(plain, is_alike)
        if self.declared or self._published:
            self._keep_those_that_fit_most(plains)
        else:
            complete = [r for r, plain in plains.items() if plain.null_count == trimmed.null_count]
            self._shapes = {each: self._shapes[each] for each in complete}
        if not self.declared:
            self._widen(plains, trimmed, texts, kinds)
        if self.notation is None:
            return pa.nulls(len(texts), pa.string()) if self._published else texts
        self._note_disputes(plains, trimmed)
        plain = plains[self.notation]
        return k.only(plain, fits(plain, self.declared)) if self.declared else plain

    def _normalize_in_each_notation(
        self, texts: pa.Array, kinds: pa.Array | None
    ) -> dict[Notation, pa.Array]:
        """Apply each remaining notation. If a value fits only the first, the others are dropped
        untried."""
        first, *others = self._shapes
        plains = {first: self._normalize(first, texts, kinds)}
        if others and kinds is None and plains[first].null_count == texts.null_count:
            values = texts.drop_null()[:_PROBE].to_pylist()
            if first.distinctive and any(re.fullmatch(first.distinctive, each) for each in values):
                self._shapes, others = {first: self._shapes[first]}, []
        return plains | {each: self._normalize(each, texts, kinds) for each in others}

    def _normalize(self, notation: Notation, texts: pa.Array, kinds: pa.Array | None) -> pa.Array:
        if kinds is None:
            return notation.normalize(texts)
        family = notation.family
        strings_count = self.declared or self._published or family in ("number", "moment", "time")
        is_written = pc.less_equal(kinds, CellKind.STRING if strings_count else CellKind.TEXT)
        if self.declared and family == "moment":  # A `date_format` may explain the number 20250305.
            is_written = pc.or_(is_written, pc.ascii_is_decimal(texts))
        elif self.declared and family == "json":
            is_written = pc.not_equal(kinds, CellKind.JSON)
        is_known = pc.and_not(pc.greater(kinds, CellKind.STRING), is_written)
        if family == "json" or not self.declared:
            is_known = pc.and_(is_known, pc.equal(pc.equal(kinds, CellKind.JSON), family == "json"))
        known = k.only(texts, is_known)
        if not k.some(is_written):
            return known
        return pc.coalesce(known, notation.normalize(k.only(texts, is_written)))

    def _widen(
        self,
        plains: dict[Notation, pa.Array],
        trimmed: pa.Array,
        texts: pa.Array,
        kinds: pa.Array | None,
    ) -> None:
        """Widen each notation's shape by the values that it accepts."""
        for notation in list(self._shapes):
            plain, is_read = plains[notation], plains[notation].is_valid()
            if plain.null_count == len(plain):
                continue
            shape = shape_of(
                plain, k.only(trimmed, is_read), notation.family, self.options.timezone
            )
            if shape and notation.family == "number":
                shape = self._as_written(shape, plain, k.only(texts, is_read), kinds)
            has_floats = kinds is not None and k.some(
                pc.equal(kinds, CellKind.FLOAT).filter(is_read)
            )
            if shape and shape.kind != "text" and has_floats:
                shape = replace(shape, kind="float")
            if shape:
                self._shapes[notation] = widened(self._shapes[notation], shape, self.options)
            else:
                del self._shapes[notation]

    def _as_written(
        self, shape: Shape, plain: pa.Array, texts: pa.Array, kinds: pa.Array | None
    ) -> Shape:
        """Add to the shape of some numbers what their original text shows, such as a currency."""
        options = self.options
        if kinds is not None:
            is_asked = options.decimal_separator or options.thousands_separator
            has_strings = k.some(pc.equal(kinds, CellKind.STRING).filter(texts.is_valid()))
            shape = replace(shape, quoted=has_strings and not is_asked)
            plain = k.only(plain, pc.less_equal(kinds, CellKind.STRING))
        if self._is_key and plain.null_count < len(plain):
            shape = numbers.as_key(shape, plain)
        return amounts.marked(shape, texts, options.amount_marks)

    def _keep_those_that_fit_most(self, plains: dict[Notation, pa.Array]) -> None:
        """Narrow the notations of a column in which bad values are expected.

        The notation that accepts the most values wins. In a tie, the first value that only some
        accept decides. If two notations give different values, a narrow lead is not enough.
        """
        best = min(plains.values(), key=lambda plain: plain.null_count)

        def is_close(plain: pa.Array) -> bool:
            own, lead = (
                pc.sum(pc.and_not(one.is_valid(), other.is_valid())).as_py()
                for one, other in ((plain, best), (best, plain))
            )
            return lead <= own or (lead < _CLEAR_LEAD * own and k.some(pc.not_equal(plain, best)))

        self._shapes = {r: s for r, s in self._shapes.items() if is_close(plains[r])}
        if any(k.some(pc.not_equal(plains[each], best)) for each in self._shapes):
            return
        while len(self._shapes) > 1:
            valid = {notation: pc.is_valid(plains[notation]) for notation in self._shapes}
            first, *others = valid.values()
            distinctive = [pc.index(pc.xor(first, other), True).as_py() for other in others]
            if max(distinctive) < 0:
                return
            position = min(each for each in distinctive if each >= 0)
            self._shapes = {r: s for r, s in self._shapes.items() if valid[r][position].as_py()}

    def _note_disputes(self, plains: dict[Notation, pa.Array], texts: pa.Array) -> None:
        """Keep one ambiguous text for each pair of notations. One with a comma is preferred,
        because `1,234` is always ambiguous and `1.234` is not."""
        for one, other in permutations(self._shapes, 2):
            disputed = texts.filter(pc.not_equal(plains[one], plains[other]))
            pair = one.name, other.name
            if len(disputed) and "," not in self._disputed.setdefault(pair, disputed[0].as_py()):
                for text in disputed.filter(pc.match_substring(disputed, ","))[:1]:
                    self._disputed[pair] = text.as_py()
