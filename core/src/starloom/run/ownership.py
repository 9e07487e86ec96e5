"""A warehouse belongs to the environment that last wrote to it."""

from __future__ import annotations

from typing import Any

from starloom.errors import ModelError, Problem
from starloom.model.environments import described, is_same, overrides_of
from starloom.model.masking import DEFAULT_WAREHOUSE
from starloom.model.model import Model
from starloom.run.state import State


def claim_warehouse(model: Model, state: State) -> list[Problem]:
    """Before any write. Only an environment that names the warehouse takes it from another."""
    assert model.warehouse
    diagnostics = model.new_diagnostics()
    owner, own = state.environment, model.environment
    if state.runs and not is_same(owner, own):
        held = f"{model.warehouse.location} holds the data of {described(owner)}"
        at = ("environments", own) if own else ("warehouse",)
        if advice := _objection(model, owner):
            raise ModelError(f"{held}, so nothing was written. {advice}", at=at)
        diagnostics.warn(f"{held}. It now passes to {described(own)}, as the model says.", at)
    state.environment = own
    return diagnostics.problems


def _objection(model: Model, owner: str | None) -> str | None:
    assert model.warehouse
    options = " or ".join(f"`{each}`" for each in model.warehouse.location_options) or "options"
    if own := model.environment:
        if _names_one(model, own):
            return None
        return (
            f"Give '{own}' a `warehouse` with its own {options}. To hand this one over to it, "
            "name this one there."
        )
    advice = f"Add --env '{owner}'. To hand the warehouse over to runs without --env,"
    if _is_declared(model, owner) and not _names_one(model, owner):
        return f"{advice} give '{owner}' one of its own, and name this one in `warehouse`."
    if not _says_where(model, model.written.get("warehouse"), DEFAULT_WAREHOUSE):
        return f"{advice} name it with {options} in `warehouse`."
    return None


def _is_declared(model: Model, environment: str | None) -> bool:
    return any(is_same(environment, each) for each in model.written.get("environments") or ())


def _names_one(model: Model, environment: str | None) -> bool:
    usual, given = model.written.get("warehouse"), overrides_of(model, environment).get("warehouse")
    usual_type = usual.get("type") if isinstance(usual, dict) else None
    return _says_where(model, given, usual_type or DEFAULT_WAREHOUSE)


def _says_where(model: Model, given: Any, inherited_type: str) -> bool:
    """An option such as a memory limit leaves it the same warehouse."""
    assert model.warehouse
    if not isinstance(given, dict):
        return False
    options = model.warehouse.location_options or given.keys() - {"type"}
    is_other_type = not is_same(given.get("type") or inherited_type, inherited_type)
    return is_other_type or any(given.get(each) is not None for each in options)
