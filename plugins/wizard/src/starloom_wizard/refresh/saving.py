"""Replaces a model's files: each whole, and only once all are written."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from starloom import EnvironmentFailure, atomic_write


def save(folder: Path, texts: Mapping[str, str], old: Mapping[str, str]) -> None:
    paths = {file: (folder / file).resolve() for file in texts}
    try:
        with ExitStack() as stack:
            for file, path in paths.items():
                stack.enter_context(atomic_write(path)).write_bytes(texts[file].encode())
            for file, path in paths.items():
                if path.read_bytes() != old[file].encode():
                    raise EnvironmentFailure(f"{file} was edited meanwhile. Nothing was changed.")
    except OSError as error:
        raise EnvironmentFailure(f"Cannot write in {folder}: {error.strerror}.") from None
