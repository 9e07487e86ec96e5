"""Runs one step on a few rows, in memory, as a first run would."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pyarrow as pa

from starloom.compile.keys import key_guard
from starloom.compile.plan import WAREHOUSE, PipelinePlan
from starloom.datatypes import DataType
from starloom.errors import ModelError
from starloom.look.sandbox import Sandbox, sandbox
from starloom.model.model import Model
from starloom.plugin.relation import Column, Relation
from starloom.reading.cells import to_json
from starloom.reading.values.arrays import shape_of, simplified
from starloom.run.context import RunOptions
from starloom.run.transform.steps import run_steps
from starloom.sql import trees
from starloom.testing.models import Given, model_of

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = Sequence[Mapping[str, Any]] | pa.Table

INPUT, RESULT, NUMBER = "Given rows", "Result", "Row number"


def run_step(
    step: Given,
    rows: Rows,
    *,
    key: str | Sequence[str] = (),
    pipelines: Mapping[str, Rows] | None = None,
) -> list[Row]:
    """Return the rows that a step makes of `rows`, sorted by its key. Errors are raised.

    `step` is a mapping as in the model file, whose `type` may also be a class that is not
    installed. Rows are dicts of Python values, or an Arrow table. `pipelines` has the rows of any
    other pipelines that the step uses. An external lookup does call its service.
    """
    with Trial.of(step, rows, key, pipelines or {}).run() as outcome:
        return outcome.rows


def run_calculation(calculation: Given, rows: Rows) -> list[Any]:
    """Return a calculation's value for each of `rows`, in their order, which also breaks ties."""
    step = {"calculations": {RESULT: calculation}}
    return [row[RESULT] for row in run_step(step, numbered(as_table(rows)), key=NUMBER)]


@dataclass(frozen=True)
class Trial:
    step: Given
    rows: pa.Table
    key: tuple[str, ...] = ()
    pipelines: Mapping[str, pa.Table] = field(default_factory=dict)
    clock: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(
        cls, step: Given, rows: Rows, key: str | Sequence[str], pipelines: Mapping[str, Rows]
    ) -> Trial:
        key = (key,) if isinstance(key, str) else tuple(key)
        return cls(step, as_table(rows), key, {n: as_table(r) for n, r in pipelines.items()})

    def model(self, folder: Path) -> Model:
        stand_ins = {name: {"sql": "SELECT 1"} for name in (INPUT, *self.pipelines)}
        return model_of(folder, pipelines=stand_ins | {RESULT: {"from": INPUT, "steps": self.step}})

    @contextmanager
    def run(self) -> Iterator[Outcome]:
        with TemporaryDirectory() as folder:
            model = self.model(Path(folder))
            with sandbox(model, model.clock(self.clock), is_strict=True) as box:
                box.options = RunOptions()  # Not a dry run, so that services are asked.
                _put(box, INPUT, self.rows, self.key)
                for name in self.pipelines.keys() & model.uses[RESULT]:
                    _put(box, name, self.pipelines[name], ())
                yield Outcome(box, box.compile(RESULT, None))


class Outcome:
    def __init__(self, box: Sandbox, plan: PipelinePlan) -> None:
        self.box, self.plan = box, plan
        box.build(plan)
        query = plan.result.select()
        if plan.result.key:
            query = query.order_by(*map(trees.column, plan.result.key))
        self.rows: list[Row] = box.store.session.fetch(query).read_all().to_pylist()

    def patch(self, key: Row) -> list[Row]:
        """What a later run computes if only the input row with this key has changed."""
        only = trees.all_of(trees.same(trees.column(n), trees.literal(key[n])) for n in key)
        query = run_steps(self.box, self.plan, only).query(only)
        return list(self.box.store.session.fetch(query).read_all().to_pylist())


def as_table(rows: Rows) -> pa.Table:
    """Lists and dicts become JSON, and a column that a row leaves out is NULL there."""
    if isinstance(rows, pa.Table):
        return rows
    if not (titles := dict.fromkeys(title for row in rows for title in row)):
        raise ModelError("Give at least one row, or else an Arrow table, which has columns.")
    return pa.table({title: _array([row.get(title) for row in rows]) for title in titles})


def numbered(rows: pa.Table) -> pa.Table:
    return rows.append_column(NUMBER, pa.arange(1, len(rows) + 1))


def _array(values: list[Any]) -> pa.Array:
    if any(isinstance(value, list | dict) for value in values):
        return pa.array([v if v is None else to_json(v) for v in values], pa.json_())
    return pa.array(values)


def _put(box: Sandbox, name: str, rows: pa.Table, key: tuple[str, ...]) -> None:
    arrays = [simplified(column.combine_chunks()) for column in rows.columns]
    columns = tuple(map(_column, rows.column_names, arrays))
    place = Relation(trees.table(WAREHOUSE, name), columns)
    key = tuple(place.column(each).name for each in key)
    place = Relation(place.table, columns, key, unique=bool(key))
    box.put(place, arrays)
    box.compiler.assume(name, place)
    if key:
        box.enforce([key_guard(place, (), " in the given rows")])


def _column(name: str, array: pa.Array) -> Column:
    if pa.types.is_decimal128(array.type):
        return Column(name, DataType("decimal", array.type.precision, array.type.scale))
    if not (shape := shape_of(array)):
        raise ModelError(f"The column '{name}' is {array.type}, for which Starloom has no type.")
    return Column(name, DataType(shape.kind))
