"""Where a model's files come from: its folder, or texts that stand in for them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from starloom.errors import ModelError
from starloom.model.pipeline_files import is_pipeline_file, pipeline_files

MODEL_FILE = "starloom.yaml"


@dataclass(frozen=True)
class Files:
    folder: Path
    texts: Mapping[str, str] = field(default_factory=dict)
    """Path in the folder → what counts in place of that file."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """They count before the environment and `.env`."""
    stored: str | None = None
    """A published model, which counts in place of all the files."""
    _asked: set[str] = field(default_factory=set)

    def get(self, name: str) -> Path | str | None:
        path = self.folder / Path(name).expanduser()
        self._asked.add(name)
        return self.texts.get(name, path if path.is_file() else None)

    def paths(self) -> list[Path]:
        """Of all that the model is read from, as far as it has been read."""
        known = {MODEL_FILE, ".env", *self._asked.copy()}
        with suppress(ModelError):  # Reading the model reports it.
            known.update(["pipelines", *self.pipeline_files()])
        return [self.folder / Path(name).expanduser() for name in known]

    def pipeline_files(self) -> list[str]:
        return sorted({*pipeline_files(self.folder), *filter(is_pipeline_file, self.texts)})

    def model_file(self) -> Path | str:
        if (found := self.get(MODEL_FILE)) is None:
            hint = " Rename starloom.yml." if (self.folder / "starloom.yml").exists() else ""
            raise ModelError(
                f"There is no {MODEL_FILE} in {self.folder}."
                + (hint or " Give its folder with --model, or make one with `starloom init`.")
            )
        return found
