"""Adds `starloom plugins new`. It is apart from `starloom.testing`, which imports pytest."""

from collections.abc import Callable

import starloom


@starloom.hookimpl
def starloom_commands() -> "list[Callable[..., object]]":
    from starloom_scaffold.commands import plugins

    return [plugins]
