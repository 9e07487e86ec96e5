"""Fills in `${NAME}` and `${NAME:-default}`, from the environment or `.env`, after parsing."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from starloom import names
from starloom.errors import KeyPath
from starloom.model.findings import Findings
from starloom.model.secrets import Secrets
from starloom.plugin.scalars import Items, Place, Scalar

_VARIABLE = re.compile(r"\$\$(?=\{)|\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")


def read_variables(folder: Path, findings: Findings) -> dict[str, str]:
    """The environment, over the `.env` beside the model."""
    stored: Mapping[str, str | None] = {}
    if (folder / ".env").is_file():
        from dotenv import dotenv_values

        try:
            stored = dotenv_values(folder / ".env", interpolate=False, encoding="utf-8-sig")
        except (UnicodeDecodeError, OSError):
            findings.error("Cannot read the file. Save it as UTF-8.", place=Place(".env", 1))
    return {name: value for name, value in stored.items() if value is not None} | dict(os.environ)


def interpolate(
    node: Any, variables: Mapping[str, str], secrets: Secrets, findings: Findings, at: KeyPath = ()
) -> Any:
    """A copy of `node` with the variables filled in. `$${` stands for a plain `${`."""
    if isinstance(node, dict):
        return {k: interpolate(v, variables, secrets, findings, (*at, k)) for k, v in node.items()}
    if isinstance(node, Items):
        items = Items(
            interpolate(v, variables, secrets, findings, (*at, i)) for i, v in enumerate(node)
        )
        items.places, items.written = node.places, node.written
        return items
    if not isinstance(node, Scalar) or "${" not in node:
        return node

    def value_of(match: re.Match[str]) -> str:
        name, default = match["name"], match["default"]
        if name is None:
            return "$"
        if variables.get(name):
            secrets.add(variables[name], shown_as=f"${{{name}}}")
            return variables[name]
        if default is None and name not in variables:
            meant = names.nearest(name, variables)
            hint = f" Did you mean {meant}?" if meant and meant[:2] == name[:2] else ""
            findings.error(
                f"The variable {name} is not set, in the environment or in .env.{hint}", at
            )
            return match[0]
        return default or ""

    return Scalar(_VARIABLE.sub(value_of, node), node.plain, node.place)
