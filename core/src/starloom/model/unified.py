"""Unified layers, which are contracts for the results of pipelines."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from starloom.plugin.options import ByName, DeclaredType, Options, Shorthand


class LayerColumn(Shorthand):
    """A column of a unified layer. Its type may stand alone."""

    type: DeclaredType = Field(description="The type that values must fit without loss.")
    required: bool = Field(
        False, description="Whether a pipeline must supply the column. If not, it may be NULL."
    )
    description: str | None = Field(None, description="What the column holds.")


class UnifiedLayer(Options):
    """A contract for a pipeline's result."""

    columns: ByName[LayerColumn] = Field(
        min_length=1, description="The columns, by name and in order."
    )
    description: str | None = Field(None, description="What the result holds.")

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "string", "title": "file"}, handler(schema)]}


class LayerUse(Shorthand):
    """The unified layer that a pipeline fills. Its name may stand alone."""

    name: str = Field(description="An entry of `unified_layers`.")
    map: ByName[str] = Field(
        {}, description="Maps the layer's columns to the pipeline's. The rest match by name."
    )
