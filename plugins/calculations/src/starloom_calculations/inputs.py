"""Finds the columns that a calculation's options name, and checks their types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from starloom import Column, Context, DataType, ModelError, Relation, located, sql


@dataclass(frozen=True)
class Kinds:
    """The types that an option accepts. A column of only NULLs is cast to the first."""

    words: str
    names: tuple[str, ...]


NUMBER = Kinds("a number", ("integer", "decimal", "float"))
INTEGER = Kinds("an integer", ("integer",))
TEXT = Kinds("text", ("text",))
JSON = Kinds("JSON, or its text", ("text", "json"))
TEMPORAL = Kinds("a date or a timestamp", ("date", "timestamp", "timestamptz"))


@dataclass(frozen=True)
class Operand:
    node: sql.Node
    type: DataType


def operand(rows: Relation, name: str, kinds: Kinds | None = None, at: str = "column") -> Operand:
    with located(at):
        column = rows.column(name)
        return _checked(Operand(column.ref(), column.type), column.name, kinds)


def expression(text: str, rows: Relation, context: Context, kinds: Kinds, at: str) -> sql.Node:
    with located(at):
        node = context.expression(text, rows)
        return _checked(Operand(node, context.type_of(node, rows)), text, kinds).node


def columns(rows: Relation, names: Sequence[str], at: str = "columns") -> list[Column]:
    found = []
    for position, name in enumerate(names):
        with located(at, position):
            found.append(rows.column(name))
    return found


def _checked(given: Operand, written: str, kinds: Kinds | None) -> Operand:
    if kinds is None or given.type.kind in kinds.names:
        return given
    if given.type.kind != "null":
        raise ModelError(
            f"This calculation needs {kinds.words}, but '{written}' is {given.type}."
            + (given.type.note or " Convert it with `types`.")
        )
    type_ = DataType.parse(kinds.names[0])
    return Operand(sql.cast(given.node, type_), type_)
