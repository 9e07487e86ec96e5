"""Keeps secrets in the names of source tables, such as a URL's password, out of the state.

The state stores such a name masked, with a fingerprint by which the model's name is matched to it.
"""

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
    """Put the model's table names in place of the masked ones in `state`, and return it.

    This also notes in the state which names must be masked when it is stored again.
    """
    given = _tables(model)
    with_variables = {at[1] for at in model.secrets.places if at[2:3] == ("table",)}
    for name, tables in given.items():
        for table in tables:
            if name in with_variables or without_login_and_query(table) != table:
                _store_masked(state, model, table)
    for name, loaded in state.loaded.items():
        stored = {piece.table for piece in loaded.pieces}.union(*loaded.cursors.values())
        masked = {found[1]: found[0] for found in map(_FINGERPRINT.fullmatch, stored) if found}
        if state.holds_secrets and (name not in model.origins or name in given):
            for table in stored.difference(masked.values()):
                _store_masked(state, model, table)
        if masked:  # A renamed pipeline is still stored under its former name.
            own = given.get(name) or list(state.stored_names)
            real_names = {}
            for table in own:
                fingerprint = model.secrets.fingerprints.of(table)
                if fingerprint in masked:
                    real_names[masked[fingerprint]] = table
            state.loaded[name] = loaded.with_tables(real_names)
    if state.holds_secrets:
        renew_fingerprints(state, model)
    return state


def renew_fingerprints(state: State, model: Model) -> None:
    """Update the fingerprints that format 1 stored, so that no unchanged table is reloaded."""
    for name in model.uses:
        if name not in model.origins:
            continue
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


def _store_masked(state: State, model: Model, table: str) -> None:
    shown = model.shown_table(table)
    if shown != table:
        state.stored_names[table] = f"{shown}#{model.secrets.fingerprints.of(table)}"
