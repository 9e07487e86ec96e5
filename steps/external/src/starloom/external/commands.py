"""The command `starloom cache`, which counts and deletes cached answers."""

from __future__ import annotations

import sys
from dataclasses import asdict
from typing import Annotated

import typer

import starloom
from starloom import console, names
from starloom.console import HERE, EnvOption, JsonOption, ModelOption

cache = typer.Typer(
    name="cache",
    help="Look after the answers that external lookups have cached.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@cache.command()
def stats(model: ModelOption = HERE, env: EnvOption = None, json: JsonOption = False) -> None:
    """Count the cached answers of each service."""
    with starloom.load(model, env=env).cache() as stored:
        entries = stored.entries()
        size = stored.file.stat().st_size if stored.file.exists() else 0
    total = sum(entry.answers for entry in entries)
    if json:
        services = [
            asdict(entry) | {"oldest": entry.oldest.isoformat(), "newest": entry.newest.isoformat()}
            for entry in entries
        ]
        console.print_json({"answers": total, "bytes": size, "services": services})
        return
    if entries:
        rows = [
            [
                entry.type,
                entry.service,
                ", ".join(entry.pipelines),
                f"{entry.answers:,}",
                str(entry.oldest.date()),
                str(entry.newest.date()),
            ]
            for entry in entries
        ]
        console.print_table(
            ["Step", "Service", "Used by", "Answers", "Oldest", "Newest"], rows, [3]
        )
    print(f"The cache has {names.counted(total, 'answer')}, in {size / 2**20:,.1f} MB.")


@cache.command()
def clear(
    pipelines: Annotated[
        list[str] | None, typer.Argument(help="Clear only the services that these use.")
    ] = None,
    type_: Annotated[
        str | None,
        typer.Option("--type", metavar="STEP", help="Clear only this type of step's answers."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even on a terminal.")] = False,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Delete cached answers, so that `run --full` asks for them again."""
    with starloom.load(model, env=env).cache() as stored:
        entries = stored.entries()
        users = sorted({name for entry in entries for name in entry.pipelines})
        chosen = {names.resolve(name, users, "cache for") for name in pipelines or users}
        types = sorted({entry.type for entry in entries})
        if type_:
            types = [names.resolve(type_, types, "cache for the step type")]
        entries = [each for each in entries if each.type in types and chosen & {*each.pipelines}]
        total = sum(entry.answers for entry in entries)
        answers = names.counted(total, "answer")
        if others := sorted({name for each in entries for name in each.pipelines} - chosen):
            answers += f", shared with {names.listed(others)}"
        if entries and not yes and sys.stdin.isatty():
            typer.confirm(f"Delete {answers}, which may have been paid for?", abort=True, err=True)
        if entries:
            stored.forget(entries)
    later = " Results keep their values until `starloom run --full` asks again." if total else ""
    console.say(f"Cleared {answers}.{later}")
    if json:
        console.print_json({"cleared": total})
