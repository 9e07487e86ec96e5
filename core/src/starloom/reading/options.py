"""The options that say how a source writes its values."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from starloom import names
from starloom.plugin.options import ListOf, Options, TimeZone, as_list, checked_by
from starloom.plugin.scalars import Value

STRFTIME_CODES = "YymdebBHIMSfpzaAFT%"
_TEXTS = {"type": ["array", "string", "number"], "items": {"type": ["string", "number"]}}


def _texts(given: Any) -> list[str]:
    if None in as_list(given):
        raise ValueError('YAML reads NULL and null as no value. Write them in quotes: "NULL"')
    return [Value.of(item).text for item in as_list(given)]


def _null_values(given: Any) -> list[str] | dict[str, list[str]]:
    if isinstance(given, dict):
        return {str(column): _texts(values) for column, values in given.items()}
    return _texts(given)


def _strftime(pattern: str) -> str:
    found = re.findall(r"%-?(.?)", pattern.replace("%F", "%Y%m%d").replace("%T", "%H%M%S"))
    codes = set(found)
    if unknown := codes - set(STRFTIME_CODES):
        known = " ".join(f"%{code}" for code in STRFTIME_CODES)
        raise ValueError(f"%{unknown.pop()} is not one of the codes {known}.")
    if not (codes & set("Yy") and codes & set("mbB")):
        raise ValueError(f"'{pattern}' must place the year and the month, as %d/%m/%Y does.")
    for same in ("Yy", "mbB", "de", "HI", *"MSfpz"):
        if sum(code in same for code in found) > 1:
            raise ValueError(f"'{pattern}' places %{same[0]} twice. Months are %m, minutes %M.")
    if codes & set("MSfpz") and not codes & set("HI"):
        raise ValueError(f"'{pattern}' has a part of the time of day, but no hour (%H).")
    return pattern


def _grouping(mark: str) -> str:
    if len(mark) > 1 or mark.isalnum() or mark in ("-", "+", "(", ")"):
        raise ValueError(f"'{mark}' cannot stand between digits. Usual are , . ' and a space.")
    return mark


def _amount_marks(given: Any) -> dict[str, int]:
    if not isinstance(given, dict):
        raise ValueError("`amount_marks` gives each mark its sign, as in {CR: 1, DR: -1}.")
    signs = {str(mark): Value.of(sign).text for mark, sign in given.items()}
    for mark, sign in signs.items():
        if sign not in ("1", "+1", "-1", "0"):
            raise ValueError(f"The sign of '{mark}' must be 1, -1 or 0.")
        if not re.fullmatch(r"\D+" if sign == "0" else r"[^\s\d()+%-]+", mark):
            raise ValueError(f"'{mark}' is no mark. That is one word or symbol, without digits.")
    return {mark: int(sign) for mark, sign in signs.items()}


_DateFormat = Annotated[str, AfterValidator(_strftime)]


class ValueOptions(Options):
    """Options for how values are written. Without them, each column's own values decide."""

    harmless_options = frozenset({"*"})

    null_values: Annotated[
        list[str] | dict[str, list[str]] | None,
        checked_by(
            _null_values, {"anyOf": [_TEXTS, {"type": "object", "additionalProperties": _TEXTS}]}
        ),
    ] = Field(
        None,
        description="Further texts that mean NULL, as one list or a list for each column. With "
        "`[]`, empty text is not NULL either.",
    )
    decimal_separator: Literal[".", ","] | None = Field(
        None, description="The character before the fraction."
    )
    thousands_separator: Annotated[str, AfterValidator(_grouping)] | None = Field(
        None, description='The character between groups of digits. `""` means none.'
    )
    amount_marks: Annotated[
        dict[str, int],
        checked_by(_amount_marks, {"type": "object", "additionalProperties": {"enum": [1, -1, 0]}}),
    ] = Field(
        {},
        description="Gives each mark beside a number its sign, as in `{CR: 1, DR: -1}`. A mark "
        "with 0 stands alone and means zero.",
    )
    date_format: ListOf[_DateFormat] = Field(
        [], description="The format of dates in strftime codes, such as `%d/%m/%Y`."
    )
    timestamp_format: ListOf[_DateFormat] = Field(
        [], description="The format of timestamps in strftime codes."
    )
    timezone: TimeZone | None = Field(None, description="The time zone of times that name none.")
    trim: bool = Field(False, description="Removes the spaces around text.")

    @model_validator(mode="after")
    def _separators_differ(self) -> Self:
        if self.decimal_separator and self.decimal_separator == self.thousands_separator:
            raise ValueError("`decimal_separator` and `thousands_separator` must differ.")
        return self

    def nulls_of(self, column: str) -> list[str] | None:
        """Return the `null_values` that apply to a column, or None if none were given."""
        if isinstance(self.null_values, dict):
            return self.null_values.get(names.find(column, self.null_values) or "")
        return self.null_values


NO_OPTIONS = ValueOptions.model_construct()
"""Stands in for the options of a source that does not have them."""
