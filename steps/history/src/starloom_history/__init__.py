"""Keeps every revision of each row, and manages the tables that hold them."""

from collections.abc import Callable

import starloom


@starloom.hookimpl
def starloom_steps() -> "list[type[starloom.Step]]":
    from starloom_history.step import HistoryStep

    return [HistoryStep]


@starloom.hookimpl
def starloom_commands() -> "list[Callable[..., object]]":
    from starloom_history.commands import history

    return [history]
