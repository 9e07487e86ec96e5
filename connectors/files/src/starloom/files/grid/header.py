"""Finds the header among the first rows of a grid, and names the columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from starloom import DataError, names
from starloom.batches import limits
from starloom.files.options import LayoutOptions

TOP_ROWS = 100
"""How many rows, past any that `header` names, `find_header` needs to see."""

_MOST_TITLES = 30
_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/'+TZ-]*[%)]?|true|false", re.IGNORECASE)
_MOST_HEADER_ROWS = 4
_NO_VALUE = re.compile(
    r"\W*|#.*|n[./]?[ad]\.?|nan|null|none|nil|unknown|missing|tb[acd]", re.IGNORECASE
)
_UNIT = re.compile(r"[(\[]?[$€£¥%‰°][)\]]?")
_YEAR = re.compile(r"\b(19|20)\d\d")
_PERIOD = re.compile(
    r"(19|20)\d\d([-/]?\d\d?([-/]\d\d?)?( 00:00:00)?)?|\d\d?[./-](\d\d?[./-])?\d{4}"
)


@dataclass(frozen=True)
class Header:
    """What `find_header` found at the top of a grid."""

    names: list[str]
    """One for each column, nameless ones included."""
    named: int
    """How many columns there are up to the last that has a name."""
    last_row: int
    """The data starts after this row."""
    doubt: str | None = None
    """Why the read must stop, if the header may well be another row."""
    rows: Sequence[Sequence[str]] = ()
    """The cells of its own rows, as they are written."""
    titles: Sequence[Sequence[str]] = ()
    """The filled cells of each row above it."""


@dataclass(frozen=True)
class _Row:
    number: int
    cells: list[str]
    indented: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def extent(self) -> int:
        return max((position for position, cell in enumerate(self.cells, 1) if cell), default=0)


def find_header(top: Iterable[tuple[int, Sequence[str | None]]], layout: LayoutOptions) -> Header:
    """The header of a grid whose first rows, each with its number, are `top`."""
    written = {number: [cell or "" for cell in cells] for number, cells in top}
    if widths := sorted(map(len, written.values())):  # Before any time is spent on the cells.
        limits.check_columns(widths[len(widths) // 2])
    rows = [
        _Row(
            number,
            [" ".join(c.split()) for c in cells],
            any(c and c[0] == " " for c in cells[1:]),
        )
        for number, cells in written.items()
    ]
    rows = [row for row in rows if row.filled]
    doubt = None
    if not rows or layout.header is False:
        labels, last_row = [""] * _width(rows, layout.column_names), 0
    elif layout.header == "auto":
        position = _header_position(rows)
        labels, last_row = rows[position].cells, rows[position].number
        doubt = _doubt(rows, position)
    else:
        labels, last_row = _joined(rows, layout.header, layout.header_separator), layout.header[-1]
    limits.check_columns(len(labels))
    labels = _renamed(labels, layout.column_names) if rows else labels
    named = max(_Row(0, labels).extent, rows[0].extent if rows and layout.header is False else 0)
    own = layout.header if isinstance(layout.header, list) else [last_row]
    return Header(
        names.distinct(labels),
        named,
        last_row,
        doubt,
        rows=[written[number] for number in own if number in written],
        titles=[row.filled for row in rows if row.number < last_row and row.number not in own],
    )


def is_value(text: str) -> bool:
    """Whether it looks like a number, a date or a truth value, and so not like a name."""
    return bool(_VALUE.fullmatch(text))


def _width(rows: list[_Row], given: list[str] | dict[int, str] | None) -> int:
    """Of a table without a header: its first row's, unless that is short of the given names."""
    if isinstance(given, list) and any(len(row.cells) == len(given) for row in rows):
        return max(len(given), len(rows[0].cells))
    return len(rows[0].cells) if rows else 0


