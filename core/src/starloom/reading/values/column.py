"""Types one column of a load, whichever sources and forms its values come in."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_

import pyarrow as pa
import pyarrow.compute as pc

from starloom import names
from starloom.datatypes import TEXT, DataType
from starloom.errors import DataError
from starloom.reading.cells import Kind, as_cells, is_cells, parts_of, plain_text
from starloom.reading.options import ValueOptions
from starloom.reading.values import amounts, arrays, kernels as k, readings
from starloom.reading.values.interpreter import Interpreter
from starloom.reading.values.shape import Shape

_MASK = "***"
_MOST_SHOWN = 80
_DEBIT_OR_CREDIT = r"(?i).*\d\W*[CD]R\.?|[CD]R\W*\d.*"
_MARKS_ADVICE = " Give each mark its sign on the source, as in `amount_marks: {CR: 1, DR: -1}`."
_DASH_ADVICE = ' List a dash in `null_values`, or make it zero with `amount_marks: {"-": 0}`.'


@dataclass(frozen=True)
class Origin:
    """A source, or one of its children: each may spell values in its own way."""

    code: str
    options: ValueOptions


class ColumnReader:
    def __init__(
        self,
        name: str,
        *,
        declared: DataType | None = None,
        zone: str = "UTC",
        sensitive: bool = False,
        is_key: bool = False,
        shape: Shape | None = None,
        preferred: Mapping[str, str] | None = None,
    ) -> None:
        """`shape` and `preferred` (origin → reading) are what an earlier load found."""
        self.name = name
        self.declared = declared
        self.sensitive = sensitive
        self._zone = zone
        self._is_key = is_key
        self._shape = shape or Shape()
        self._marks = Shape(currencies=self._shape.currencies, accounting=self._shape.accounting)
        """What the amounts of a declared column have shown."""
        self._preferred = dict(preferred or {})
        self._interpreters: dict[str, Interpreter] = {}
        self._has_blank_text = False
        self._has_dashes = False

    @property
    def shape(self) -> Shape:
        shape = self._needed
        if shape.is_undecided:
            return shape
        is_text = shape.type == TEXT or (shape.kind == "null" and self._has_blank_text)
        return Shape("text") if is_text else shape

    @property
    def stored_shape(self) -> Shape | None:
        """What a later load needs to know. A declared type leaves only the marks to remember."""
        if self.declared:
            return self._marks if self.declared.is_number and self._marks.accounting else None
        return self.shape

    @property
    def _needed(self) -> Shape:
        """Unlike `shape`, this is text only if no later value can change that."""
        return reduce(or_, (each.shape for each in self._interpreters.values()), self._shape)

    @property
    def type(self) -> DataType:
        return self.declared or self.shape.type

    @property
    def decision(self) -> Hashable:
        """Values that were converted under another decision have to be read again."""
        if self.type == TEXT:
            return TEXT
        unusual = {
            readings.COMMA,
            readings.MONTH_FIRST,
            readings.SHORT_YEAR,
            *self._preferred.values(),
        }
        chosen = {(code, i.reading.name) for code, i in self._interpreters.items() if i.reading}
        return (
            self.type,
            frozenset(each for each in chosen if each[1] in unusual),
            self._marks.accounting and self._has_dashes,
        )

    @property
    def settled(self) -> dict[str, str]:
        """Origin → reading, where the values left only one of its family."""
        if not self.declared and self._needed.is_undecided:
            return self._preferred
        return self._preferred | {
            code: each.reading.name
            for code, each in self._interpreters.items()
            if each.reading and not each.rivals and each.reading.family in ("number", "moment")
        }

    def read(self, array: pa.Array, origin: Origin) -> tuple[pa.Array, pa.Array | None]:
        """The values in the column's type so far and, if any are bad, the reason for each."""
        array = arrays.simplified(array)
        if not is_cells(array) and (values := self._read_typed(array, origin)) is not None:
            return values, None
        texts, kinds = parts_of(array if is_cells(array) else as_cells(array))
        texts = self._without_nulls(texts, kinds, origin.options, is_typed=not is_cells(array))
        problems = None
        if kinds is not None and k.some(errors := pc.equal(kinds, Kind.ERROR)):
            problems = k.join(f"'{self.name}' holds ", k.only(texts, errors), ", not a value.")
            texts = k.only(texts, pc.invert(errors))
        values = self._read_texts(texts, kinds, origin)
        if values.null_count > texts.null_count:
            misfits = self._misfits(texts, values)
            problems = misfits if problems is None else pc.coalesce(problems, misfits)
        is_sound = problems is None or problems.null_count == len(problems)
        return values, None if is_sound else problems

    def check_settled(self, decimal_commas: bool) -> None:
        """Refuse to guess. `1.234` is in doubt only as money, or among `decimal_commas`."""
        if self.type.kind == "text":
            return
        if len(currencies := self._marks.currencies) > 1:
            example = ", ".join(f'"{each}": 1' for each in currencies)
            raise self._unsettled(
                f"has amounts in {names.listed(currencies)}", f"`amount_marks: {{{example}}}`"
            )
        has_currency = bool(currencies or self._needed.currencies)
        for each in self._interpreters.values():
            if each.reading is None or each.reading.name == each.preferred:
                continue
            text = each.disputed_text
            if each.reading.name == readings.SHORT_YEAR:
                raise self._unsettled(
                    "has dates with two-digit years", '`date_format`, as in "%d/%m/%y"'
                )
            if text is None:
                continue
            shown = _MASK if self.sensitive else text
            if each.reading.family == "moment":
                raise self._unsettled(
                    f"has dates such as {shown}, and none that shows whether the day or the month "
                    "is first",
                    '`date_format` to "%d/%m/%Y" or "%m/%d/%Y"',
                )
            if "," in text or decimal_commas or has_currency:
                raise self._unsettled(
                    f"has numbers such as {shown}, and none that shows whether that mark separates "
                    "decimals or thousands",
                    '`decimal_separator` to "." or ","',
                )

    def _unsettled(self, finding: str, option: str) -> DataError:
        return DataError(
            f"The column '{self.name}' {finding}. Set {option} on the source, or declare the "
            "column as text in `types`."
        )

    def _read_typed(self, array: pa.Array, origin: Origin) -> pa.Array | None:
        shape, options = arrays.shape_of(array), origin.options
        if shape is None or (shape.kind == "timestamp" and options.timezone):
            return None
        if shape.kind not in ("binary", "json", "null"):
            if nulls := options.nulls_of(self.name):
                array = k.only(array, pc.invert(pc.is_in(plain_text(array), pa.array(nulls))))
            if options.trim and array.type == pa.string():
                array = pc.utf8_trim_whitespace(array)
        self._shape |= shape
        type_ = self.type
        if array.null_count == len(array):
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

    def _read_texts(self, texts: pa.Array, kinds: pa.Array | None, origin: Origin) -> pa.Array:
        if (self.declared or self._needed).kind == "text":
            length = self.declared and self.declared.length
            return k.only(texts, pc.less_equal(pc.utf8_length(texts), length)) if length else texts
        if origin.code not in self._interpreters:
            preferred = self._preferred.get(origin.code)
            self._interpreters[origin.code] = Interpreter(
                origin.options, self.declared, preferred, self._is_key and not self.declared
            )
        values = self._interpreters[origin.code].read(texts, kinds)
        self._has_blank_text |= self._needed.kind == "null" and texts.null_count < len(texts)
        type_ = self.type
        if type_.kind in ("text", "null"):
            return texts
        if values.type != pa.string():
            return self._cast(values)
        if self.declared and type_.is_number:
            values = self._without_doubtful_dashes(values, texts, origin.options.amount_marks)
        return readings.typed(values, type_, origin.options.timezone or self._zone)

    def _without_doubtful_dashes(
        self, plain: pa.Array, texts: pa.Array, listed: Mapping[str, int]
    ) -> pa.Array:
        """A declared type does not tell whether a dash is zero or a blank, but the marks do."""
        found = amounts.marked(Shape(), k.only(texts, plain.is_valid()), listed)
        self._marks |= Shape(currencies=found.currencies, accounting=found.accounting)
        self._has_dashes |= found.dash
        if found.dash and not self._marks.accounting:
            return k.only(plain, pc.invert(amounts.is_bare_dash(texts, listed)))
        return plain

    def _cast(self, values: pa.Array) -> pa.Array:
        type_ = self.type
        if type_.kind == "float" and not pa.types.is_floating(values.type):
            values = values.cast(pa.string())  # Arrow's direct cast is not correctly rounded.
        elif type_.kind == "decimal" and pa.types.is_integer(values.type):
            values = values.cast(pa.decimal128(38, 0))
        return values.cast(type_.arrow())

    def _without_nulls(
        self, texts: pa.Array, kinds: pa.Array | None, options: ValueOptions, is_typed: bool
    ) -> pa.Array:
        """Empty text stays where the source can tell it from NULL."""
        nulls = options.nulls_of(self.name)
        if options.trim:
            texts = pc.utf8_trim_whitespace(texts)
        if nulls:
            is_null = pc.is_in(pc.utf8_trim_whitespace(texts), pa.array([n.strip() for n in nulls]))
            texts = k.only(texts, pc.invert(is_null))
        if nulls != [] and not is_typed and pc.min(pc.binary_length(texts)).as_py() == 0:
            keep = pc.not_equal(texts, "")
            texts = k.only(
                texts, keep if kinds is None else pc.or_(keep, pc.equal(kinds, Kind.STRING))
            )
        return texts

    def _misfits(self, texts: pa.Array, values: pa.Array) -> pa.Array:
        written = texts if self.type.kind == "text" else pc.utf8_trim_whitespace(texts)
        failed = pc.and_(pc.is_null(values), pc.not_equal(written, ""))
        shown = pa.repeat(_MASK, len(texts)) if self.sensitive else texts
        shown = pc.utf8_slice_codeunits(k.only(shown, failed), 0, _MOST_SHOWN)
        why = ""
        if self.type.kind == "timestamptz":
            why = " (A local time fails too if daylight saving skips or repeats it.)"
        elif self.type.is_number:
            why = pc.if_else(amounts.is_bare_dash(texts, {}), _DASH_ADVICE, "")
            why = pc.if_else(k.matches(written, _DEBIT_OR_CREDIT), _MARKS_ADVICE, why)
        return k.join("'", shown, f"' in '{self.name}' does not fit the type {self.type}.", why)
