"""Converts one column of a load to its type, whichever files and forms its values come in."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from starloom.datatypes import TEXT, DataType
from starloom.reading.cells import CellKind, as_cells, is_cells, parts_of, plain_text
from starloom.reading.options import ValueOptions
from starloom.reading.values import amounts, arrays, kernels as k, misfits, notations
from starloom.reading.values.inference import Inference, StoredEvidence, ValueOrigin
from starloom.reading.values.shape import Shape
from starloom.redactor import MASK


class ReadPhase(Enum):
    """The order in which a batch's columns are read. Those that can find bad rows come first."""

    DECLARED = auto()
    PUBLISHED = auto()
    NEW = auto()


class ColumnReader:
    """Converts the arrays of one column, and infers its type unless that is declared."""

    def __init__(
        self,
        name: str,
        *,
        declared: DataType | None = None,
        zone: str = "UTC",
        sensitive: bool = False,
        is_key: bool = False,
        past: StoredEvidence | None = None,
    ) -> None:
        self.name = name
        self.declared = declared
        self.sensitive = sensitive
        self.inference = Inference(name, declared, is_key, past or StoredEvidence())
        self.is_inferred = False
        """Whether it was given values that the source did not type as text."""
        self.is_declared_text = False
        """Whether the source stores the column as text, although it gives cells."""
        self._zone = zone
        self._has_dashes = False

    @property
    def type(self) -> DataType:
        return self.inference.type

    @property
    def phase(self) -> ReadPhase:
        if self.declared:
            return ReadPhase.DECLARED
        return ReadPhase.PUBLISHED if self.inference.required else ReadPhase.NEW

    @property
    def decision(self) -> Hashable:
        """Identifies how values are converted now. If it changes, earlier values must be read
        again."""
        if (type_ := self.type) == TEXT:
            return TEXT
        return type_, self.inference.changes, self._has_dashes and self.inference.needed.accounting

    def read(self, array: pa.Array, origin: ValueOrigin) -> tuple[pa.Array, pa.Array | None]:
        """Return the values in the column's current type and, if any are bad, the reason for
        each."""
        if is_typed := not is_cells(array):
            array = arrays.simplified(array)
            is_typed = not is_cells(array)
        if is_typed and (values := self._read_typed(array, origin)) is not None:
            return values, None
        self.is_inferred |= not is_typed
        texts, kinds = parts_of(as_cells(array) if is_typed else array)
        texts = self._without_nulls(texts, kinds, origin.options, is_typed)
        problems = None
        if kinds is not None and k.some(errors := pc.equal(kinds, CellKind.ERROR)):
            problems = k.join(f"'{self.name}' holds ", k.only(texts, errors), ", not a value.")
            texts = k.only(texts, pc.invert(errors))
        values = self._read_texts(texts, kinds, origin)
        if values.null_count > texts.null_count:
            reasons = self._reasons(k.only(texts, pc.is_null(values)), origin.options)
            problems = reasons if problems is None else pc.coalesce(problems, reasons)
        is_sound = problems is None or problems.null_count == len(problems)
        return values, None if is_sound else problems

    def _read_typed(self, array: pa.Array, origin: ValueOrigin) -> pa.Array | None:
        """Convert an array that the source has typed. Return None if it must be read as text."""
        shape, options, required = arrays.shape_of(array), origin.options, self.inference.required
        if shape is None or (shape.kind == "timestamp" and options.timezone):
            return None
        if shape.kind not in ("binary", "json", "null"):
            if nulls := options.nulls_of(self.name):
                array = k.only(array, pc.invert(pc.is_in(plain_text(array), pa.array(nulls))))
            if options.trim and array.type == pa.string():
                array = pc.utf8_trim_whitespace(array)
        is_empty = array.null_count == len(array)
        if required and not is_empty and (required | self.inference.needed | shape).type == TEXT:
            return None  # Only its values can tell which of them are bad.
        self.is_inferred |= shape.kind not in ("text", "null")
        if not (self.declared or (required and is_empty)):
            self.inference.note(origin, shape)
        type_ = self.type
        if is_empty:
            return pa.nulls(len(array), type_.arrow())
        if type_ == TEXT:
            return plain_text(array)
        if self.declared and (
            (shape.type != type_ and array.type != type_.arrow()) or type_.length
        ):
            return None
        if type_.kind == "json" and shape.kind != "json":
            return None
        return self._cast(array)

    def _read_texts(self, texts: pa.Array, kinds: pa.Array | None, origin: ValueOrigin) -> pa.Array:
        if (self.declared or self.inference.needed).kind == "text":
            length = self.declared and self.declared.length
            return k.only(texts, pc.less_equal(pc.utf8_length(texts), length)) if length else texts
        values = self.inference.read(texts, kinds, origin)
        type_ = self.type
        if type_.kind in ("text", "null"):
            return texts
        if values.type != pa.string():
            return self._cast(values)
        if self.phase is not ReadPhase.NEW and type_.is_number:
            values = self._without_doubtful_dashes(values, texts, origin)
        return notations.typed(values, type_, origin.options.timezone or self._zone)

    def _without_doubtful_dashes(
        self, plain: pa.Array, texts: pa.Array, origin: ValueOrigin
    ) -> pa.Array:
        """Reject bare dashes, unless other marks show that these are amounts, where a dash is
        zero."""
        listed = origin.options.amount_marks
        found = amounts.marked(Shape(), k.only(texts, plain.is_valid()), listed)
        if self.declared:
            marks = Shape(currencies=found.currencies, accounting=found.accounting)
            self.inference.note(origin, marks)
        self._has_dashes |= found.dash
        if found.dash and not self.inference.needed.accounting:
            return k.only(plain, pc.invert(amounts.is_bare_dash(texts, listed)))
        return plain

    def _cast(self, values: pa.Array) -> pa.Array:
        type_ = self.type
        if type_.kind == "float" and not pa.types.is_floating(values.type):
            values = values.cast(pa.string())  # Arrow's direct cast is not correctly rounded.
        elif type_.kind == "decimal" and pa.types.is_integer(values.type):
            values = values.cast(pa.decimal128(38, 0))
        return values if values.type == (arrow := type_.arrow()) else values.cast(arrow)

    def _without_nulls(
        self, texts: pa.Array, kinds: pa.Array | None, options: ValueOptions, is_typed: bool
    ) -> pa.Array:
        """Apply `trim` and `null_values`. Empty text becomes NULL unless the source tells them
        apart."""
        nulls = options.nulls_of(self.name)
        if options.trim:
            texts = pc.utf8_trim_whitespace(texts)
        if nulls:
            is_null = pc.is_in(pc.utf8_trim_whitespace(texts), pa.array([n.strip() for n in nulls]))
            texts = k.only(texts, pc.invert(is_null))
        if nulls != [] and not is_typed and k.has_empty(texts):
            keep = pc.not_equal(texts, "")
            texts = k.only(
                texts, keep if kinds is None else pc.or_(keep, pc.equal(kinds, CellKind.STRING))
            )
        return texts

    def _reasons(self, failed: pa.Array, options: ValueOptions) -> pa.Array:
        required = self.inference.required
        type_ = required.type if required else self.type
        written = failed if type_.kind == "text" else pc.utf8_trim_whitespace(failed)
        shown = pa.repeat(MASK, len(failed)) if self.sensitive else failed
        advice = misfits.advice(written, type_, required, options)
        return misfits.reasons(self.name, type_, k.only(shown, pc.not_equal(written, "")), advice)