def _header_position(rows: list[_Row]) -> int:
    """The last row that could be a header and has only titles above it."""
    for position in range(min(len(rows) - 1, _MOST_TITLES), 0, -1):
        apart = rows[position].number > rows[position - 1].number + 1
        header, above = rows[position], rows[:position]
        if len(rows[0].filled) >= max(header.extent, rows[0].extent):
            continue  # No kind of title is a full row.
        if not _could_be_header(header, apart) or _is_ragged(rows, position, apart):
            continue
        supported = apart or position > 1 or _heads_values(rows, position)
        are_titles = all(_is_title(row, header, supported) for row in above)
        if (
            are_titles
            or _follows_scattered_notes(rows, position)
            or _follows_captions(rows, position)
            or _follows_settings(rows, position)
        ):
            return position
    return 0


def _follows_scattered_notes(rows: list[_Row], position: int) -> bool:
    """Whether a full row of names, with columns of values below, has only rows with gaps above."""
    header, below = rows[position], rows[position + 1 : position + 6]
    if position < 3 or len(below) < 3 or len(set(header.filled)) < header.extent:
        return False
    if any(is_value(cell) for row in rows[: position + 1] for cell in row.filled):
        return False
    columns = zip(*(row.cells for row in below), strict=False)
    of_values = sum(all(map(is_value, column)) for column in columns)
    return of_values > 1 and all(len(row.filled) < header.extent for row in rows[:position])


def _follows_captions(rows: list[_Row], position: int) -> bool:
    """Whether a full row of distinct names, with values below, has only half-empty rows above."""
    header = rows[position]
    return (
        not _is_incomplete(header)
        and _heads_values(rows, position)
        and not any(map(_NO_VALUE.fullmatch, header.filled))
        and all(
            _is_title(row, header, supported=True)
            or (not row.cells[0] and 2 * len(row.filled) <= len(header.filled))
            for row in rows[:position]
        )
        and any(not row.cells[0] for row in rows[:position])
    )


def _follows_settings(rows: list[_Row], position: int) -> bool:
    """Whether names, with values below, have only an export's dates and settings above them."""
    header, above = rows[position], rows[:position]
    is_apart = header.number > above[-1].number + 1
    if not _heads_values(rows, position):
        return False
    if len(header.filled) < 3:  # A report may name only its column of amounts.
        return is_apart and not header.cells[0] and all(row.extent == 1 for row in above)
    if is_apart and all(len(row.filled) < 3 and row.extent < header.extent for row in above):
        return len(above[0].filled) == 1 or any(row.filled[0].endswith(":") for row in above)
    return (
        not _is_incomplete(header)
        and all(map(_is_word, header.filled))
        and all(_is_title(row, header, supported=True) or _has_settings(row) for row in above)
    )


def _has_settings(row: _Row) -> bool:
    values = [cell for cell in row.filled if is_value(cell) and not _PERIOD.fullmatch(cell)]
    return len(row.filled) < row.extent and (row.filled[0].endswith(":") or len(values) > 2)


def _is_incomplete(row: _Row) -> bool:
    """Whether its cells do not give each column a name of its own."""
    return len(set(row.filled)) < row.extent


def _could_be_header(row: _Row, apart: bool) -> bool:
    values = [cell for cell in row.filled if is_value(cell)]
    if len(values) == len(row.filled) and row.cells[0]:
        return False
    counts_up = values == [str(number) for number in range(1, len(values) + 1)]
    are_periods = all(map(_PERIOD.fullmatch, values))
    if len(values) == 1:
        return apart and are_periods and values[0] != row.cells[0]
    return counts_up or are_periods


def _is_ragged(rows: list[_Row], position: int, apart: bool) -> bool:
    """Whether a row is longer than those above it only since a value holds the delimiter."""
    row, above = rows[position], rows[position - 1]
    below = rows[position + 1 : position + 6]
    if apart or len(above.cells) >= row.extent or _heads_values(rows, position):
        return False
    if not below:
        return row.indented or not all(" " in "".join(each.cells) for each in rows[:position])
    return row.indented or len(below[0].cells) <= len(above.cells)


