"""How one engine spells things."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import ClassVar

from starloom.errors import ModelError


class Unsupported(ModelError):
    """SQL that the engine cannot run with DuckDB's meaning."""

    def __init__(self, what: str, warehouse: str) -> None:
        super().__init__(
            f"The {warehouse} warehouse does not support {what}. It takes only what is tested to "
            "mean the same as on DuckDB, which docs/sql.md lists."
        )


class Syntax:
    """How one engine writes types, names, literals and functions.

    The defaults are standard SQL.
    """

    warehouse: ClassVar[str]
    """Its `type`, for messages."""
    types: ClassVar[Mapping[str, str]]
    """Kind → the engine's type. `decimal` has {precision} and {scale}, and `list` has {item}."""
    spellings: Mapping[str, str]
    """Signature in `functions.toml` → the engine's SQL, where that is not the default; empty text
    where it has none."""
    cast_results: ClassVar[frozenset[str]] = frozenset({"integer", "hugeint", "decimal", "float"})
    """The kinds of result that must be cast, as the engine may give a kindred type."""
    longest_name: ClassVar[int] = 128
    """In bytes."""
    binding: ClassVar[str] = ""
    """An expression for {body}, in which {row}[1] and so on are the {values}. Without one, they are
    repeated."""
    any_character: ClassVar[str] = r"[^\n]"
    end_of_text: ClassVar[str] = "$"
    """These two are parts of regular expressions."""

    def schema(self, name: str) -> str:
        """What one of Starloom's schemas is called there."""
        return name

    def name(self, name: str) -> str:
        """What a table or column is called there. Long names stay distinct and stable."""
        encoded = name.encode()
        if len(encoded) <= self.longest_name:
            return name
        mark = hashlib.sha256(encoded).hexdigest()[:8]
        return f"{encoded[: self.longest_name - 9].decode(errors='ignore')}~{mark}"

    def column_name(self, name: str) -> str:
        return self.name(name)

    def quoted(self, *names: str) -> str:
        return ".".join('"' + name.replace('"', '""') + '"' for name in names)

    def string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def binary(self, digits: str) -> str:
        return f"X'{digits}'"

    def in_byte_order(self, text: str) -> str:
        """An expression of text that sorts by its UTF-8 bytes."""
        return text

    def in_own_order(self, text: str) -> str:
        """For a result: undoes whatever `in_byte_order` may have left on it."""
        return text

    def path(self, steps: Sequence[str | int]) -> str:
        """For `{path}`: keys and positions in a JSON document, as the spellings need them."""
        raise NotImplementedError

    def replacement(self, parts: Sequence[str | int]) -> str:
        """For `{replacement}`: text, and the numbers of groups."""
        raise NotImplementedError
