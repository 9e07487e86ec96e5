"""Keeps every revision of each row, and looks after the tables that hold them."""

import starloom


@starloom.hookimpl
def starloom_steps() -> "list[type[starloom.Step]]":
    from starloom_history.step import HistoryStep

    return [HistoryStep]
