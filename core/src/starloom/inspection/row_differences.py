"""Sets the rows that a test expects against those that it got."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, Literal

from starloom.datatypes import DataType
from starloom.plugin.relation import Relation
from starloom.plugin.scalars import Value

Row = Mapping[str, Value | None]


@dataclass(frozen=True)
class Difference:
    """A way in which a result differs from the rows that a test expects."""

    kind: Literal["changed", "missing", "unexpected"]
    """Whether the row has other values, is missing, or was not expected."""
    row: int | None
    """The row's position in `expect`, counted from 1."""
    expected: dict[str, str | None]
    """The values that the test expects, as text."""
    found: dict[str, Any]
    """The values that the pipeline gave."""
    columns: list[str]
    """The columns that differ, if the row is `changed`."""


def typed(value: Value, type_: DataType, zone: tzinfo) -> Any:
    """Raises ValueError if it does not fit."""
    found = type_.value(value.text)
    if type_.kind == "timestamptz" and isinstance(found, datetime) and not found.tzinfo:
        return found.replace(tzinfo=zone)
    if type_.kind == "json":
        json.loads(value.text)
    return value.text.encode() if type_.kind == "binary" else found


def differences(
    expected: Sequence[Row], found: list[dict[str, Any]], result: Relation, zone: tzinfo
) -> list[Difference]:
    def unequal(want: Row, got: dict[str, Any]) -> list[str]:
        return [n for n, v in want.items() if not _is_same(v, got[n], result.column(n).type, zone)]

    wrong = [[unequal(want, got) for got in found] for want in expected]
    pairs = _matching([[n for n, columns in enumerate(row) if not columns] for row in wrong])
    listed = [n for n in result.names if not expected or any(n in row for row in expected)]
    left = [number for number in range(len(found)) if number not in pairs]
    changes = []
    for number, want in enumerate(expected):
        if number in pairs.values():
            continue
        texts = {name: value.text if value else None for name, value in want.items()}
        is_keyed = bool(result.key) and set(result.key) < want.keys()
        if is_keyed:
            alike = [n for n in left if set(result.key).isdisjoint(wrong[number][n])]
        else:
            alike = [n for n in left if len(wrong[number][n]) < len(want) or len(left) == 1]
        if not alike:
            changes.append(Difference("missing", number + 1, texts, {}, []))
            continue
        left.remove(nearest := min(alike, key=lambda n: len(wrong[number][n])))
        got = {name: found[nearest][name] for name in want}
        changes.append(Difference("changed", number + 1, texts, got, wrong[number][nearest]))
    extra = ({name: found[number][name] for name in listed} for number in left)
    return [*changes, *(Difference("unexpected", None, {}, row, []) for row in extra)]


def _is_same(want: Value | None, got: Any, type_: DataType, zone: tzinfo) -> bool:
    if want is None or got is None:
        return want is None and got is None
    try:
        value = typed(want, type_, zone)
    except ValueError:
        return False
    if type_.kind == "json":
        return bool(json.loads(value) == json.loads(got))
    return math.isclose(value, got, rel_tol=1e-9) if type_.kind == "float" else bool(value == got)


def _matching(choices: list[list[int]]) -> dict[int, int]:
    """Found row → expected row, for as many as can be. One with few columns may fit several."""
    taken: dict[int, int] = {}

    def place(wanted: int, seen: set[int]) -> bool:
        for each in sorted(choices[wanted], key=taken.__contains__):
            if each not in seen:
                seen.add(each)
                if each not in taken or place(taken[each], seen):
                    taken[each] = wanted
                    return True
        return False

    for wanted in range(len(choices)):
        place(wanted, set())
    return taken
