"""Resolves the pipeline, files and condition of an `unload` to the rows that they mean."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from sqlglot import exp

from starloom import names
from starloom.compile.inputs import BOOKKEEPING
from starloom.compile.plan import HISTORY
from starloom.errors import ModelError
from starloom.plugin.options import Expression
from starloom.plugin.relation import Relation
from starloom.run.context import RunContext
from starloom.run.durables import erasable_key
from starloom.run.load.staging import StoredRows
from starloom.run.unload.request import Unload
from starloom.sql import trees
from starloom.sql.trees import Node


@dataclass(frozen=True)
class Subject:
    """The rows to unload, as chosen by `files` or by `condition` in one pipeline's table."""

    name: str
    rows: Relation
    """The table that the condition is about. It has a key only if that identifies a row."""
    stored: StoredRows | None
    """It is None if `rows` is a history, and not a staging table."""
    files: tuple[str, ...] = ()
    condition: Node | None = None

    @property
    def tested(self) -> set[str]:
        """The columns that the condition names."""
        if not self.condition:
            return set()
        found = self.condition.find_all(exp.Column)
        return {column.name for each in found if (column := self.rows.find(each.name))}

    @property
    def is_by_place(self) -> bool:
        """Whether the rows are chosen by where they were read, which only staging knows."""
        return not self.condition or bool(self.tested.intersection(BOOKKEEPING))

    def literals(self, is_text: bool) -> list[str]:
        """Return the condition's text literals if `is_text`, and otherwise its numbers."""
        if not self.condition or self.is_by_place:
            return []
        found = self.condition.find_all(exp.Literal)
        return [each.name.strip("%") for each in found if each.is_string == is_text]


def subject_of(ctx: RunContext, name: str, request: Unload) -> Subject:
    model, state = ctx.model, ctx.state
    history = names.find(name, state.kept) if request.history and not request.files else None
    if name in model.origins and name in state.loaded:
        try:
            return _in_staging(ctx, name, request)
        except ModelError:
            if not history:
                raise
    if history:
        table = state.stored_tables()[history]
        key = erasable_key(model, table) or ()
        rows = Relation(trees.table(HISTORY, history), table.columns, key)
        return Subject(name, rows, None, condition=_condition(ctx, name, rows, request))
    raise ModelError(_why_nothing_to_unload(ctx, name))


def _in_staging(ctx: RunContext, name: str, request: Unload) -> Subject:
    loaded = ctx.state.loaded[name]
    stored = StoredRows(ctx, name, loaded)
    rows = Relation(stored.staging, stored.columns, tuple(loaded.key) if loaded.unique else ())
    if not request.files:
        return Subject(name, rows, stored, condition=_condition(ctx, name, rows, request))
    if not rows.find("_file"):
        raise ModelError(f"'{name}' is not loaded from files. Choose its rows with --where.")
    query = trees.select(["_file"], stored.select()).distinct()
    known = {piece.part for piece in loaded.pieces} | {f for (f,) in ctx.store.session.rows(query)}
    files = sorted(filter(None, known))
    chosen = (each for given in request.files for each in _files(given, files, name))
    return Subject(name, rows, stored, tuple(dict.fromkeys(chosen)))


def _files(given: str, known: list[str], pipeline: str) -> list[str]:
    """Return the known files that a path, a file name or a pattern means."""
    if given in known:
        return [given]
    base_names = {each: PurePosixPath(each).name for each in known}
    alike = [each for each in known if base_names[each] == given]
    if len(alike) > 1:
        raise ModelError(f"Several files are named '{given}'. Choose from {names.listed(alike)}.")
    found = alike or [
        f for f in known if fnmatchcase(f, given) or fnmatchcase(base_names[f], given)
    ]
    if not found:
        raise ModelError(f"'{pipeline}' has no file '{given}'. {names.suggest(given, known)}")
    return found


def _condition(ctx: RunContext, name: str, rows: Relation, request: Unload) -> Node:
    scope = ctx.scope(name)
    rows = scope.binder.register(replace(rows, table=trees.table(None, "unloaded rows")))
    condition = scope.condition(Expression(request.where or ""), rows)
    if condition.find(exp.Query, exp.Window, exp.AggFunc):
        raise ModelError("--where judges each row alone: it can have no subquery or window.")
    scope.require_supported([rows.select(where=condition.copy())])
    return condition


def _why_nothing_to_unload(ctx: RunContext, name: str) -> str:
    model = ctx.model
    if name in model.origins:
        return f"'{name}' has never been loaded, so there is nothing to unload."
    message = f"'{name}' loads no rows from a source."
    loaded = [each for each in model.with_upstream([name]) if each in model.origins]
    if loaded:
        message += f" Unload them from {names.listed(loaded)}."
    if names.find(name, ctx.state.kept):
        message += " To erase from its history alone, use --where with --history."
    return message
