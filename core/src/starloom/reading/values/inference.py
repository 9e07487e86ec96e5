"""Finds a column's type, and each file's reading of it, from what all their values show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import pyarrow as pa

from starloom import names
from starloom.datatypes import TEXT, DataType
from starloom.errors import DataError
from starloom.reading.options import NO_OPTIONS, ValueOptions
from starloom.reading.values import readings
from starloom.reading.values.evidence import SHORT_YEAR, Conventions, Evidence, Place
from starloom.reading.values.interpreter import Interpreter
from starloom.reading.values.shape import Shape
from starloom.redactor import MASK


@dataclass(frozen=True)
class Origin:
    """A file or a table, which may spell values in its own way."""

    place: Place
    options: ValueOptions


@dataclass(frozen=True)
class Past:
    """What earlier loads have left."""

    evidence: Mapping[Place, Evidence] = field(default_factory=dict)
    """Of the files and tables whose stored rows stay."""
    published: Shape | None = None
    """Its inferred shape. Unless that is text, the column does not become text."""
    may_change_family: bool = False
    """Whether an edit, such as of `date_format`, may explain a number that becomes a date."""
    least: Shape = field(default_factory=Shape)
    """What the type must hold in any case."""
    readings: Mapping[str, str] = field(default_factory=dict)
    """Code → the reading to take, where only a part of the source is read."""


class Inference:
    """Of a declared column it follows only the readings, and the marks of amounts."""

    def __init__(self, name: str, declared: DataType | None, is_key: bool, past: Past) -> None:
        self._name, self._declared, self._is_key, self._past = name, declared, is_key, past
        is_typed = past.published and past.published.type != TEXT and not declared
        self._typed_past = past.published if is_typed else None
        self.required = None if past.may_change_family else self._typed_past
        """The shape that a value must be able to join, or else it is bad."""
        self.changes = 0
        """How often values that were read earlier have turned out to need another reading."""
        self._options = NO_OPTIONS
        self._interpreters: dict[Place, Interpreter] = {}
        self._noted: dict[Place, Shape] = {}
        self._likely = dict(past.readings)
        """Code → the reading that its next file is likely to have."""
        self._has_blank_text = False
        self.needed = self._of_all()
        """Unlike `shape`, this is text only if no later value can change that."""

    @property
    def shape(self) -> Shape:
        shape = self.needed
        if shape.kind == "null" and self._past.published:
            return self._past.published
        if self.required:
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
        """What a later load needs to know."""
        if self._declared:
            return self.needed if self._declared.is_number and self.needed.accounting else None
        return self.shape

    @property
    def evidence(self) -> dict[Place, Evidence]:
        """Nothing for a column of plain text, whose later files are not looked into."""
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
        """Code → its reading, where all its files agree."""
        found: dict[str, set[str]] = {}
        for place, each in self.evidence.items() if self.type != TEXT else ():
            found.setdefault(place[0], set()).update(filter(None, [each.shown or each.assumed]))
        return {code: each.pop() for code, each in found.items() if len(each) == 1}

    def reading_of(self, place: Place) -> str | None:
        interpreter = self._interpreters.get(place)
        return interpreter.reading.name if interpreter and interpreter.reading else None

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

    def note(self, origin: Origin, shape: Shape) -> None:
        """The shape of a typed array or, in a declared column, the marks of some amounts."""
        self._options = origin.options
        self._noted[origin.place] = self._noted.get(origin.place, Shape()) | shape
        self.needed = self._widened(self.needed, shape)

    def read(self, texts: pa.Array, kinds: pa.Array | None, origin: Origin) -> pa.Array:
        """The values: typed, or in plain spelling and NULL where they fail."""
        self._options, interpreter = origin.options, self._interpreter(origin)
        values = interpreter.read(texts, kinds)
        self.changes += interpreter.has_changed
        if not self._declared:
            self.needed = self._widened(self.needed, interpreter.shape)
        if interpreter.reading and not interpreter.rivals and not self._past.readings:
            self._likely[origin.place[0]] = interpreter.reading.name
        self._has_blank_text |= self.needed.kind == "null" and texts.null_count < len(texts)
        if self.required and self.type == TEXT:
            raise self._cannot_stay(self.required.type)
        return values

    def settle(self, conventions: Conventions) -> None:
        """Choose among the readings that each file has left open."""
        for place, interpreter in self._interpreters.items():
            if (evidence := interpreter.evidence).assumed:
                interpreter.prefer(self._choice(conventions, place, evidence) or evidence.assumed)
                self.changes += interpreter.has_changed
        self.needed = self._of_all()
        if self.type == TEXT and self._typed_past and not self.required:
            # The edit explains no other type, so the values that made it text are bad.
            self.required, self._interpreters, self._noted = self._typed_past, {}, {}
            self.needed = self._of_all()
            self.changes += 1

    def read_otherwise(self, conventions: Conventions) -> list[Place]:
        """The places of stored rows that the evidence would now have read in another way."""
        return [
            place
            for place, each in self._past.evidence.items()
            if each.assumed and self.type != TEXT
            if each.assumed != self._choice(conventions, place, each)
        ]

    def check_settled(self, conventions: Conventions, is_sensitive: bool) -> None:
        """Refuse to guess."""
        if self.type.kind == "text":
            return
        if len(self.needed.currencies) > 1:
            raise self._of_currencies()
        for place, interpreter in self._interpreters.items():
            evidence, where = interpreter.evidence, f" in {place[2]}" if place[2] else ""
            if evidence.shown == SHORT_YEAR:
                raise self._unsettled(
                    f"has dates with two-digit years{where}", '`date_format`, as in "%d/%m/%y"'
                )
            if not evidence.assumed or self._choice(conventions, place, evidence):
                continue
            shown = (MASK if is_sensitive else str(interpreter.disputed_text)) + where
            if self.type.is_moment:
                raise self._unsettled(
                    f"has dates such as {shown}, and none that shows whether the day or the month "
                    "is first",
                    '`date_format` to "%d/%m/%Y" or "%m/%d/%Y"',
                )
            raise self._unsettled(
                f"has numbers such as {shown}, and none that shows whether that mark separates "
                "decimals or thousands",
                '`decimal_separator` to "." or ","',
            )

    def _widened(self, shape: Shape, other: Shape) -> Shape:
        return readings.widened(shape, other, self._options)

    def _of_all(self) -> Shape:
        shapes = {self._past.least, *(each.shape for each in self._past.evidence.values())}
        if self._declared:
            shapes = {Shape(currencies=s.currencies, accounting=s.accounting) for s in shapes}
        else:
            shapes |= {each.shape for each in self._interpreters.values()}
        return reduce(self._widened, sorted(shapes | set(self._noted.values()), key=repr))

    def _choice(self, conventions: Conventions, place: Place, evidence: Evidence) -> str | None:
        """`1.234` is in doubt as money, and `1,234` always."""
        assert evidence.assumed
        may_be_plain = not (evidence.has_comma or self.needed.currencies)
        chosen = conventions.choose(place, self._name, evidence.assumed, may_be_plain)
        return self._past.readings.get(place[0]) or chosen

    def _interpreter(self, origin: Origin) -> Interpreter:
        place = origin.place
        if place not in self._interpreters:
            earlier = self._past.evidence.get(place)
            self._interpreters[place] = Interpreter(
                origin.options,
                declared=self._declared,
                published=self.required,
                like=self.needed,
                shown=earlier.shown if earlier else None,
                is_key=self._is_key and not self._declared,
            )
            self._interpreters[place].prefer(self._likely.get(place[0], ""))
        return self._interpreters[place]

    def _cannot_stay(self, published: DataType) -> DataError:
        """Each value fits, but not all of them together."""
        if len(self.needed.currencies) > 1:
            return self._of_currencies()
        if self._is_key and self.needed.padded_scale:
            return DataError(
                f"It is {published}, in which keys such as 1.1 and 1.10 are the same. Declare it "
                "in `types`: as text if they differ, or as a decimal if not."
            )
        return DataError(
            f"It is {published}, and no such type holds all its values as they are written now. "
            "Correct them, or give it a type in `types`."
        )

    def _of_currencies(self) -> DataError:
        currencies = self.needed.currencies
        example = ", ".join(f'"{each}": 1' for each in currencies)
        return self._unsettled(
            f"has amounts in {names.listed(currencies)}", f"`amount_marks: {{{example}}}`"
        )

    def _unsettled(self, finding: str, option: str) -> DataError:
        return DataError(
            f"The column '{self._name}' {finding}. Set {option} on the source, or declare the "
            "column as text in `types`."
        )
