"""The SQL dialect of Trino."""

from __future__ import annotations

import hashlib
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from starloom.portable import Dialect

STATE = "_starloom"
# Metastores keep a table's name in a path, and escape these or refuse them.
_UNSAFE = re.compile(r"""^\.|[\x00-\x1f"#%'*/:=?\\{\[\]^$@]""")


class TrinoDialect(Dialect):
    warehouse = "trino"
    types = {
        "text": "varchar",
        "json": "varchar",
        "integer": "bigint",
        "hugeint": "decimal(38,0)",
        "decimal": "decimal({precision},{scale})",
        "float": "double",
        "boolean": "boolean",
        "date": "date",
        "time": "time(6)",
        "timestamp": "timestamp(6)",
        "timestamptz": "timestamp(6) with time zone",
        "binary": "varbinary",
        "list": "array({item})",
    }
    binding = "transform(ARRAY[ROW({values})], {row} -> {body})[1]"
    end_of_text = r"\z"

    def __init__(self, schema_prefix: str) -> None:
        self._prefix = schema_prefix
        self.spellings = _spellings()

    def schema(self, name: str) -> str:
        return self._prefix + name

    def own(self, name: str) -> str:
        """Return the qualified name of a table or view in Starloom's own schema."""
        return self.quoted(self.schema(STATE), name)

    def name(self, name: str) -> str:
        name = name.lower()
        if _UNSAFE.search(name):
            name = f"{_UNSAFE.sub('_', name)}~{hashlib.sha256(name.encode()).hexdigest()[:4]}"
        return super().name(name)

    def column_name(self, name: str) -> str:
        return name.lower()

    def path(self, steps: Sequence[str | int]) -> str:
        """Render a JSON path as an expression on the document `j`."""
        found = "j"
        for step in steps:
            if isinstance(step, str):
                members = "IF(json_format(o) LIKE '{%', CAST(o AS map(varchar, json)))"
                found = (
                    f"transform(ARRAY[{found}], o -> element_at({members}, {self.string(step)}))[1]"
                )
            else:
                position = step + 1 if step >= 0 else step  # Trino counts from 1.
                found = f"element_at(TRY_CAST({found} AS array(json)), {position})"
        return found

    def replacement(self, parts: Sequence[str | int]) -> str:
        """Render a replacement.

        The templates wrap the pattern in a group, so numbers go up by one.
        """
        return "".join(
            f"${each + 1}" if isinstance(each, int) else re.sub(r"[\\$\d]", r"\\\g<0>", each)
            for each in parts
        )


@cache
def _spellings() -> dict[str, str]:
    return tomllib.loads(files(__package__).joinpath("spellings.toml").read_text("utf-8"))
