"""What `unload` is asked to do."""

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
    """The histories in which revisions may stay that could be of the rows."""

    def check(self) -> None:
        if bool(self.files) == (self.where is not None):
            raise ModelError("Say which rows are to go with either --file or --where.")
        if self.checked and not self.history:
            raise ModelError("--checked needs --history.")

    def as_written(self) -> str:
        """For the run log, which must not tell whose rows they were."""
        return shlex.join(["unload", self.pipeline])
