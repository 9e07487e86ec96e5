"""The base class of ready-made models."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from starloom.plugin.options import PluginType


@dataclass(frozen=True)
class Module:
    """A part of a solution that can be deployed by itself, with those that it `needs`."""

    description: str
    """What the module holds, in words for the user."""
    needs: tuple[str, ...] = ()
    """The names of the modules that are deployed along with it."""


class Solution(PluginType):
    """A ready-made model for a known source. A subclass's docstring says which source."""

    modules: ClassVar[Mapping[str, Module]] = {}
    """The parts that the user can choose from, by name."""
    needs_source: ClassVar[bool] = True
    """Whether the user must name a source. It is false if the solution brings its own data."""

    @abstractmethod
    def files(self, modules: list[str], source: Mapping[str, Any] | None) -> dict[str, str | bytes]:
        """Return the path and content of each file for these modules, including `starloom.yaml`.

        `source` holds the options of the source that `--from` names, with `${NAME}` in place of its
        password.
        """
