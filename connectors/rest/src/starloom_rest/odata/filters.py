"""Builds a `$filter`, which may let more rows through than were asked for, but never fewer.

It uses only what all servers agree on. Text is compared only for equality, because servers differ
in letter case and sort order. `or` is used only within one property, because Business Central
accepts nothing else.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from starloom import AllOf, AnyOf, Filter, Test
from starloom_rest.odata.metadata import INTEGER_BITS, Property

LONGEST = 1500
_OPERATORS = {"=": "eq", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_LITERALS = {
    "Edm.Boolean": re.compile("true|false"),
    "Edm.Decimal": re.compile(r"-?\d{1,14}(\.\d{1,10})?", re.ASCII),
    "Edm.Guid": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE),
}
_INTEGER = re.compile(r"-?\d{1,19}", re.ASCII)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FORMS = {
    "Edm.Date": "%Y-%m-%d",
    "Edm.DateTime": "%Y-%m-%dT%H:%M:%S",
    "Edm.DateTimeOffset": "%Y-%m-%dT%H:%M:%SZ",
}
_YEARS = range(1900, 9999)
_EXACT_NUMBERS = {"integer", "decimal"}


def filter_for(
    properties: Mapping[str, Property], wanted: Filter | None, cursor: Test | None
) -> str | None:
    writer, parts = _Writer(properties), []
    if cursor and (column := writer.property_of(cursor)):
        nulls = [Test(cursor.column, "is null")] if column.nullable else []
        parts.append(writer.write(AnyOf((cursor, *nulls))))
    if wanted:
        parts.append(writer.write(wanted))
    return _all(parts)


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class _Writer:
    """Writes conditions. None stands for a condition that lets every row through."""

    def __init__(self, properties: Mapping[str, Property]) -> None:
        self._properties = properties

    def property_of(self, test: Test) -> Property | None:
        found = [p for name, p in self._properties.items() if name.lower() == test.column.lower()]
        if len(found) != 1:
            return None
        kind = found[0].type.kind if found[0].type else "decimal"
        kinds = {kind, test.declared.kind if test.declared else kind}
        return found[0] if len(kinds) == 1 or kinds == _EXACT_NUMBERS else None

    def write(self, part: Filter) -> str | None:
        if isinstance(part, Test):
            column = self.property_of(part)
            return _test(column, part.operator, part.values) if column else None
        written = [self.write(each) for each in part.parts]
        if isinstance(part, AllOf):
            return _all(written)
        return _any(written) if len(_columns(part)) == 1 else None


def _columns(part: Filter) -> set[str]:
    if isinstance(part, Test):
        return {part.column.lower()}
    return set().union(*map(_columns, part.parts))


def _all(parts: Sequence[str | None]) -> str | None:
    kept: list[str] = []
    for part in parts:
        if part and len(" and ".join([*kept, part])) <= LONGEST:
            kept.append(part)
    return " and ".join(kept) or None


def _any(parts: Sequence[str | None]) -> str | None:
    if not parts or None in parts:
        return None
    if len(parts) == 1:
        return parts[0]
    return _all([f"({' or '.join(filter(None, parts))})"])


def _test(column: Property, operator: str, values: Sequence[str]) -> str | None:
    if operator == "is null":
        is_simple = column.type is None or column.type.kind not in ("json", "binary")
        return f"{column.name} eq null" if is_simple and column.nullable else None
    if operator == "in":
        return _any([_test(column, "=", [value]) for value in values])
    if operator == "not in":
        return _all([_test(column, "<>", [value]) for value in values])
    if operator not in _OPERATORS:
        return None
    if column.edm in _FORMS:
        return _time_range(column, operator, values[0])
    literal = _literal(column.edm, values[0])
    is_ordered = column.edm in INTEGER_BITS or column.edm == "Edm.Decimal"
    if literal is None or not (is_ordered or operator == "="):
        return None
    if column.edm == "Edm.Decimal":  # A server may round the value to the property's scale.
        if operator == "<>":
            return None
        operator = {"<": "<=", ">": ">="}.get(operator, operator)
    return f"{column.name} {_OPERATORS[operator]} {column.literal.format(literal)}"


def _literal(edm: str, value: str) -> str | None:
    if edm == "Edm.String":
        return quoted(value) if value.isprintable() and value else None
    if edm in INTEGER_BITS:
        fits = _INTEGER.fullmatch(value) and abs(int(value)) < 2 ** INTEGER_BITS[edm]
        return str(int(value)) if fits else None
    return value if edm in _LITERALS and _LITERALS[edm].fullmatch(value) else None


def _time_range(column: Property, operator: str, value: str) -> str | None:
    """Compare with a time, widened to whole seconds, and by a day if its zone is unclear."""
    try:
        moment = datetime.fromisoformat(value).replace(microsecond=0)
    except ValueError:
        return None
    if not _DAY.match(value) or moment.year not in _YEARS or operator == "<>":
        return None
    is_date, has_zone = column.edm == "Edm.Date", column.edm == "Edm.DateTimeOffset"
    margin = timedelta(days=0 if has_zone == bool(moment.tzinfo) else 1)
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    earliest = moment - margin
    latest = moment + margin + timedelta(seconds=0 if is_date else 1)
    bounds = []
    if "<" not in operator:
        bounds.append(f"{column.name} ge {_time_literal(column, earliest)}")
    if ">" not in operator:
        bounds.append(f"{column.name} le {_time_literal(column, latest)}")
    return _all(bounds)


def _time_literal(column: Property, moment: datetime) -> str:
    return column.literal.format(moment.strftime(_FORMS[column.edm]))
