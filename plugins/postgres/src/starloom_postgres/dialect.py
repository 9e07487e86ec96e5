"""The SQL dialect of PostgreSQL."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from starloom.portable import Dialect

STATE = "_starloom"
READER = (STATE, "reader")
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")


class PostgresDialect(Dialect):
    warehouse = "postgres"
    types = {
        "text": "text",
        "json": "text",  # `json` cannot be compared, and `jsonb` would change the text.
        "integer": "bigint",
        "hugeint": "numeric",
        "decimal": "numeric({precision},{scale})",
        "float": "double precision",
        "boolean": "boolean",
        "date": "date",
        "time": "time",
        "timestamp": "timestamp",
        "timestamptz": "timestamptz",
        "binary": "bytea",
        "list": "{item}[]",
    }
    cast_results = frozenset({"integer", "hugeint", "float"})
    longest_name = 63

    def __init__(self, schema_prefix: str) -> None:
        self._prefix = schema_prefix
        self.spellings = _spellings(self.schema(STATE))

    def schema(self, name: str) -> str:
        return self._prefix + name if name else "pg_temp"

    def column_name(self, name: str) -> str:
        return f"{name}_" if name in _SYSTEM_COLUMNS else self.name(name)

    def binary(self, digits: str) -> str:
        return f"decode('{digits}', 'hex')"

    def in_byte_order(self, text: str) -> str:
        return f'({text} COLLATE "C")'

    def in_own_order(self, text: str) -> str:
        return f'{text} COLLATE "default"'

    def path(self, steps: Sequence[str | int]) -> str:
        return "".join(f" -> {self.string(s) if isinstance(s, str) else s}" for s in steps)

    def replacement(self, parts: Sequence[str | int]) -> str:
        return "".join(
            each.replace("\\", "\\\\") if isinstance(each, str) else f"\\{each or '&'}"
            for each in parts
        )


def resource(name: str, state_schema: str) -> str:
    """Read a file of this package, and put the helpers' schema in place of `starloom.`."""
    text = files(__package__).joinpath(name).read_text("utf-8")
    return text.replace("starloom.", f"{state_schema}.")


@cache
def _spellings(state_schema: str) -> dict[str, str]:
    return tomllib.loads(resource("spellings.toml", state_schema))
