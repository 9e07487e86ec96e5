"""The base class of calculation types."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from starloom.plugin.options import PluginType

if TYPE_CHECKING:
    from starloom.plugin.context import Context
    from starloom.plugin.relation import Relation
    from starloom.sql import Node


class Calculation(PluginType):
    """The base class of calculation types. A calculation turns its options into a SQL
    expression."""

    reach: ClassVar[str] = "whole"
    """The incremental scope. Set it to `row` if the value depends only on its own row, so that a
    run computes only the rows that changed. With `whole`, any change rebuilds the pipeline."""

    @abstractmethod
    def build(self, rows: Relation, context: Context) -> Node:
        """Return the expression, which may use the columns of `rows`."""
