"""Keeps an environment from writing to a warehouse that holds another environment's data."""

from __future__ import annotations

from typing import Any

from starloom.errors import ModelError, Problem
from starloom.model.environments import described, is_same, overrides_of
from starloom.model.masking import DEFAULT_WAREHOUSE
from starloom.model.model import Model
from starloom.run.state import State


def claim_warehouse(model: Model, state: State) -> list[Problem]:
    """Record that the warehouse belongs to the model's environment. Call this before any write.

    An environment may take a warehouse over from another only if it names that warehouse itself.
    """
    assert model.warehouse
    diagnostics = model.new_diagnostics()
    owner, own = state.environment, model.environment
    if state.runs and not is_same(owner, own):
        held = f"{model.warehouse.location} holds the data of {described(owner)}"
        at = ("environments", own) if own else ("warehouse",)
        if advice := _reason_to_refuse(model, owner):
            raise ModelError(f"{held}, so nothing was written. {advice}", at=at)
        diagnostics.warn(f"{held}. It now passes to {described(own)}, as the model says.", at)
    state.environment = own
    return diagnostics.problems


def _reason_to_refuse(model: Model, owner: str | None) -> str | None:
    """Return advice if the warehouse may not be taken from `owner`, or None if it may."""
    assert model.warehouse
    options = " or ".join(f"`{each}`" for each in model.warehouse.location_options) or "options"
    if own := model.environment:
        if _names_own_warehouse(model, own):
            return None
        return (
            f"Give '{own}' a `warehouse` with its own {options}. To hand this one over to it, "
            "name this one there."
        )
    advice = f"Add --env '{owner}'. To hand the warehouse over to runs without --env,"
    if _is_declared(model, owner) and not _names_own_warehouse(model, owner):
        return f"{advice} give '{owner}' one of its own, and name this one in `warehouse`."
    if not _gives_location(model, model.written.get("warehouse"), DEFAULT_WAREHOUSE):
        return f"{advice} name it with {options} in `warehouse`."
    return None


def _is_declared(model: Model, environment: str | None) -> bool:
    return any(is_same(environment, each) for each in model.written.get("environments") or ())


def _names_own_warehouse(model: Model, environment: str | None) -> bool:
    usual = model.written.get("warehouse")
    given = overrides_of(model, environment).get("warehouse")
    usual_type = usual.get("type") if isinstance(usual, dict) else None
    return _gives_location(model, given, usual_type or DEFAULT_WAREHOUSE)


def _gives_location(model: Model, given: Any, inherited_type: str) -> bool:
    """Return whether these options choose a warehouse. A memory limit, for example, does not."""
    assert model.warehouse
    if not isinstance(given, dict):
        return False
    options = model.warehouse.location_options or given.keys() - {"type"}
    is_other_type = not is_same(given.get("type") or inherited_type, inherited_type)
    return is_other_type or any(given.get(each) is not None for each in options)
