"""Checks the column names in a step's options."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from starloom import Column, DataType, ModelError, Relation, located


def columns_named(rows: Relation, names: Sequence[str], option: str) -> list[Column]:
    columns = []
    for position, name in enumerate(names):
        with located(option, position):
            columns.append(rows.column(name))
    return list(dict.fromkeys(columns))


def check_names_free(rows: Relation, kept: Iterable[Column], new: Mapping[str, str]) -> None:
    """Fail if a new column's name is taken. `new` maps each option to the name that it gives."""
    taken = replace(rows, columns=tuple(kept))
    for option, name in new.items():
        if taken.find(name):
            raise ModelError(
                f"There is already a column '{name}'. Give `{option}` another name.", at=(option,)
            )
        taken = replace(taken, columns=(*taken.columns, Column(name, DataType("null"))))


def check_not_key(rows: Relation, column: Column) -> None:
    if column.name in rows.key:
        raise ModelError(
            f"'{column.name}' is part of the key, which this step must keep. Choose another "
            "column, or set another `key` before this step."
        )
