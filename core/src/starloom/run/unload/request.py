"""Describes what `unload` is asked to do."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from starloom.errors import ModelError


@dataclass(frozen=True)
class Unload:
    pipeline: str
    files: tuple[str, ...] = ()
    where: str | None = None
    history: bool = False
    checked: tuple[str, ...] = ()
    """The histories that the user has checked by hand, so that doubtful rows may stay in them."""

    def check(self) -> None:
        if bool(self.files) == (self.where is not None):
            raise ModelError("Say which rows are to go with either --file or --where.")
        if self.checked and not self.history:
            raise ModelError("--checked needs --history.")

    def as_written(self) -> str:
        """Return the command for the run log, without the options that identify the rows."""
        return shlex.join(["unload", self.pipeline])
