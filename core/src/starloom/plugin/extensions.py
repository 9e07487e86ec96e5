"""Base classes of what a plugin can add around a model."""

from __future__ import annotations

from pydantic import Field

from starloom.plugin.options import PluginType


class Section(PluginType):
    """A top-level key of the model file, named by `type`. Its fields check what stands below it."""


class SemanticTarget(PluginType):
    """A format that the semantic model is written in."""

    path: str | None = Field(None, description="The folder to write to.")


class Solution(PluginType):
    """A ready-made model for a known source."""
