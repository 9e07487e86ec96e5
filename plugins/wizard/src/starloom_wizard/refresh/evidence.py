"""Reads a table's values to decide what its names and types leave open."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from starloom import DataError, DataType, Profile, Project, StarloomError, sql
from starloom_wizard.sources.probe import Probe
from starloom_wizard.sources.profiling import MOST_CELLS
from starloom_wizard.table import Table

_MOST_VALUES = 1000


@dataclass(frozen=True)
class Evidence:
    project: Project
    probe: Probe
    table: Table

    def fits(self, column: str, type_: DataType) -> bool:
        """Return True if the column can be read as this type without rejecting more rows."""
        table = self.table
        try:
            trial = self._read_as(column, type_, "reject")
        except DataError:
            return False
        is_warned_of = len(trial.warnings) > len(table.profile.warnings)
        return len(trial.rows) == len(table.rows) and not is_warned_of

    def misfit(self, column: str, type_: DataType) -> str | None:
        """Return the error that a run would give for the first value that is not of this type."""
        try:
            self._read_as(column, type_, "fail")
        except DataError as error:
            return " ".join(line.strip() for line in error.message.splitlines()[:2])
        return None

    def has_values_of(self, old: str, new: str) -> bool | None:
        """Return True if `new` has most of the loaded values of `old`, or None if unknown."""
        if self.table.is_sample or self.table.files > 1:
            return None
        column, result = (sql.identifier(name).sql() for name in (old, self.table.name))
        query = f"SELECT DISTINCT {column} FROM warehouse.{result} LIMIT {_MOST_VALUES}"
        values = self.table.rows[new].combine_chunks()
        try:
            before = self.project.query(query).column(0).drop_null().cast(values.type)
        except (StarloomError, pa.ArrowException):
            return None
        return pc.sum(pc.is_in(before, values)).as_py() > len(before) / 2 if len(before) else None

    def _read_as(self, column: str, type_: DataType, on_bad_row: str) -> Profile:
        table = self.table
        types = {**table.read_options.get("types", {}), column: str(type_)}
        rows = len(table.rows) if table.is_sample else MOST_CELLS
        return self.probe.profile(
            table.read_options | {"types": types, "on_bad_row": on_bad_row}, rows
        )