def _is_title(row: _Row, header: _Row, supported: bool) -> bool:
    if len(row.filled) >= len(header.filled) or row.extent >= header.extent:
        return False
    padded = len(row.cells) > row.extent
    first = row.filled[0]
    if len(row.filled) == 1:
        return padded or supported or " " in first
    is_prose = row.indented and not header.indented
    is_note = first.endswith(":") or first.startswith("#") or any(map(is_value, row.filled))
    is_short = 2 * len(row.filled) <= len(header.filled)
    apart = header.number > row.number + 1
    return is_prose or is_note or (is_short and supported and (padded or apart))


def _heads_values(rows: list[_Row], position: int) -> bool:
    """Whether numbers or dates stand below the row's texts, or other numbers below its years."""
    return any(
        (is_value(below) and label and not is_value(label))
        or (is_value(below) and _PERIOD.fullmatch(label) and not _PERIOD.fullmatch(below))
        for row in rows[position + 1 : position + 6]
        for label, below in zip(rows[position].cells, row.cells, strict=False)
    )


def _doubt(rows: list[_Row], position: int) -> str | None:
    header = rows[position]
    if end := _end_of_descriptions(rows, position):
        return (
            f"Rows {rows[position + 1].number} to {end.number} seem to describe the columns, and "
            f"not to be data: {_shown([header, rows[position + 1], end])}. Set `header: "
            f"{end.number}` to start below them, with `column_names` if need be, or `header: "
            f"{header.number}` to load them."
        )
    first, last = _top_of_header(rows, position), _bottom_of_header(rows, position)
    if first < last:
        own = rows[first : last + 1]
        numbers = [row.number for row in own]
        return (
            f"The header may have several rows: {_shown(own)}. Set `header: {numbers}` to join "
            f"them, or name the one row that it is, as in `header: {header.number}`."
        )
    if position == 0 and _may_be_caption(rows):
        return _either(rows[0], rows[1])
    if position == 0:
        has_values = any(map(is_value, header.filled))
        if not has_values or _could_be_header(header, apart=True) or _names_values(rows):
            return None
        return (
            f"The first row has numbers or dates: {_shown(rows[:2])}. Set `header: "
            f"{header.number}` if it is the header, `header: false` if there is none, or else "
            "name the header's row."
        )
    above = rows[position - 1]
    is_apart = header.number > above.number + 1
    is_padded = len(above.cells) > above.extent
    # A lone padded row may be a header that lacks names, and a short one that of ragged rows.
    is_title = position > 1 if is_padded else position == len(rows) - 1
    is_note = above.filled[0].endswith(":") or any(map(is_value, above.filled))
    if is_apart or is_title or is_note or _heads_values(rows, position):
        return None
    return _either(above, header)


def _end_of_descriptions(rows: list[_Row], position: int) -> _Row | None:
    """A time series may have its unit, its source and the like between its name and its periods."""
    below = rows[position + 1 :]
    described = list(takewhile(lambda row: not _YEAR.search(row.cells[0]), below[:_MOST_TITLES]))
    series = below[len(described) :]
    if len(described) < _MOST_HEADER_ROWS - 1 or len(series) < 2:
        return None
    worded = sum(any(map(_is_word, row.cells[1:])) for row in described)
    is_series = all(
        _YEAR.search(row.cells[0]) and row.extent > 1 and not any(map(_is_word, row.cells[1:]))
        for row in series[:5]
    )
    return described[-1] if is_series and 2 * worded >= len(described) else None


def _is_word(cell: str) -> bool:
    return not (is_value(cell) or _NO_VALUE.fullmatch(cell))


def _either(upper: _Row, lower: _Row) -> str:
    return (
        f"The header could be either of two rows: {_shown([upper, lower])}. Set `header: "
        f"{upper.number}` or `header: {lower.number}`."
    )


