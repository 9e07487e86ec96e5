"""Finds the common type of several columns, and converts them to it without loss."""

from __future__ import annotations

from collections.abc import Mapping

from starloom import Column, DataType, Guard, ModelError, Relation, sql

_HINT = "Give them one type with `types`, before this step."


def common_type(types: Mapping[str, DataType]) -> DataType:
    """Return the type that holds all of `types`, whose keys name the columns in messages."""
    common = DataType("null")
    for label, type_ in types.items():
        wider = common.meet(type_)
        if wider is None:
            other = next(each for each in types if types[each].meet(type_) is None)
            raise ModelError(
                f"{other} is {types[other]}, but {label} is {type_}, and no type holds both."
                + (type_.note or types[other].note or f" {_HINT}")
            )
        common = wider
    return common


def converted(
    column: Column, type_: DataType, rows: Relation, label: str, guards: list[Guard]
) -> sql.Node:
    """Convert the column to the common type. If a value may not fit, append a guard to `guards`."""
    if column.type.kind == type_.kind == "text":
        return column.ref()
    conversion = sql.convert(column.ref(), column.type, type_)
    if conversion.lost:
        problem = f"Some values of {label} do not fit {type_}, the type shared with other columns"
        guards.append(Guard(problem, rows.select([column.name], conversion.lost).distinct(), _HINT))
    return conversion.value
