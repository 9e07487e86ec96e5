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

from starloom import ModelError, TrialModel, TrialResult
from starloom.batches import to_json
from starloom.testing.models import Given, model_of

Row: TypeAlias = dict[str, Any]
"""One row, as Python values by column name."""
Rows: TypeAlias = Sequence[Mapping[str, Any]] | pa.Table
"""Rows for a test, as dicts of Python values or as an Arrow table."""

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
    with StepRun.of(step, rows, key, pipelines or {}).run() as outcome:
        return outcome.rows


def run_calculation(calculation: Given, rows: Rows) -> list[Any]:
    """Return a calculation's value for each of `rows`, in their order, which also breaks ties."""
    step = {"calculations": {RESULT: calculation}}
    return [row[RESULT] for row in run_step(step, numbered(as_table(rows)), key=NUMBER)]


@dataclass(frozen=True)
class StepRun:
    """A step, together with the rows to run it on."""

    step: Given
    rows: pa.Table
    key: tuple[str, ...] = ()
    pipelines: Mapping[str, pa.Table] = field(default_factory=dict)
    clock: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(
        cls, step: Given, rows: Rows, key: str | Sequence[str], pipelines: Mapping[str, Rows]
    ) -> StepRun:
        key = (key,) if isinstance(key, str) else tuple(key)
        return cls(step, as_table(rows), key, {n: as_table(r) for n, r in pipelines.items()})

    def model(self, folder: Path) -> TrialModel:
        stand_ins = {name: {"sql": "SELECT 1"} for name in (INPUT, *self.pipelines)}
        return model_of(folder, pipelines=stand_ins | {RESULT: {"from": INPUT, "steps": self.step}})

    @contextmanager
    def run(self) -> Iterator[TrialResult]:
        with TemporaryDirectory() as folder:
            model, tables = self.model(Path(folder)), {**self.pipelines, INPUT: self.rows}
            with model.build(RESULT, tables, {INPUT: self.key}, self.clock) as result:
                yield result


def as_table(rows: Rows) -> pa.Table:
    """Convert rows to Arrow. Lists and dicts become JSON, and a missing value becomes NULL."""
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
