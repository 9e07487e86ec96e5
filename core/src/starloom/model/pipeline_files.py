"""Finds the files below a model's folder `pipelines`."""

from __future__ import annotations

import os
import stat
from heapq import heappop, heappush
from pathlib import Path, PurePosixPath

from starloom.errors import ModelError

_FOLDER = "pipelines"
_SUFFIXES = (".yaml", ".yml")


def pipeline_files(folder: Path) -> list[str]:
    """The YAML files at any depth of `pipelines/`, as paths in the model's `folder`.

    Hidden files and folders are left out. Links are followed, and each file is listed once.
    Whatever cannot be read raises ModelError, as it may hold pipelines.
    """
    if not os.path.lexists(folder / _FOLDER):
        return []
    # A link to a folder above is a loop, too.
    home = folder.resolve()
    seen, found = {home, *home.parents}, []
    # What is reached through the fewest links comes first, so that a file keeps its real name.
    waiting = [(0, _FOLDER)]
    while waiting:
        links, name = heappop(waiting)
        path = folder / name
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
            if not (is_folder or is_pipeline_file(name)) or (real := path.resolve()) in seen:
                continue
            seen.add(real)
            if not is_folder:
                found.append(name)
                continue
            for entry in path.iterdir():
                if not entry.name.startswith("."):
                    heappush(waiting, (links + entry.is_symlink(), f"{name}/{entry.name}"))
        except OSError as error:
            raise ModelError(
                f"Cannot read {name}, which may hold pipelines: {error.strerror}. Mend its "
                "permissions or its link, or remove it."
            ) from None
    return sorted(found)


def is_pipeline_file(name: str) -> bool:
    path = PurePosixPath(name)
    is_hidden = any(part.startswith(".") for part in path.parts)
    return path.parts[:1] == (_FOLDER,) and path.suffix.lower() in _SUFFIXES and not is_hidden
