"""SQL as SQLGlot trees. Steps and calculations build theirs with the names exported here."""

from starloom.sql.arithmetic import divide
from starloom.sql.casts import Conversion, convert
from starloom.sql.errors import duckdb_errors, duckdb_message
from starloom.sql.exact_json import unwrap_json, unwrap_text, wrap_numbers
from starloom.sql.local_times import is_ambiguous
from starloom.sql.trees import (
    Node,
    aliased,
    all_of,
    any_of,
    cast,
    column,
    identifier,
    literal,
    named,
    same,
    select,
    sql_type,
    template,
)

__all__ = [
    "Conversion",
    "Node",
    "aliased",
    "all_of",
    "any_of",
    "cast",
    "column",
    "convert",
    "divide",
    "duckdb_errors",
    "duckdb_message",
    "identifier",
    "is_ambiguous",
    "literal",
    "named",
    "same",
    "select",
    "sql_type",
    "template",
    "unwrap_json",
    "unwrap_text",
    "wrap_numbers",
]
