"""Asks a target for its files, and brings its folder up to date."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from starloom import names
from starloom.errors import EnvironmentFailure, ModelError
from starloom.formats import OWN_FOLDER, own_folder
from starloom.model.diagnostics import Diagnostics
from starloom.model.environments import described, is_same
from starloom.model.model import Model
from starloom.plugin.results import ExportResult
from starloom.plugin.target import SemanticTarget
from starloom.plugin.warehouse import Connection
from starloom.run.failures import categorised
from starloom.run.folder import Content, Folder
from starloom.run.state import State, fingerprint
from starloom.runlog.log import RunLog
from starloom.semantic import Table
from starloom.semantic.layer import Layer
from starloom.semantic.star import Star
from starloom.sql import trees


class Exporter:
    """Making one raises ModelError if the target refuses the model. It writes nothing yet."""

    def __init__(self, layer: Layer, target: SemanticTarget, folder: Path | None = None) -> None:
        self._layer, self._target, model = layer, target, layer.semantic_model
        self._model = layer.drafts.model
        self.folder = folder.resolve() if folder else _folder_of(target, target.path)
        if target.without_roles:
            model = replace(model, roles={})
        if model.roles and not target.enforces_roles:
            raise ModelError(
                f"The {target.type} target cannot enforce the role {names.listed(model.roles)}. To "
                "export all the same, so that every reader sees everything, set `without_roles`."
            )
        with categorised():
            self._export = target.export(model, self.folder)
        self.warnings = self._export.warnings

    def write(self, connection: Connection, state: State) -> ExportResult:
        files = {
            name: Content.of_text(each)
            if isinstance(each, str)
            else self._rows(each, connection, state)
            for name, each in self._export.files.items()
        }
        folder = Folder(self.folder, self._target.type, self._model.environment)
        self._refuse_anothers(folder)
        if self.folder.is_relative_to((self._model.folder / OWN_FOLDER).resolve()):
            with suppress(OSError):  # Writing the files reports it.
                own_folder(self._model.folder, create=True)
        written, removed = folder.update(files, self._export.starters, self._target.backup)
        return ExportResult(self._target.type, str(self.folder), written, removed, self.warnings)

    def _refuse_anothers(self, folder: Folder) -> None:
        own, owner = self._model.environment, folder.last_environment
        named = [_folder_of(each, each.path) for each in self._model.targets.values() if each.path]
        if folder.has_export and not is_same(own, owner) and self.folder not in named:
            where = f"`environments.{own}.semantic`" if own else "`semantic`"
            whose = "an unknown environment" if owner is None else described(owner)
            raise ModelError(
                f"{self.folder} holds the export of {whose}. Export elsewhere or, to replace it, "
                f"give this folder as a `path` in {where}."
            )

    def forget_earlier_rows(self) -> None:
        folder = Folder(self.folder, self._target.type, self._model.environment)
        folder.renew_backup(list(self._export.starters))

    def _rows(self, table: Table, connection: Connection, state: State) -> Content:
        drafts = self._layer.drafts
        rows = Star(drafts, drafts[table.name]).select_fields(each.name for each in table.fields)
        query = trees.select(
            [trees.named(trees.cast(trees.column(f.name), f.type), f.name) for f in table.fields],
            rows,
        )
        for name in table.key or (each.name for each in table.fields):
            query.order_by(exp.Ordered(this=trees.column(name), nulls_first=False), copy=False)

        def write(path: Path) -> None:
            import pyarrow.parquet as pq

            batches = connection.fetch(query)
            with pq.ParquetWriter(path, batches.schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)

        read = {each.name for each in query.find_all(exp.Table)}
        logs = sorted(each.log for each in state.built.values() if each.table in read)
        versions = [(log, state.logs.get(log)) for log in logs]
        return Content(fingerprint(trees.render(query), state.identity, versions), write)


def exporters(layer: Layer) -> dict[int, Exporter]:
    """For the entries of `semantic`, by position. Refusals go to the diagnostics."""
    model, diagnostics, found = layer.drafts.model, layer.drafts.diagnostics, dict[int, Exporter]()
    for position, target in model.targets.items() if not diagnostics.errors else ():
        with diagnostics.catching("semantic", position):
            new = Exporter(layer, target)
            if any(each.folder == new.folder for each in found.values()):
                raise ModelError("Another target has the same `path`. Give each its own.")
            found[position] = new
            _warn_of_a_folder_left_behind(model, position, new.folder, diagnostics)
    return found


def _warn_of_a_folder_left_behind(
    model: Model, position: int, folder: Path, diagnostics: Diagnostics
) -> None:
    """Where production is itself an environment, its reports would go stale unnoticed."""
    target, own = model.targets[position], model.environment
    usual = _folder_of(target, model.settings.semantic[position].get("path"))
    if usual == folder or RunLog(model.folder, None).ids():
        return
    with suppress(EnvironmentFailure):
        left = Folder(usual, target.type, own)
        if left.has_export and (
            left.last_environment is None or is_same(own, left.last_environment)
        ):
            diagnostics.warn(
                f"The export in {usual} is not kept up to date: '{own}' exports to {folder}. If it "
                f"is to write there, give that `path` in `environments.{own}.semantic`.",
                ("semantic", position),
            )


def _folder_of(target: SemanticTarget, path: str | None) -> Path:
    return (target.folder / Path(path or f"out/{target.type}").expanduser()).resolve()
