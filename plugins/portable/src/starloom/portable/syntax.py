"""Describes the SQL syntax of one engine."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import ClassVar

from starloom import ModelError


class Unsupported(ModelError):
    """SQL that the engine cannot run with DuckDB's meaning."""

    def __init__(self, what: str, warehouse: str) -> None:
        """`what` describes the SQL, and `warehouse` is the type of the warehouse."""
        super().__init__(
            f"The {warehouse} warehouse does not support {what}. It takes only what is tested to "
            "mean the same as on DuckDB, which docs/sql.md lists."
        )


class Syntax:
    """How one engine writes types, names, literals and functions.

    The defaults are standard SQL.
    """

    warehouse: ClassVar[str]
    """The warehouse's `type`, which messages show."""
    types: ClassVar[Mapping[str, str]]
    """Maps each kind of type to the engine's type. The one for `decimal` may use `{precision}` and
    `{scale}`, and the one for `list` may use `{item}`."""
    spellings: Mapping[str, str]
    """The function templates. Each maps a signature in `functions.toml` to the engine's SQL, if
    that is not the default. An empty text means that the engine lacks the function."""
    cast_results: ClassVar[frozenset[str]] = frozenset({"integer", "hugeint", "decimal", "float"})
    """The kinds of result that must be cast, because the engine may give a slightly different
    type."""
    longest_name: ClassVar[int] = 128
    """The most bytes that a name may have."""
    binding: ClassVar[str] = ""
    """A SQL template that evaluates operands once and reuses them, like `let`. `{values}` is the
    list of operands, and `{body}` refers to them as `{row}[1]`, `{row}[2]` and so on. If it is
    empty, each operand's SQL is repeated wherever it is used."""
    any_character: ClassVar[str] = r"[^\n]"
    """The regular expression for any character but a line break."""
    end_of_text: ClassVar[str] = "$"
    """The regular expression for the end of the text."""

    def schema(self, name: str) -> str:
        """Return the engine's name for one of Starloom's schemas."""
        return name

    def name(self, name: str) -> str:
        """Return the engine's name for a table or column. A long name is cut, and gets a hash."""
        encoded = name.encode()
        if len(encoded) <= self.longest_name:
            return name
        mark = hashlib.sha256(encoded).hexdigest()[:8]
        return f"{encoded[: self.longest_name - 9].decode(errors='ignore')}~{mark}"

    def column_name(self, name: str) -> str:
        """Return the engine's name for a column, if columns have rules of their own."""
        return self.name(name)

    def quoted(self, *names: str) -> str:
        """Quote each name, and join them with dots."""
        return ".".join('"' + name.replace('"', '""') + '"' for name in names)

    def string(self, text: str) -> str:
        """Return the literal for a text."""
        return "'" + text.replace("'", "''") + "'"

    def binary(self, digits: str) -> str:
        """Return the literal for the bytes that these hexadecimal digits spell."""
        return f"X'{digits}'"

    def in_byte_order(self, text: str) -> str:
        """Wrap a text expression, so that it sorts by its UTF-8 bytes."""
        return text

    def in_own_order(self, text: str) -> str:
        """Wrap a result column, to undo the effect of `in_byte_order` on it."""
        return text

    def path(self, steps: Sequence[str | int]) -> str:
        """Render the keys and positions of a JSON path, for `{path}` in a template."""
        raise NotImplementedError

    def replacement(self, parts: Sequence[str | int]) -> str:
        """Render a regex replacement from its texts and group numbers, for `{replacement}`."""
        raise NotImplementedError
