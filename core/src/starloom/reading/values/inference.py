"""Finds a column's type, and its notation in each file, from the values of all the files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import pyarrow as pa

from starloom import names
from starloom.datatypes import TEXT, DataType
from starloom.errors import DataError
from starloom.reading.options import NO_OPTIONS, ValueOptions
from starloom.reading.values import notations
from starloom.reading.values.evidence import SHORT_YEAR, Conventions, Evidence, Place
from starloom.reading.values.interpreter import Interpreter
from starloom.reading.values.shape import Shape
from starloom.redactor import MASK


@dataclass(frozen=True)
class ValueOrigin:
    """A file or a table, which may write values in its own way."""

    place: Place
    options: ValueOptions


@dataclass(frozen=True)
class StoredEvidence:
    """What earlier loads have found out about a column."""

    evidence: Mapping[Place, Evidence] = field(default_factory=dict)
    """The evidence of the files and tables whose stored rows stay."""
    published: Shape | None = None
    """The shape that was inferred before. If that is not text, the column does not become text."""
    may_change_family: bool = False
    """Whether an edit, such as of `date_format`, may explain a change from numbers to dates."""
    least: Shape = field(default_factory=Shape)
    """What the type must hold in any case."""
    readings: Mapping[str, str] = field(default_factory=dict)
    """The notation to use for each source's code, when only a part of the source is read."""


