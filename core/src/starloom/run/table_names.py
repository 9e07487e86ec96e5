"""Matches the stored state with the model, where the state has only fingerprints of secrets."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from starloom.errors import ModelError
from starloom.model.masking import without_login_and_query
from starloom.model.model import Model
from starloom.run.load.fingerprints import Format1Fingerprints, LoadFingerprints
from starloom.run.load.spec import LoadSpec
from starloom.run.state import State

_FINGERPRINT = re.compile(r".*#([0-9a-f]{24})", re.DOTALL)


def with_table_names(state: State, model: Model) -> State:
    """`state`, with the names that the model gives its sources' tables."""
    given = _tables(model)
    with_variables = {at[1] for at in model.secrets.places if at[2:3] == ("table",)}
    for name, tables in given.items():
        for table in tables:
            if name in with_variables or without_login_and_query(table) != table:
                _withhold(state, model, table)
    for name, loaded in state.loaded.items():
        stored = {piece.table for piece in loaded.pieces}.union(*loaded.cursors.values())
        sealed = {found[1]: found[0] for found in map(_FINGERPRINT.fullmatch, stored) if found}
        for table in stored.difference(sealed.values()) if state.holds_secrets else ():
            if name not in model.origins or name in given:
                _withhold(state, model, table)
        if sealed:  # A renamed pipeline is still stored under its former name.
            own = given.get(name) or list(state.stored_names)
            state.loaded[name] = loaded.with_tables(
                {
                    sealed[each]: table
                    for table in own
                    if (each := model.secrets.fingerprints.of(table)) in sealed
                }
            )
    if state.holds_secrets:
        renew_fingerprints(state, model)
    return state


def renew_fingerprints(state: State, model: Model) -> None:
    """Of the tables that format 1 loaded just as this model would, so that none is reloaded."""
    for name in (name for name in model.uses if name in model.origins):
        stored = name if name in state.loaded else model.pipelines[name].renamed_from or ""
        loaded, spec = state.loaded.get(stored), LoadSpec.of(model, name)
        with suppress(ModelError):
            if loaded and loaded.definition == Format1Fingerprints(spec).definition:
                now = LoadFingerprints(spec)
                renewed = replace(loaded, origin=now.origin, definition=now.definition)
                state.loaded[stored] = renewed


def _tables(model: Model) -> dict[str, list[str]]:
    """Return each pipeline's tables, unless its source says that their names are harmless."""
    return {
        name: model.pipelines[name].table
        for name, sources in model.origins.items()
        if not any(source.harmless_tables for source in sources.values())
    }


def _withhold(state: State, model: Model, table: str) -> None:
    if (shown := model.shown_table(table)) != table:
        state.stored_names[table] = f"{shown}#{model.secrets.fingerprints.of(table)}"
