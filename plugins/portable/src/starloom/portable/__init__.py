"""Translates DuckDB's SQL for other engines, and keeps its meaning.

A warehouse plugin renders its queries with this package. Only the functions that `functions.toml`
lists are translated, according to the types of their operands. Everything else is refused.
"""

from starloom.portable.catalog import Catalog, Entry
from starloom.portable.dialect import Dialect
from starloom.portable.queries import Rendered, Stored, Translator
from starloom.portable.signatures import function_list
from starloom.portable.syntax import Syntax, Unsupported

__all__ = [
    "Catalog",
    "Dialect",
    "Entry",
    "Rendered",
    "Stored",
    "Syntax",
    "Translator",
    "Unsupported",
    "function_list",
]
