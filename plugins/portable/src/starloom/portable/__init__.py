"""DuckDB's SQL, with its meaning, on other engines: what a warehouse plugin renders trees with.

Only what `functions.toml` lists is translated, by the types of its operands. The rest is refused.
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
