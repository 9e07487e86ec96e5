"""Profiles tables, and finds the options that they need to be read correctly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from starloom import (
    DataError,
    FileSource,
    LayoutOptions,
    Profile,
    SourceError,
    SourceOffline,
    StarloomError,
    names,
)
from starloom_wizard.sources.listing import Entry
from starloom_wizard.sources.probe import Probe, without_location
from starloom_wizard.table import ISO_DATE, ISO_TIMESTAMP, Table
from starloom_wizard.words import MONEY, has

_NULL_TEXTS = ("NULL", "null", "\\N")
_SIDES = {"debit", "credit"}
_MOST_ROWS, MOST_CELLS = 200_000, 2_000_000
_AMBIGUOUS = re.compile(
    r"The column '(.*)' (has (?:dates|numbers) .*)\. Set (.*) on the source, or declare", re.DOTALL
)
_ENVELOPE = re.compile(r"read as one row\..* set `records: (.*)`")


def profile_tables(
    probe: Probe, entries: list[Entry], rows: int | None
) -> tuple[list[Table], dict[Entry, StarloomError]]:
    """Return the tables that can be read, and the error of each that cannot."""
    tables, failures = [], dict[Entry, StarloomError]()
    for entry in entries:
        try:
            table = profile_table(probe, entry.name, entry.read_options, rows)
            table.files = len(entry.members)
            table.notes += entry.notes
            _refuse_plain_text(entry, table)
            _read_nulls(probe, table)
            _read_exactly(probe, table)
            tables.append(table)
        except SourceOffline:
            raise
        except (DataError, SourceError) as error:
            failures[entry] = error
    return tables, failures


def profile_table(probe: Probe, name: str, read_options: dict[str, Any], rows: int | None) -> Table:
    notes: list[str] = []
    profile = _profile(probe, read_options, rows, notes)
    type_ = probe.type_of(read_options["source"])
    if profile.is_sample and not rows and (type_.takes_sql or issubclass(type_, FileSource)):
        more = min(_MOST_ROWS, MOST_CELLS // len(profile.columns))
        if more > len(profile.rows):
            profile = _profile(probe, read_options, more, notes)
    return Table(name, read_options, profile, type_.sparse, notes)


def warnings_of(table: Table) -> list[str]:
    return [without_location(each.message) for each in table.profile.warnings if each.pipeline]


def _profile(
    probe: Probe, read_options: dict[str, Any], rows: int | None, notes: list[str]
) -> Profile:
    """Profile a table, adding each option that a message advises and that needs no guess."""
    while True:
        try:
            profile = probe.profile(read_options, rows)
        except DataError as error:
            ambiguous = _AMBIGUOUS.search(error.message)
            if ambiguous and ambiguous[1] not in read_options.setdefault("types", {}):
                column, problem, option = ambiguous.groups()
                read_options["types"][column] = "text"
                notes.append(
                    f"'{column}' {problem}, so it stays text. Set {option} on the source, and "
                    "take the column out of `types`."
                )
            elif "`on_bad_row: reject`" in error.message and "on_bad_row" not in read_options:
                read_options["on_bad_row"] = "reject"
                notes.append(
                    "Some rows cannot be read, so a run stops and shows them. Correct them, or set "
                    "`on_bad_row: reject` to leave them out."
                )
            else:
                raise
        else:
            found = next(
                filter(None, (_ENVELOPE.search(w.message) for w in profile.warnings)), None
            )
            if not found or "records" in read_options.get("options", {}):
                return profile
            read_options.setdefault("options", {})["records"] = found[1]


def _profile_again(probe: Probe, table: Table) -> None:
    rows = len(table.rows) if table.is_sample else MOST_CELLS
    table.profile = _profile(probe, table.read_options, rows, table.notes)


def _refuse_plain_text(entry: Entry, table: Table) -> None:
    is_ragged = "on_bad_row" in table.read_options
    if entry.members[0].lower().endswith(".txt") and (is_ragged or len(table.columns) == 1):
        raise SourceError("It seems to be text, and not a table.")


def _read_nulls(probe: Probe, table: Table) -> None:
    """Set `null_values` for grid formats, which have no other way to write NULL.

    `NA` is never assumed, because it may be Namibia. After a sample, all the usual texts are set,
    because any of them may come later and turn a column of numbers into text.
    """
    source = table.read_options["source"]
    if issubclass(probe.type_of(source), LayoutOptions):
        texts = [table.rows[name] for name, type_ in table.types.items() if type_.kind == "text"]
        found = [t for t in _NULL_TEXTS if any(pc.index(each, t).as_py() >= 0 for each in texts)]
        wanted = _NULL_TEXTS if table.is_sample else found
        known = probe.options_of(source).get("null_values") or []
        if wanted and not isinstance(known, dict):
            known = known if isinstance(known, list) else [known]
            table.read_options.setdefault("options", {})["null_values"] = [*known, *wanted]
            if found:
                _profile_again(probe, table)


def _read_exactly(probe: Probe, table: Table) -> None:
    """Declare better types for money that came as floats or with one place, and for text dates."""
    declared = table.read_options.get("types", {})
    better = {n: type_ for n, type_ in _better_types(table) if not names.find(n, declared)}
    if better and not table.is_sample:
        read_options = table.read_options | {"types": declared | better, "on_bad_row": "fail"}
        with suppress(DataError):
            table.profile = probe.profile(read_options, MOST_CELLS)
            table.read_options["types"] = read_options["types"]


def _better_types(table: Table) -> Iterator[tuple[str, str]]:
    for name, type_ in table.types.items():
        if type_.kind == "float" and has(name, MONEY):
            texts = table.rows[name].cast(pa.string())
            if places := next((n for n in (2, 4) if _has_at_most(n, texts)), None):
                yield name, f"decimal(18,{places})"
        elif type_.kind == "decimal" and type_.scale == 1 and has(name, MONEY | _SIDES):
            yield name, "decimal(18,2)"  # A workbook drops the zero of 350.50.
        elif table.all_match(name, ISO_DATE):
            yield name, "date"
        elif table.all_match(name, ISO_TIMESTAMP):
            yield name, "timestamp"


def _has_at_most(places: int, numbers: pa.ChunkedArray) -> bool:
    pattern = rf"^-?\d{{1,11}}(\.\d{{1,{places}}})?$"
    return bool(pc.all(pc.match_substring_regex(numbers, pattern)).as_py())