class Inference:
    """Infers one column's type. If the type is declared, it tracks only the notations and the marks
    of amounts."""

    def __init__(
        self, name: str, declared: DataType | None, is_key: bool, past: StoredEvidence
    ) -> None:
        self._name, self._declared, self._is_key, self._past = name, declared, is_key, past
        is_typed = past.published and past.published.type != TEXT and not declared
        self._typed_past = past.published if is_typed else None
        self.required = None if past.may_change_family else self._typed_past
        """The shape that a value must be able to join, or else it is bad."""
        self.changes = 0
        """How often values that were read earlier have turned out to need another notation."""
        self._options = NO_OPTIONS
        self._interpreters: dict[Place, Interpreter] = {}
        self._notations: dict[str, list[notations.Notation]] = {}
        """For each source's code, the notations that its options allow."""
        self._noted: dict[Place, Shape] = {}
        self._likely = dict(past.readings)
        """For each source's code, the notation that its next file is likely to have."""
        self._has_blank_text = False
        self.needed = self._merged_shape()
        """What the values need so far. Unlike `shape`, it is text only if no later value can change
        that."""

    @property
    def shape(self) -> Shape:
        shape = self.needed
        if shape.kind == "null" and self._past.published:
            return self._past.published
        if self.required:
            if not (shape.maybe_code or shape.plus or shape.dash or shape.quoted):
                return shape
            return replace(shape, maybe_code=False, plus=False, dash=False, quoted=False)
        if shape.is_undecided:
            return shape
        is_text = shape.type == TEXT or (shape.kind == "null" and self._has_blank_text)
        return Shape("text") if is_text else shape

    @property
    def type(self) -> DataType:
        return self._declared or self.shape.type

    @property
    def stored_shape(self) -> Shape | None:
        """The shape to store for the next load, if it needs one."""
        if self._declared:
            return self.needed if self._declared.is_number and self.needed.accounting else None
        return self.shape

    @property
    def evidence(self) -> dict[Place, Evidence]:
        """The evidence of each file. A text column has none, as its later files are not
        examined."""
        if (self._declared or self.shape).kind == "text":
            return {}
        found = dict(self._past.evidence)
        for place, shape in self._noted.items():
            found[place] = self.joined(found.get(place), Evidence(shape))
        for place, interpreter in self._interpreters.items():
            found[place] = self.joined(found.get(place), interpreter.evidence)
        return found

    @property
    def readings(self) -> dict[str, str]:
        """The notation of each source's code whose files all agree."""
        if self.type == TEXT:
            return {}
        found: dict[str, set[str]] = {}
        for place, each in self.evidence.items():
            found.setdefault(place[0], set()).update(filter(None, [each.shown or each.assumed]))
        return {code: each.pop() for code, each in found.items() if len(each) == 1}

    def reading_of(self, place: Place) -> str | None:
        interpreter = self._interpreters.get(place)
        return interpreter.notation.name if interpreter and interpreter.notation else None

    def joined(self, earlier: Evidence | None, later: Evidence) -> Evidence:
        if earlier is None:
            return later
        shown = later.shown or earlier.shown
        return Evidence(
            self._widened(earlier.shape, later.shape),
            shown,
            None if shown else later.assumed or earlier.assumed,
            not shown and (later.has_comma or earlier.has_comma),
        )

    def note(self, origin: ValueOrigin, shape: Shape) -> None:
        """Record the shape of a typed array or, in a declared column, the marks of some amounts."""
        self._options = origin.options
        self._noted[origin.place] = self._noted.get(origin.place, Shape()) | shape
        self.needed = self._widened(self.needed, shape)

    def read(self, texts: pa.Array, kinds: pa.Array | None, origin: ValueOrigin) -> pa.Array:
        """Return the values, either typed or as canonical text with NULL for each that fails."""
        self._options, interpreter = origin.options, self._interpreter(origin)
        values = interpreter.read(texts, kinds)
        self.changes += interpreter.has_changed
        if not self._declared:
            self.needed = self._widened(self.needed, interpreter.shape)
        if interpreter.notation and not interpreter.rivals and not self._past.readings:
            self._likely[origin.place[0]] = interpreter.notation.name
        self._has_blank_text |= self.needed.kind == "null" and texts.null_count < len(texts)
        if self.required and self.type == TEXT:
            raise self._misfit_error(self.required.type)
        return values

    def settle(self, conventions: Conventions) -> None:
        """Choose a notation for each file whose own values leave it open."""
        for place, interpreter in self._interpreters.items():
            if (evidence := interpreter.evidence).assumed:
                interpreter.prefer(self._choice(conventions, place, evidence) or evidence.assumed)
                self.changes += interpreter.has_changed
        self.needed = self._merged_shape()
        if self.type == TEXT and self._typed_past and not self.required:
            # The edit explains no other type, so the values that made it text are bad.
            self.required, self._interpreters, self._noted = self._typed_past, {}, {}
            self.needed = self._merged_shape()
            self.changes += 1

    def read_otherwise(self, conventions: Conventions) -> list[Place]:
        """Return the places whose stored rows would now be read in another notation."""
        return [
            place
            for place, each in self._past.evidence.items()
            if each.assumed and self.type != TEXT
            if each.assumed != self._choice(conventions, place, each)
        ]

    def check_settled(self, conventions: Conventions, is_sensitive: bool) -> None:
        """Raise an error if a notation is still ambiguous, so that we never guess."""
        if self.type.kind == "text":
            return
        if len(self.needed.currencies) > 1:
            raise self._currencies_error()
        for place, interpreter in self._interpreters.items():
            evidence, where = interpreter.evidence, f" in {place[2]}" if place[2] else ""
            if evidence.shown == SHORT_YEAR:
                raise self._ambiguity_error(
                    f"has dates with two-digit years{where}", '`date_format`, as in "%d/%m/%y"'
                )
            if not evidence.assumed or self._choice(conventions, place, evidence):
                continue
            shown = (MASK if is_sensitive else str(interpreter.disputed_text)) + where
            if self.type.is_moment:
                raise self._ambiguity_error(
                    f"has dates such as {shown}, and none that shows whether the day or the month "
                    "is first",
                    '`date_format` to "%d/%m/%Y" or "%m/%d/%Y"',
                )
            raise self._ambiguity_error(
                f"has numbers such as {shown}, and none that shows whether that mark separates "
                "decimals or thousands",
                '`decimal_separator` to "." or ","',
            )

    def _widened(self, shape: Shape, other: Shape) -> Shape:
        return notations.widened(shape, other, self._options)

    def _merged_shape(self) -> Shape:
        shapes = {self._past.least, *(each.shape for each in self._past.evidence.values())}
        if self._declared:
            shapes = {Shape(currencies=s.currencies, accounting=s.accounting) for s in shapes}
        else:
            shapes |= {each.shape for each in self._interpreters.values()}
        return reduce(self._widened, sorted(shapes | set(self._noted.values()), key=repr))

    def _choice(self, conventions: Conventions, place: Place, evidence: Evidence) -> str | None:
        """Choose a file's notation. `1,234` is always ambiguous, and `1.234` is if it is money."""
        assert evidence.assumed
        may_be_plain = not (evidence.has_comma or self.needed.currencies)
        chosen = conventions.choose(place, self._name, evidence.assumed, may_be_plain)
        return self._past.readings.get(place[0]) or chosen

    def _interpreter(self, origin: ValueOrigin) -> Interpreter:
        place = origin.place
        if place not in self._interpreters:
            earlier = self._past.evidence.get(place)
            if place[0] not in self._notations:
                self._notations[place[0]] = notations.notations_for(origin.options, self._declared)
            self._interpreters[place] = Interpreter(
                origin.options,
                self._notations[place[0]],
                declared=self._declared,
                published=self.required,
                like=self.needed,
                shown=earlier.shown if earlier else None,
                is_key=self._is_key and not self._declared,
            )
            self._interpreters[place].prefer(self._likely.get(place[0], ""))
        return self._interpreters[place]

    def _misfit_error(self, published: DataType) -> DataError:
        """Return the error for values that each fit the published type, but not all together."""
        if len(self.needed.currencies) > 1:
            return self._currencies_error()
        if self._is_key and self.needed.padded_scale:
            return DataError(
                f"It is {published}, in which keys such as 1.1 and 1.10 are the same. Declare it "
                "in `types`: as text if they differ, or as a decimal if not."
            )
        return DataError(
            f"It is {published}, and no such type holds all its values as they are written now. "
            "Correct them, or give it a type in `types`."
        )

    def _currencies_error(self) -> DataError:
        currencies = self.needed.currencies
        example = ", ".join(f'"{each}": 1' for each in currencies)
        return self._ambiguity_error(
            f"has amounts in {names.listed(currencies)}", f"`amount_marks: {{{example}}}`"
        )

    def _ambiguity_error(self, finding: str, option: str) -> DataError:
        return DataError(
            f"The column '{self._name}' {finding}. Set {option} on the source, or declare the "
            "column as text in `types`."
        )
