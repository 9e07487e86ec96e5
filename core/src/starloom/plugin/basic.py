"""The core's only plugin. It offers the `basic` step, which has just the common options."""

from __future__ import annotations

from typing import TYPE_CHECKING

from starloom.plugin.hooks import hookimpl

if TYPE_CHECKING:
    from starloom.plugin.step import Step


@hookimpl
def starloom_steps() -> list[type[Step]]:
    from starloom.plugin.step import Step

    return [Step]
