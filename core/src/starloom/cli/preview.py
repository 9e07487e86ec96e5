"""The command `preview`."""

from __future__ import annotations

import io
import re
import sys
import zipfile
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import starloom
from starloom import names
from starloom.cli import output
from starloom.cli.options import (
    HERE,
    AsOfOption,
    EnvOption,
    FileOption,
    ModelOption,
    ParamOption,
    parse_clock,
    parse_pairs,
)
from starloom.errors import ModelError

if TYPE_CHECKING:
    from starloom.inspection.preview import Preview, StepRows


class PreviewFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    zip = "zip"


def preview(
    pipeline: Annotated[str, typer.Argument(help="The pipeline to show.")],
    step: Annotated[
        str | None,
        typer.Option(
            metavar="N|all", help="The step, or 0 for the input. The default is the result."
        ),
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="CONDITION", help="The rows to show.")
    ] = None,
    order_by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to sort by. Add `desc` to reverse it."),
    ] = None,
    limit: Annotated[int, typer.Option(help="How many rows to show.")] = 250,
    sample: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Read this many rows of each source table.")
    ] = None,
    from_source: Annotated[
        bool, typer.Option("--from-source", help="Read the sources even if they are loaded.")
    ] = False,
    sql: Annotated[bool, typer.Option("--sql", help="Show the SQL, not its rows.")] = False,
    format: Annotated[
        PreviewFormat | None,
        typer.Option(help="The output format. A zip has a CSV file for each step."),
    ] = None,
    to: FileOption = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    as_of: AsOfOption = None,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Show a pipeline's rows after any step. Nothing is written, and no service is called."""
    if json:
        format = PreviewFormat.json
    elif format is None:
        format = output.format_of(to, PreviewFormat)
    wanted = _parse_step(step)
    if step == "all" and format == PreviewFormat.csv:
        raise ModelError("A CSV file holds one step. For all of them, use --format zip.")
    if format == PreviewFormat.zip and not (to or sql) and sys.stdout.isatty():
        raise ModelError("A zip needs a file. Add --to steps.zip.")
    found = starloom.load(model, env=env).preview(
        pipeline,
        step=wanted,
        where=where,
        order_by=order_by or [],
        limit=0 if sql else limit,
        sample=sample,
        from_source=from_source,
        params=parse_pairs(param, "--param"),
        as_of=parse_clock(as_of),
    )
    with output.redirected(to, for_excel=format == PreviewFormat.csv):
        if sql:
            print("\n\n".join(f"-- {' '.join(s.title.split())}\n{s.sql};" for s in found.steps))
        else:
            _print(found, format, are_several=step == "all")
    for problem in found.warnings:
        output.show_problem(problem)
    if not sql:
        for note in _notes(found):
            output.say(note)


def _parse_step(given: str | None) -> int | Literal["all"] | None:
    if given is None:
        return None
    if given == "all":
        return "all"
    if not re.fullmatch(r"[0-9]+", given):
        raise ModelError(f"--step takes a number or `all`, not '{given}'.")
    return int(given)


def _print(found: Preview, format: PreviewFormat, are_several: bool) -> None:
    from starloom.cli import rows

    if format == PreviewFormat.zip:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for step in found.steps:
                text = io.StringIO()
                rows.write_csv(step.rows.to_reader(), text)
                name = re.sub(r"[^\w -]", "", step.title)
                archive.writestr(f"{name}.csv", text.getvalue().encode("utf-8-sig"))
        sys.stdout.buffer.write(content.getvalue())
    elif not are_several:
        _print_step(found.steps[0], format)
    elif format == PreviewFormat.json:
        output.print_json({s.title: list(rows.objects(s.rows.to_reader())) for s in found.steps})
    else:
        for number, step in enumerate(found.steps):
            if number > 0:
                print()
            print(output.printable(f"{found.pipeline}, {step.title}"))
            _print_step(step, format)


def _print_step(step: StepRows, format: PreviewFormat) -> None:
    from starloom.cli import rows

    rows.WRITERS[format](step.rows.to_reader())


def _notes(found: Preview) -> list[str]:
    notes = []
    if cut := [len(step.rows) for step in found.steps if step.has_more]:
        notes.append(
            f"There are more than {names.counted(cut[0], 'row')}. For more, raise --limit."
        )
    if whole := [step.title for step in found.steps if not step.is_narrowed]:
        notes.append(f"Not filtered or sorted, for lack of a column: {names.listed(whole)}.")
    if found.is_from_warehouse:
        notes.append("This starts from what the last run loaded. --from-source reads the sources.")
    if found.sampled:
        listed = ", ".join(f"'{name}' ({rows:,} rows)" for name, rows in found.sampled.items())
        notes.append(
            f"This works from a sample, the first rows of {listed}. So totals may be too low, and "
            "lookups may find nothing. For more, give --sample."
        )
    if found.begun_anew:
        notes.append(
            f"The history of {names.listed(found.begun_anew)} starts anew here, as in a first run."
        )
    if found.unanswered:
        notes.append(
            f"In {names.listed(found.unanswered)}, what only a run fetches or fills is missing."
        )
    return notes
