"""Learns from a file's first rows how it is delimited and where its header is."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import islice

from starloom import DataError
from starloom.files import TOP_ROWS, Header, find_header
from starloom_csv.rows import Dialect, Overlong, Row, read_rows
from starloom_csv.source import CsvSource
from starloom_csv.text import Text

# Where they serve equally well, the earlier wins: values hold commas more often than tabs.
_DELIMITERS = ("\t", ";", "|", ",")
_SEP_LINE = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?[\d.]+(,\d+)?\s*")


@dataclass(frozen=True)
class Top:
    dialect: Dialect
    header: Header
    body: list[Row]
    """The first rows below the header."""
    titles: int
    """How many rows were passed over above it."""

    @property
    def has_trailing_delimiter(self) -> bool:
        """Whether every row has one that the header lacks. If only some do, they are ragged."""
        width = len(self.header.names)
        longer = [row for row in self.body if len(row.fields) >= width]
        return bool(longer) and all(row.fields[width:] == [""] for row in longer)

    @property
    def fit(self) -> tuple[bool, float, int, int]:
        """How well the dialect explains the rows."""
        width = self.header.named
        even = [
            r
            for r in self.body
            if not r.problem
            and len(r.fields) >= width
            and not any(r.fields[len(self.header.names) :])
        ]
        share = (len(even) + 1) / (self.titles + len(self.body) + 1)
        return width > 1, share, -self.titles, width


def read_top(text: Text, options: CsvSource) -> Top:
    """Leaves `text` at the first line below the header."""
    delimiter = options.delimiter
    if first := next(text, ""):
        if declared := _SEP_LINE.fullmatch(first):
            delimiter = delimiter or declared[1]
        else:
            text.put_back([first])
    tops, failure = [], None
    for each in [delimiter] if delimiter else _DELIMITERS:
        if each in (options.quote, options.escape):
            continue
        dialect = Dialect(each, options.quote, options.escape, options.comment)
        outcome = _try(text, dialect, options)
        if isinstance(outcome, Top):
            tops.append(outcome)
        else:
            failure = outcome
    if failure and not any(top.header.named > 1 for top in tops):
        raise failure
    top = max(tops, key=lambda each: each.fit)
    if top.header.named <= 1 and not delimiter:
        top = _single_column(tops)
    last = top.header.last_row
    for row in read_rows(text, top.dialect) if last else ():
        if row.line > last:
            text.put_back(row.lines)
        elif row.line == last and row.problem:
            raise DataError(f"The header, in line {last}: {row.problem}")
        if row.line >= last:
            break
    return top


def _try(text: Text, dialect: Dialect, options: CsvSource) -> Top | DataError:
    """Returns an error that another dialect might not meet, and raises any other."""
    count = TOP_ROWS + (options.header[-1] if isinstance(options.header, list) else 0)
    try:
        with text.rewinding():
            rows = list(islice((r for r in read_rows(text, dialect) if not r.is_blank), count))
    except Overlong as error:
        return error
    try:
        header = find_header([(row.line, row.fields) for row in rows], options)
    except DataError as error:
        return error
    body = [row for row in rows if row.line > header.last_row]
    labels = next((row for row in rows if row.line >= header.last_row), None)
    if labels and not dialect.spaced and dialect.delimiter != " " and _is_spaced(labels, body[:1]):
        return _try(text, replace(dialect, spaced=True), options)
    return Top(dialect, header, body, sum(row.line < header.last_row for row in rows))


def _is_spaced(labels: Row, below: list[Row]) -> bool:
    return (
        any(labels.fields[1:])
        and all(field[:1] in ("", " ") for field in labels.fields[1:])
        and all(any(field[:1] == " " for field in row.fields[1:]) for row in below)
    )


def _single_column(tops: list[Top]) -> Top:
    """A comma in a file of one column makes a ragged row, unless all are numbers like 1,5."""
    plain, *_, with_commas = tops if len(tops) > 1 else tops * 2
    numbers = all(_DECIMAL_COMMA.fullmatch("".join(row.fields)) for row in plain.body)
    return plain if numbers else with_commas
