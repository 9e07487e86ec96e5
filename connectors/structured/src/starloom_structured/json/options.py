"""The options of the json source."""

from __future__ import annotations

from pydantic import Field

from starloom_structured.nested import NestedSource


class JsonOptions(NestedSource):
    harmless_options = frozenset({"*"})
    suffixes = (".json", ".jsonl", ".ndjson")
    sparse = True

    records: str | None = Field(
        None, min_length=1, description="The dotted path to the rows, such as `data.orders`."
    )
    lines: bool | None = Field(
        None,
        description="Whether each line is a document. By default it is in `.jsonl` and `.ndjson` "
        "files.",
    )
    encoding: str = Field(
        "utf-8", description="The encoding of files that have no byte-order mark."
    )
