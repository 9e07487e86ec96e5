"""Writes a new plugin's package from the files in templates/."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import distributions, entry_points, version
from pathlib import Path
from string import Template
from typing import Self

from starloom import EnvironmentFailure, ModelError, installed_types, names

_TEMPLATES = Path(__file__).with_name("templates")
_NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_LONGEST_NAME = 30


class Kind(StrEnum):
    source = "source"
    step = "step"
    calculation = "calculation"
    target = "semantic-target"


@dataclass(frozen=True)
class Scaffold:
    type: str
    kind: Kind

    @classmethod
    def named(cls, name: str, kind: Kind) -> Self:
        """`fixed-width` and `starloom-fixed-width` both give the type `fixed_width`."""
        type_ = name.replace("-", "_").removeprefix("starloom_")
        if not _NAME.fullmatch(type_) or len(type_) > _LONGEST_NAME:
            raise ModelError(
                f"'{name}' cannot name a plugin. Use up to {_LONGEST_NAME} small letters and "
                "digits, a letter first, and _ or - between words, as in fixed_width."
            )
        scaffold = cls(type_, kind)
        scaffold._require_free_name()
        return scaffold

    @property
    def package(self) -> str:
        return f"starloom_{self.type}"

    @property
    def distribution(self) -> str:
        return self.package.replace("_", "-")

    def write(self, folder: Path) -> None:
        try:
            if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise ModelError(f"{folder} exists already. Give a new or empty folder with --to.")
            for name, text in self._files().items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("x", encoding="utf-8") as file:
                    file.write(text)
        except OSError as error:
            raise EnvironmentFailure(f"Cannot write to {folder}: {error.strerror}.") from None

    def _require_free_name(self) -> None:
        for each in installed_types():
            if names.fold(each.name) == self.type:
                raise ModelError(
                    f"'{each.name}' is a {each.kind} of {each.distribution} already. "
                    "Choose another name."
                )
        # pip would put the new package in the place of one with the same name.
        known = [each.name for each in distributions() if each.name]
        known += [each.module for each in entry_points(group="starloom.catalog")]
        if self.distribution in (each.lower().replace("_", "-") for each in known):
            raise ModelError(f"There is a plugin {self.distribution} already. Choose another name.")

    def _files(self) -> dict[str, str]:
        values = {
            "type": self.type,
            "kind": self.kind.replace("-", " "),
            "hook": f"starloom_{self.kind.replace('-', '_')}s",
            "module": self.kind.name,
            "cls": f"{self.type}_{self.kind.name}".title().replace("_", ""),
            "package": self.package,
            "distribution": self.distribution,
            "core": core_requirement(version("starloom-core")),
        }
        files = {
            path.relative_to(folder).with_suffix("").as_posix(): path.read_text("utf-8")
            for folder in (_TEMPLATES / "common", _TEMPLATES / self.kind)
            for path in folder.rglob("*.template")
        }
        return {
            re.sub("PACKAGE|TYPE", lambda m: values[m[0].lower()], name): (
                Template(text).substitute(values)
            )
            for name, text in files.items()
        }


def core_requirement(core: str) -> str:
    """Before 1.0, each minor version may change the plugin API."""
    from packaging.version import Version

    now = Version(core)
    limit = now.major + 1 if now.major else f"0.{now.minor + 1}"
    return f"starloom-core>={now.public},<{limit}"
