"""Picks the header's row, by passing over the titles and notes above it."""

from __future__ import annotations

from starloom.files.grid.header.rows import (
    MOST_TITLES,
    NO_VALUE,
    PERIOD,
    TopRow,
    could_be_header,
    heads_values,
    is_incomplete,
    is_value,
    is_word,
)


def header_position(rows: list[TopRow]) -> int:
    """Return the position of the last row that could be a header and has only titles above it."""
    filled, extent = len(rows[0].filled), rows[0].extent
    for position in range(min(len(rows) - 1, MOST_TITLES), 0, -1):
        if filled >= extent and filled >= rows[position].extent:
            # The first row is full, so it is not a title.
            continue
        apart = rows[position].number > rows[position - 1].number + 1
        header, above = rows[position], rows[:position]
        if not could_be_header(header, apart) or _is_ragged(rows, position, apart):
            continue
        supported = apart or position > 1 or heads_values(rows, position)
        are_titles = all(_is_title(row, header, supported) for row in above)
        if (
            are_titles
            or _follows_scattered_notes(rows, position)
            or _follows_captions(rows, position)
            or _follows_settings(rows, position)
        ):
            return position
    return 0


def _follows_scattered_notes(rows: list[TopRow], position: int) -> bool:
    """Test for a full row of names, with columns of values below it and only gappy rows above."""
    header, below = rows[position], rows[position + 1 : position + 6]
    if position < 3 or len(below) < 3 or len(set(header.filled)) < header.extent:
        return False
    if any(is_value(cell) for row in rows[: position + 1] for cell in row.filled):
        return False
    columns = zip(*(row.cells for row in below), strict=False)
    of_values = sum(all(map(is_value, column)) for column in columns)
    return of_values > 1 and all(len(row.filled) < header.extent for row in rows[:position])


def _follows_captions(rows: list[TopRow], position: int) -> bool:
    """Test for a full row of distinct names, with values below it and only half-empty rows
    above."""
    header = rows[position]
    return (
        not is_incomplete(header)
        and heads_values(rows, position)
        and not any(map(NO_VALUE.fullmatch, header.filled))
        and all(
            _is_title(row, header, supported=True)
            or (not row.cells[0] and 2 * len(row.filled) <= len(header.filled))
            for row in rows[:position]
        )
        and any(not row.cells[0] for row in rows[:position])
    )


def _follows_settings(rows: list[TopRow], position: int) -> bool:
    """Test for a row of names, with values below it and only an export's settings above."""
    header, above = rows[position], rows[:position]
    is_apart = header.number > above[-1].number + 1
    if not heads_values(rows, position):
        return False
    if len(header.filled) < 3:  # A report may name only its column of amounts.
        return is_apart and not header.cells[0] and all(row.extent == 1 for row in above)
    if is_apart and all(len(row.filled) < 3 and row.extent < header.extent for row in above):
        return len(above[0].filled) == 1 or any(row.filled[0].endswith(":") for row in above)
    return (
        not is_incomplete(header)
        and all(map(is_word, header.filled))
        and all(_is_title(row, header, supported=True) or _has_settings(row) for row in above)
    )


def _has_settings(row: TopRow) -> bool:
    values = [cell for cell in row.filled if is_value(cell) and not PERIOD.fullmatch(cell)]
    return len(row.filled) < row.extent and (row.filled[0].endswith(":") or len(values) > 2)


def _is_ragged(rows: list[TopRow], position: int, apart: bool) -> bool:
    """Test whether a row is longer than those above only because a value contains the delimiter."""
    row, above = rows[position], rows[position - 1]
    below = rows[position + 1 : position + 6]
    if apart or len(above.cells) >= row.extent or heads_values(rows, position):
        return False
    if not below:
        return row.indented or not all(" " in "".join(each.cells) for each in rows[:position])
    return row.indented or len(below[0].cells) <= len(above.cells)


def _is_title(row: TopRow, header: TopRow, supported: bool) -> bool:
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
