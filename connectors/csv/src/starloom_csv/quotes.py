"""Tells a value of several lines from separate rows that two stray quotes have joined."""

from __future__ import annotations

import re

from starloom import DataError
from starloom.files import is_value
from starloom_csv.rows import Dialect, Row

_LINE_END = re.compile(r"\r\n?|\n")


def refuse_joined_rows(row: Row, dialect: Dialect) -> None:
    if any(_joins_rows(row.fields, position, dialect) for position in range(len(row.fields))):
        first, last = row.lines[0].strip()[:60], row.lines[-1].strip()[:60]
        raise DataError(
            f"Quotes join lines {row.line} ({first}) to {row.line + len(row.lines) - 1} ({last}) "
            "into one row, but each could be a row of its own. If quotes are plain characters in "
            'this file, set `quote: ""`. If it is one value, set `multiline: true`.'
        )


def _joins_rows(fields: list[str], position: int, dialect: Dialect) -> bool:
    """Test whether the field's first line would complete one row, and its last line would start a
    similar row."""
    lines = _LINE_END.split(fields[position])
    if len(lines) == 1 or len(fields) == 1:
        return False
    end, start = lines[0].split(dialect.delimiter), lines[-1].split(dialect.delimiter)
    upper, lower = fields[:position] + end, start + fields[position + 1 :]
    if not len(upper) == len(lower) == len(fields):
        return False
    are_ditto_marks = not (upper.pop(position) + lower.pop(position)).strip()
    is_prose = not dialect.spaced and all(part.startswith(" ") for part in end[1:] + start[1:])
    pairs = [(a.strip(), b.strip()) for a, b in zip(upper, lower, strict=True)]
    are_alike = all(is_value(a) == is_value(b) for a, b in pairs if a and b)
    return are_ditto_marks or (are_alike and not is_prose)
