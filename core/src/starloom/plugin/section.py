"""The base class of the top-level keys that plugins add to the model file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, Literal

from starloom.errors import KeyPath
from starloom.plugin.options import PluginType


class Section(PluginType):
    """A new top-level key of the model file. `type` is the key, and the fields are its options."""

    whole: ClassVar[str | None] = None
    """If the key's whole value goes into one field, such as a mapping of names, name it here."""

    def mentions(self) -> Iterable[tuple[Literal["pipeline", "module", "parameter"], str, KeyPath]]:
        """Return the names in the model that the section refers to, each with its option's path.

        The core warns of any that the model does not have.
        """
        return ()
