"""The commands of the semantic layer."""

from __future__ import annotations

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import starloom
from starloom import names
from starloom.cli import output
from starloom.cli.options import (
    HERE,
    EnvOption,
    FileOption,
    JsonOption,
    ModelOption,
    ParamOption,
    parse_pairs,
)
from starloom.errors import ModelError

if TYPE_CHECKING:
    from starloom.plugin.results import ExportResult
    from starloom.run.querying import Report

Repeated = list[str] | None


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    xlsx = "xlsx"


def report(
    measure: Annotated[
        Repeated,
        typer.Option(metavar="NAME", help="A measure, or a column to total. This may be repeated."),
    ] = None,
    by: Annotated[
        Repeated,
        typer.Option(
            metavar="PIPELINE.COLUMN",
            help="A column or hierarchy to group by. This may be repeated.",
        ),
    ] = None,
    where: Annotated[
        Repeated,
        typer.Option(metavar="CONDITION", help="Count only these rows. This may be repeated."),
    ] = None,
    role: Annotated[str | None, typer.Option(help="See only what this role sees.")] = None,
    user: Annotated[str | None, typer.Option(help="The reader, for a role's #User#.")] = None,
    format: Annotated[Format | None, typer.Option(help="How to print the rows.")] = None,
    to: FileOption = None,
    sql: Annotated[bool, typer.Option("--sql", help="Show the query, not its rows.")] = False,
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Compute measures, by any columns that they lead to."""
    format = Format.json if json else format or output.format_of(to, Format)
    if format == Format.xlsx and not (to or sql) and sys.stdout.isatty():
        raise ModelError("A workbook needs a file. Add --to report.xlsx.")
    project, params = starloom.load(model, env=env), parse_pairs(param, "--param")
    with project.reporting(
        measure or [], by or [], where or [], role=role, user=user, params=params
    ) as found:
        for warning in found.warnings:
            output.say(f"warning: {warning}")
        with output.redirected(to, for_excel=format == Format.csv):
            if sql:
                print(found.sql)
            else:
                _print(found, format)


def _print(found: Report, format: Format) -> None:
    from starloom.cli import rows, spreadsheets

    if format == Format.xlsx:
        spreadsheets.write_workbook(found.batches(), found.formats, sys.stdout.buffer)
    else:
        rows.WRITERS[format](found.batches())


def export(
    target: Annotated[
        str, typer.Argument(help="The format, such as tabular, mondrian, metricflow or cube.")
    ],
    to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder. The default is the target's `path`."),
    ] = None,
    option: Annotated[
        Repeated,
        typer.Option(
            metavar="NAME=VALUE", help="Set an option of the target. This may be repeated."
        ),
    ] = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    json: JsonOption = False,
) -> None:
    """Write the semantic model for a BI tool."""
    result = starloom.load(model, env=env).export(
        target, to, options=parse_pairs(option, "--option"), params=parse_pairs(param, "--param")
    )
    for warning in result.warnings:
        output.say(f"warning: {warning}")
    output.say(export_summary(result))
    if json:
        output.print_json(asdict(result))


def export_summary(result: ExportResult) -> str:
    if not (result.written or result.removed):
        return f"The {result.target} export in {result.folder} is up to date."
    removed = f", and removed {len(result.removed):,}" if result.removed else ""
    written = names.counted(len(result.written), "file")
    return f"Wrote {written} of the {result.target} export in {result.folder}{removed}."
