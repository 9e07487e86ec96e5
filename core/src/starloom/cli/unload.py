"""The command `unload`, which removes rows on purpose."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

import starloom
from starloom import names
from starloom.cli import output
from starloom.cli.options import (
    HERE,
    AsOfOption,
    EnvOption,
    JsonOption,
    ModelOption,
    ParamOption,
    TriggerOption,
    parse_clock,
    parse_pairs,
)
from starloom.errors import Problem, StarloomError

if TYPE_CHECKING:
    from starloom.plugin.results import Removal, RunResult


def unload(
    pipeline: Annotated[str, typer.Argument(help="The pipeline that loaded the rows.")],
    file: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Remove this file's rows. Give a name or a glob, once or more."
        ),
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(metavar="CONDITION", help="Remove the staged rows that meet this condition."),
    ] = None,
    history: Annotated[
        bool,
        typer.Option("--history", help="Also erase them from history, rejects, cache and log."),
    ] = False,
    checked: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep this history's revisions whose origin is unclear."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the rows, and change nothing.")
    ] = False,
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    as_of: AsOfOption = None,
    trigger: TriggerOption = "command",
    json: JsonOption = False,
) -> None:
    """Remove rows from the warehouse, and from all that is made from them."""
    try:
        result = starloom.load(model, env=env).unload(
            pipeline,
            file=file or [],
            where=where,
            history=history,
            checked=checked or [],
            dry_run=dry_run,
            params=parse_pairs(param, "--param"),
            as_of=parse_clock(as_of),
            trigger=trigger,
        )
    except StarloomError as error:
        result = starloom.RunResult(errors=[Problem("error", error.category, error.message)])
    for problem in [*result.warnings, *result.errors]:
        output.show_problem(problem)
    if json:
        output.print_json(result.to_dict())
    elif result.status != "failed":
        print(output.printable("\n".join(_lines(result))))
    for line in _remarks(result):
        output.say(line)
    raise typer.Exit(result.exit_code)


def _lines(result: RunResult) -> list[str]:
    verb = "Would remove" if result.dry_run else "Removed"
    lines = [f"{verb} {_described(each)}." for each in result.removed]
    return lines or ["No row matches, so there is nothing to remove."]


def _described(removal: Removal) -> str:
    if removal.place == "run log":
        entries = "1 entry" if removal.rows == 1 else f"{removal.rows:,} entries"
        return f"values from {entries} of the run log"
    if removal.place == "cache":
        return f"{names.counted(removal.rows, 'answer')} from the cache"
    parts = [names.counted(removal.rows, "row")] if removal.rows else []
    if removal.blanked:
        parts.append(f"copied values in {names.counted(removal.blanked, 'row')}")
    return f"{' and '.join(parts)} from {removal.place}"


def _remarks(result: RunResult) -> list[str]:
    if result.status == "failed":
        return [*result.notes, "Nothing was unloaded."]
    exports = [each.summary for each in result.exports if each.written or each.removed]
    remarks = [*exports, *result.notes]
    if result.dry_run:
        remarks.append("This was a dry run. Nothing was changed.")
    return remarks
