"""The options that say where a table stands in a grid of cells."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from starloom import ListOf, Options, Value

_NAMES = {"type": ["array", "string", "number"], "items": {"type": ["string", "number"]}}
_ROW_NUMBERS = {"type": ["integer", "array"], "items": {"type": "integer"}}


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _header(given: Any) -> Literal["auto", False] | list[int]:
    texts = [Value.of(item).text.lower() for item in _as_list(given)]
    if texts in (["auto"], ["true"], ["false"]):
        return False if texts == ["false"] else "auto"
    if not texts or not all(text.isdecimal() and int(text) for text in texts):
        raise ValueError("`header` is auto, false, a row number (from 1) or a list of them.")
    return sorted({int(text) for text in texts})


def _column_names(given: Any) -> list[str] | dict[int, str]:
    if not isinstance(given, dict):
        if None in _as_list(given):
            raise ValueError('YAML reads NULL and null as no value. Write them in quotes: "NULL"')
        return [Value.of(name).text for name in _as_list(given)]
    if not all(str(position).isdecimal() and int(position) for position in given):
        raise ValueError("The keys of `column_names` are positions, counted from 1.")
    return {int(position): Value.of(name).text for position, name in given.items()}


class LayoutOptions(Options):
    """Where the table stands in a grid of cells."""

    harmless_options = frozenset({"*"})

    header: Annotated[
        Literal["auto", False] | list[int],
        PlainValidator(_header),
        WithJsonSchema({"anyOf": [{"enum": ["auto", True, False]}, _ROW_NUMBERS]}),
    ] = Field(
        "auto",
        description="The header's row number, a list of them, or `false`. `auto` finds it below "
        "any titles.",
    )
    header_separator: str = Field(" ", description="Joins the parts of a header of several rows.")
    column_names: Annotated[
        list[str] | dict[int, str] | None,
        PlainValidator(_column_names),
        WithJsonSchema({"anyOf": [_NAMES, {"type": "object"}]}),
    ] = Field(
        None, description="Replaces the header's names. Give a list, or map positions to names."
    )
    skip_footer: int = Field(
        0, ge=0, description="How many rows to leave out at the end. Blank rows do not count."
    )
    stop_at: ListOf[str] = Field(
        [], description="The table ends before the first row whose first value is this text."
    )
    totals: Literal["auto", "drop", "keep"] = Field(
        "auto",
        description="`auto` leaves out proven totals, `drop` also doubtful ones, and `keep` none.",
    )
    fill_down: ListOf[str] = Field([], description="Columns whose blanks repeat the value above.")
