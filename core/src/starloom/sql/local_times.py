"""Local times that name no single instant, because the clocks changed."""

from __future__ import annotations

from starloom.datatypes import DataType
from starloom.sql.trees import Node, cast, template

_LOCAL, _INSTANT = DataType("timestamp"), DataType("timestamptz")


def is_ambiguous(local: Node, zone: Node | None = None) -> Node:
    """Build a test for a local time that daylight saving skipped or repeated in `zone`.

    The default zone is the model's.
    """

    def converted(moment: Node, type_: DataType) -> Node:
        if zone is None:
            return cast(moment.copy(), type_)
        return template(":moment AT TIME ZONE :zone", moment=moment, zone=zone)

    # For a time that comes twice, engines take the later instant. The earlier one is found by
    # adding 24 hours to the same time on the day before.
    instant = converted(local, _INSTANT)
    day_before = converted(template(":local - INTERVAL '1' DAY", local=local), _INSTANT)
    first = template(":instant + INTERVAL '24' HOUR", instant=day_before)
    return template(
        ":shown <> :local OR (:first <> :instant AND :first_shown = :local)",
        local=local,
        instant=instant,
        shown=converted(instant, _LOCAL),
        first=first,
        first_shown=converted(first, _LOCAL),
    )
