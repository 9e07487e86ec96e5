"""Fills in what the meta-package depends on.

Our names are not on a package index, so an install from a checkout must point at its folders.
Wheels built for a release (STARLOOM_RELEASE=1) pin the version instead.
"""

import os
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class WorkspaceHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        extras = {
            name: [self._requirement(entry) for entry in entries]
            for name, entries in self.config["extras"].items()
        }
        extras["all"] = sorted({entry for entries in extras.values() for entry in entries})
        metadata["dependencies"] = [self._requirement(entry) for entry in self._defaults()]
        metadata["optional-dependencies"] = extras

    def _defaults(self) -> list[str]:
        """Return the folders of the workspace's members, except those that are extras."""
        root = Path(self.root)
        settings = tomllib.loads((root / "pyproject.toml").read_text())
        optional = {entry for entries in self.config["extras"].values() for entry in entries}
        members = [
            file.parent.relative_to(root).as_posix()
            for pattern in settings["tool"]["uv"]["workspace"]["members"]
            for file in sorted(root.glob(f"{pattern}/pyproject.toml"))
        ]
        return [member for member in members if member not in optional]

    def _requirement(self, entry: str) -> str:
        """`connectors/sql[odbc]` is a folder and an extra of it; other entries stay as they are."""
        path, bracket, extra = entry.partition("[")
        folder = Path(self.root, path)
        if not (folder / "pyproject.toml").is_file():
            return entry
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        name = project["name"] + bracket + extra
        if os.environ.get("STARLOOM_RELEASE"):
            return f"{name}=={project['version']}"
        return f"{name} @ {folder.as_uri()}"
