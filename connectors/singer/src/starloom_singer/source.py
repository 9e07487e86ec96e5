"""The options of the singer source."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from starloom import JsonValue, ReadRequest, Source, TableInfo
from starloom_singer.config import mark_secrets

if TYPE_CHECKING:
    import pyarrow as pa

    from starloom_singer.catalog import Catalog
    from starloom_singer.tap import Tap


def _words(command: str | list[str]) -> list[str]:
    if isinstance(command, str):
        try:
            command = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError:
            raise ValueError("`command` has a quote that is not closed.") from None
    if not command or not command[0] or "\0" in "".join(command):
        raise ValueError("`command` must name a program.")
    return command


class SingerSource(Source):
    """A Singer tap. A table is one of its streams."""

    type = "singer"
    operational_options = ("max_wait",)
    harmless_options = frozenset({"command.0", "config.start_date", "max_wait"})
    sparse = True
    repeats_keys = True
    pushes_down = frozenset({"columns"})

    command: Annotated[str | list[str], AfterValidator(_words)] = Field(
        description="The program and its arguments, as a list or one line. No shell is used."
    )
    config: Annotated[dict[str, JsonValue], AfterValidator(mark_secrets)] = Field(
        {}, description="The tap's settings."
    )
    catalog_flag: Literal["--catalog", "--properties"] = Field(
        "--catalog", description="The flag that passes the catalog. Older taps need `--properties`."
    )
    max_wait: float = Field(
        3600,
        ge=0,
        le=86_400,
        description="How many seconds to wait for another tap with the same token.",
    )

    @cached_property
    def tap(self) -> Tap:
        from starloom_singer.tap import Tap

        return Tap(list(self.command), self.config, self.folder, self.private_store, self.max_wait)

    @cached_property
    def catalog(self) -> Catalog:
        from starloom_singer.catalog import discover

        return discover(self.tap)

    def tables(self) -> list[str]:
        return [stream.id for stream in self.catalog.streams]

    def describe(self, table: str) -> TableInfo:
        return self.catalog.stream(table).describe()

    def read(self, request: ReadRequest) -> Iterator[pa.RecordBatch]:
        from starloom_singer.reader import read_stream

        return read_stream(self.tap, self.catalog, self.catalog_flag, request)
