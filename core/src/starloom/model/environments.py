"""Names environments, and gives each one its own folders."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starloom import names
from starloom.errors import StarloomError
from starloom.formats import OWN_FOLDER
from starloom.model.model import Model

_LONGEST_NAME = 200
# Windows keeps these names for devices, and drops a dot or a space at the end.
_UNSAFE = re.compile(r"^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).|[. ]$")


def is_same(environment: str | None, other: str | None) -> bool:
    return names.fold(environment or "") == names.fold(other or "")


def described(environment: str | None) -> str:
    return f"the environment '{environment}'" if environment else "runs without --env"


def subfolder(environment: str | None) -> Path:
    """Return the environment's folder within `.starloom`, which is unique on any file system."""
    if not environment:
        return Path()
    name = quote(names.fold(environment), safe=" ", errors="surrogatepass")
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
    if len(name) > _LONGEST_NAME:
        name = f"{name[:100]}+{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return Path("environments", name)


def overrides_of(model: Model, environment: str | None) -> dict[str, Any]:
    """Return an environment's overrides as they are written, with no variable filled in."""
    environments = model.written.get("environments")
    if not (environment and isinstance(environments, dict)):
        return {}
    found = environments.get(names.find(environment, environments))
    return found if isinstance(found, dict) else {}


def placed_target(model: Model, entry: Any) -> Any:
    """Point an entry of `semantic` at the environment's own folder.

    An entry stays as it is if the environment itself gives it a `path`.
    """
    if not (model.environment and isinstance(entry, dict)):
        return entry
    is_inherited = "semantic" not in overrides_of(model, model.environment)
    if entry.get("path") and not is_inherited:
        return entry
    try:
        target = model.registry.get("semantic target", str(entry.get("type")))
    except StarloomError:  # This is reported when the entry is read.
        return entry
    path = entry.get("path") or f"out/{target.type}"
    if not isinstance(path, str):
        return entry
    if is_inherited:
        entry = {key: value for key, value in entry.items() if key not in target.location_options}
    return entry | {"path": str(_own_export(model.environment, Path(path)))}


def _own_export(environment: str, path: Path) -> Path:
    """Keep the export away from the usual folder, where a BI tool might pick it up."""
    parts = ("_" if each == ".." else each for each in path.parts if each != path.anchor)
    return Path(OWN_FOLDER, subfolder(environment), "exports", *parts)
