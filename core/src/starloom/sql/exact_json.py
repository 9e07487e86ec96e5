"""Takes JSON apart without losing digits.

Engines read a JSON number as a float. So each number is first made a marked string, and the mark
is taken off whatever part is picked out.
"""

from __future__ import annotations

from starloom.sql.trees import Node, template

_MARK = "\ufdd0"  # Unicode keeps this code point out of all text that is exchanged.
_STRING_OR_NUMBER = r'("(?:[^"\\]|\\.)*")|(-?\d[\d.eE+-]*)'
_OPEN, _CLOSE = "\x01", "\x02"  # No JSON text holds these unescaped.


def wrap_numbers(document: Node) -> Node:
    """Wrap the numbers in a JSON document, so that extracting one keeps all its digits.

    Paths and keys stay the same. Text that is not JSON fails.
    """
    bracketed = template(
        "regexp_replace(CAST(CAST(:document AS JSON) AS TEXT), :token, :replacement, 'g')",
        document=document,
        token=_STRING_OR_NUMBER,
        replacement=rf"\1{_OPEN}\2{_CLOSE}",
    )
    return template(
        """replace(replace(replace(:text, :empty, ''), :open, :marked), :close, '"')""",
        text=bracketed,
        empty=_OPEN + _CLOSE,
        open=_OPEN,
        marked=f'"{_MARK}',
        close=_CLOSE,
    )


def unwrap_json(part: Node) -> Node:
    """Turn a part of what `wrap_numbers` gave back into JSON."""
    return template("CAST(:text AS JSON)", text=_unmarked(part))


def unwrap_text(part: Node) -> Node:
    """Turn a part of what `wrap_numbers` gave into text. A string loses its quotes."""
    return template(
        "CASE WHEN json_type(:part) IN ('ARRAY', 'OBJECT') THEN :nested"
        " ELSE ltrim(:part ->> '$', :mark) END",
        part=part,
        nested=_unmarked(part),
        mark=_MARK,
    )


def _unmarked(part: Node) -> Node:
    return template(
        r"regexp_replace(CAST(:part AS TEXT), :marked, '\1', 'g')",
        part=part,
        marked=f'"{_MARK}([^"]*)"',
    )
