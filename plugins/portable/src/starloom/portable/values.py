"""Translated expressions, and their types. DuckDB itself says what type each has."""

from __future__ import annotations

import re
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from starloom import DataType
from starloom.sql import cast, closed_engine, duckdb_message, literal, render

if TYPE_CHECKING:
    import duckdb

_KINDS = {
    "VARCHAR": "text",
    "U?(TINYINT|SMALLINT|INTEGER|BIGINT)": "integer",
    "HUGEINT": "hugeint",
    r"DECIMAL\(\d+,\d+\)": "decimal",
    "DOUBLE": "float",
    "TIMESTAMP WITH TIME ZONE": "timestamptz",
    "BLOB": "binary",
    '"NULL"': "null",
    r".*\[\]": "list",
    "BOOLEAN|DATE|TIME|TIMESTAMP|JSON": "",
}
EXACT = ("integer", "hugeint", "decimal")
MOMENTS = ("date", "timestamp", "timestamptz")
SPANS = ("months", "days", "seconds")
"""The kinds of interval. Engines differ here, so an interval is a whole number of one unit."""
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Type:
    kind: str
    name: str
    """The type's name in DuckDB."""

    @staticmethod
    @cache
    def named(name: str) -> Type:
        """Look a type up by its name in DuckDB.

        One that no dialect supports has the kind `other`.
        """
        kinds = (kind or name.lower() for each, kind in _KINDS.items() if re.fullmatch(each, name))
        return Type(next(kinds, "other"), name)

    @staticmethod
    @cache
    def of(type_: DataType) -> Type:
        """Return the type that a column is stored in.

        A column with only NULLs is stored as text.
        """
        return type_of(render(cast(literal(None), type_)))

    @property
    def digits(self) -> tuple[int, int]:
        """The precision and scale of a decimal."""
        sizes = [int(each) for each in re.findall(r"\d+", self.name)] or [0, 0]
        return sizes[0], sizes[1]

    @property
    def item(self) -> Type:
        return Type.named(self.name.removesuffix("[]"))

    @property
    def declared(self) -> DataType:
        if self.kind == "hugeint":
            return DataType("integer")
        return DataType.parse(self.name if self.kind == "decimal" else self.kind)

    def __str__(self) -> str:
        return self.name.lower() if self.kind == "other" else self.kind


@dataclass(frozen=True)
class Value:
    sql: str
    type: Type
    literal: str | None = None
    """Its SQL in DuckDB, if it is a literal. Some literals fit more types than a column would."""
    text: str | None = None
    """The text of a string literal."""

    @property
    def kind(self) -> str:
        return self.type.kind


NULL = Value("NULL", Type.named('"NULL"'), "NULL")
NEVER = Type("never", '"NULL"')
"""The type of `error(...)`, which never returns a value."""
TEXT, BOOLEAN, BIGINT = (Type.named(name) for name in ("VARCHAR", "BOOLEAN", "BIGINT"))


@lru_cache(maxsize=65_536)
def type_of(expression: str, *operands: str) -> Type:
    """Ask DuckDB for an expression's type. `operands` has the types of the columns a0, a1, ...."""
    import duckdb

    columns = (f"CAST(NULL AS {name}) AS a{n}" for n, name in enumerate(operands))
    source = ", ".join(["1", *columns]).replace('CAST(NULL AS "NULL")', "NULL")
    try:
        with _LOCK:
            (found,) = _engine("UTC").sql(f"SELECT {expression} FROM (SELECT {source})").types
    except duckdb.Error:
        return Type("other", "unknown")
    return Type.named(str(found))


@lru_cache(maxsize=65_536)
def evaluated(expression: str, zone: str) -> Any:
    """Evaluate an expression on DuckDB. Raise ValueError if that fails."""
    import duckdb

    try:
        with _LOCK:
            return _engine(zone).execute(f"SELECT {expression}").fetchall()[0][0]
    except duckdb.Error as error:
        raise ValueError(duckdb_message(error)) from None


@cache
def _engine(zone: str) -> duckdb.DuckDBPyConnection:
    return closed_engine(zone)
