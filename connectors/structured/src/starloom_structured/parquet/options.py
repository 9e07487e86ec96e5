"""The options of the parquet source."""

from __future__ import annotations

from pydantic import Field

from starloom_structured.nested import NestedSource


class ParquetOptions(NestedSource):
    harmless_options = frozenset({"*"})
    suffixes = (".parquet", ".pq")
    may_be_blank = False
    pushes_down = frozenset({"columns"})

    records: str | None = Field(
        None, min_length=1, description="The dotted path to a list whose items are the rows."
    )
