"""Runs the rules about the data, and shows the rows that break one."""

from __future__ import annotations

from collections.abc import Collection

from sqlglot import exp

from starloom import names
from starloom.errors import DataError
from starloom.model.diagnostics import Diagnostics
from starloom.plugin.relation import Guard
from starloom.plugin.warehouse import Connection
from starloom.sql import trees

MASK = "***"


def enforce(
    guard: Guard, connection: Connection, diagnostics: Diagnostics, sensitive: Collection[str] = ()
) -> None:
    """Raise or warn if the guard's query returns rows."""
    if not connection.rows(trees.select([exp.Literal.number(1)], guard.query.copy()).limit(1)):
        return
    message = described(guard, connection, sensitive)
    if guard.severity == "error":
        raise DataError(message, at=guard.at)
    diagnostics.warn(message, guard.at, "data")


def described(guard: Guard, connection: Connection, sensitive: Collection[str] = ()) -> str:
    """The problem, the first rows that have it, and the cure."""
    ((count,),) = connection.rows(trees.select([exp.Count(this=exp.Star())], guard.query.copy()))
    query = trees.select([exp.Star()], guard.query.copy()).order_by(exp.Literal.number(1))
    sample = connection.fetch(query.limit(names.SAMPLE_ROWS)).read_all()
    columns = [
        [
            MASK if names.find(name, sensitive) else names.shown(value)
            for value in column.to_pylist()
        ]
        for name, column in zip(sample.column_names, sample.columns, strict=True)
    ]
    lines = [
        ", ".join(f"{name} = {value}" for name, value in zip(sample.column_names, row, strict=True))
        for row in zip(*columns, strict=True)
    ]
    return names.with_samples(
        f"{guard.problem} ({names.counted(count, 'case')}):", lines, count, guard.cure
    )
