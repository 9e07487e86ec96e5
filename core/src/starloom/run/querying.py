"""The semantic layer over what has been published, for reports and exports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from sqlglot import exp

from starloom.errors import EnvironmentFailure, ModelError
from starloom.model.diagnostics import InvalidModel
from starloom.model.model import Model
from starloom.plugin.results import ExportResult
from starloom.plugin.target import SemanticTarget
from starloom.plugin.warehouse import Connection
from starloom.run import guards
from starloom.run.exports import Exporter
from starloom.run.state import State
from starloom.run.tasks.semantic import fingerprints
from starloom.semantic.layer import Layer
from starloom.semantic.question import read_question
from starloom.semantic.report import ReportQuery

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Report:
    """A report's query, ready to be read."""

    formats: list[str | None]
    """A spreadsheet's number format for each column, or None where there is none."""
    warnings: list[str]
    """The warnings to show with the report."""
    _query: exp.Query
    _connection: Connection

    @property
    def sql(self) -> str:
        """The query as the warehouse gets it."""
        return self._connection.sql(self._query)

    def batches(self) -> pa.RecordBatchReader:
        """Run the query, and return its rows."""
        return self._connection.fetch(self._query)


class Published:
    """The model files, on the columns that the warehouse has: an edited measure needs no run."""

    def __init__(self, model: Model, connection: Connection, now: datetime) -> None:
        self._model, self._connection, self._state = model, connection, State.read(connection)
        clock = self._state.reported.clock
        clock = clock.astimezone(ZoneInfo(model.settings.timezone)) if clock else now
        self._diagnostics = diagnostics = model.new_diagnostics()
        diagnostics.extend(model.problems)
        self.layer = Layer(self._state.compiler(model, clock, diagnostics))
        if diagnostics.errors:
            raise InvalidModel(diagnostics.problems)
        if not self.layer.drafts.tables:
            raise EnvironmentFailure("None of the model's pipelines is built. Run the model first.")

    def report(
        self,
        measures: Sequence[str],
        by: Sequence[str],
        where: Sequence[str],
        role: str | None,
        user: str | None,
    ) -> Report:
        question = read_question(self.layer, measures, by, where, role, user)
        report = ReportQuery(self.layer, question)
        query = report.query()
        for guard in {id(each): each for each in report.guards}.values():
            guards.enforce(guard, self._connection, self._diagnostics)
        return Report(question.formats, [*dict.fromkeys(report.warnings)], query, self._connection)

    def export(self, target: SemanticTarget, folder: Path | None) -> ExportResult:
        exporter = Exporter(self.layer, target, folder)
        views = fingerprints(self.layer, self.layer.views.queries())
        if not self.layer.is_whole or views != self._state.reported.views:
            raise ModelError(
                "The export would read tables or views that the warehouse does not have yet. Run "
                "the model first."
            )
        return exporter.write(self._connection, self._state)