def _may_be_caption(rows: list[_Row]) -> bool:
    """Whether the first row is half empty, and the second is full of names."""
    return any(
        2 * len(rows[0].filled) < len(row.filled) <= len(rows[0].cells)
        and not (_is_incomplete(row) or any(map(is_value, row.filled)))
        for row in rows[1:2]
    )


def _names_values(rows: list[_Row]) -> bool:
    """Whether the first row is full, and has a word where the second has a number or a date."""
    return not _is_incomplete(rows[0]) and any(
        is_value(below) and not (is_value(label) or _NO_VALUE.fullmatch(label))
        for row in rows[1:2]
        for label, below in zip(rows[0].cells, row.cells, strict=False)
    )


def _top_of_header(rows: list[_Row], position: int) -> int:
    """Rows just above, that were taken for titles, may tell apart columns of the same name."""
    first = position
    while first and _is_incomplete(rows[position]):
        above = rows[first - 1]
        is_note = above.filled[0].endswith(":") or above.extent == 1
        if is_note or above.number + 1 < rows[first].number:
            break
        first -= 1
    return first


def _bottom_of_header(rows: list[_Row], position: int) -> int:
    """Rows just below may have names or units in all the columns that go on with values."""
    header = rows[position]
    widest = max(row.extent for row in rows[position : position + _MOST_HEADER_ROWS])
    lacks_names = len(set(header.filled)) < min(widest, len(header.cells))
    # A cross table names its columns' periods in one row, and its first column in the next.
    if lacks_names and header.cells[0] and any(map(_PERIOD.fullmatch, header.filled)):
        extents = [row.extent for row in rows[position + 1 : position + 3]]
        if len(extents) == 2 and extents[0] == 1 < extents[1]:
            return position + 1
    for last in range(position + 1, min(position + _MOST_HEADER_ROWS, len(rows) - 1)):
        row, below = rows[last], rows[last + 1 : last + 6]
        columns = zip(row.cells, *(each.cells for each in below), strict=False)
        heads = [(head, rest) for head, *rest in columns if all(map(is_value, rest))]
        names = [
            head
            for head, rest in heads
            if _is_word(head)
            or _UNIT.fullmatch(head)
            or (lacks_names and _PERIOD.fullmatch(head) and not any(map(_PERIOD.fullmatch, rest)))
        ]
        if any(is_value(cell) and cell not in names for cell in row.filled):
            break
        # One word in a full row is more likely a stray value.
        if names and (lacks_names or (len(below) > 1 and (len(names) > 1 or not row.cells[0]))):
            return last
    return position


def _shown(rows: list[_Row]) -> str:
    return ", ".join(f"row {row.number} ({' | '.join(row.cells)[:60].strip()})" for row in rows)


def _joined(rows: list[_Row], numbers: list[int], separator: str) -> list[str]:
    """Upper rows are filled rightwards, each cell no further than the one above it reaches."""
    by_number = {row.number: row.cells for row in rows}
    if missing := [number for number in numbers if number not in by_number]:
        raise DataError(f"`header` names row {missing[0]}, which is blank or past the end.")
    width = max(len(by_number[number]) for number in numbers)
    labels, carried = [], [""] * len(numbers)
    for position in range(width):
        cells = [(by_number[number][position:] or [""])[0] for number in numbers]
        first = next((level for level, cell in enumerate(cells) if cell), 0)
        carried = carried[:first] + cells[first:]
        labels.append(separator.join(part for part in carried if part))
    return labels


def _renamed(labels: list[str], given: list[str] | dict[int, str] | None) -> list[str]:
    by_position = dict(enumerate(given, 1)) if isinstance(given, list) else given or {}
    too_few = isinstance(given, list) and len(given) < _Row(0, labels).extent
    if too_few or max(by_position, default=0) > len(labels):
        raise DataError(
            f"`column_names` reaches to column {max(by_position, default=0)}, "
            f"but the table has {names.counted(len(labels), 'column')}."
        )
    return [by_position.get(position, label) for position, label in enumerate(labels, 1)]
