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
    """Options that become one SQL expression."""

    reach: ClassVar[str] = "whole"
    """`row` promises that the value depends on its own row alone."""

    @abstractmethod
    def build(self, rows: Relation, context: Context) -> Node:
        """The expression, over the columns of `rows`."""
