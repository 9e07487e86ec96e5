"""The command `query`."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

import starloom
from starloom.cli.options import (
    HERE,
    EnvOption,
    ModelOption,
)


class QueryFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def query(
    sql: Annotated[str, typer.Argument(help="The query, which goes to the warehouse unchanged.")],
    model: ModelOption = HERE,
    env: EnvOption = None,
    format: Annotated[QueryFormat, typer.Option(help="How to print the rows.")] = QueryFormat.table,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Read the warehouse."""
    from starloom.cli.rows import WRITERS

    with starloom.load(model, env=env).stream(sql) as batches:
        WRITERS[QueryFormat.json if json else format](batches)
