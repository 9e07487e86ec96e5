"""The `starloom history` commands: list, backup, restore, redate and clear."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

import starloom
from starloom import ModelError, console, names
from starloom.console import EnvOption, JsonOption, ModelOption

HERE = Path()
Pipelines = Annotated[list[str] | None, typer.Argument(help="The pipelines. The default is all.")]
Confirm = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="The name of a pipeline whose history may be deleted."),
]

history = typer.Typer(
    name="history",
    help="Look after the history tables.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@history.command("list")
def list_(model: ModelOption = HERE, env: EnvOption = None, json: JsonOption = False) -> None:
    """List the history tables, also those that no pipeline owns."""
    with starloom.load(model, env=env).durable_tables() as tables:
        listing = [
            {
                "pipeline": name,
                "mode": table.notes["mode"],
                "key": table.notes["key"],
                "revisions": tables.count(table),
                "last_revision": table.notes["last_revision"],
            }
            for name, table in _histories(tables.all()).items()
        ]
    if json:
        console.print_json(listing)
    elif listing:
        rows = [
            [
                each["pipeline"],
                each["mode"],
                ", ".join(each["key"]),
                "gone" if each["revisions"] is None else f"{each['revisions']:,}",
                each["last_revision"] or "",
            ]
            for each in listing
        ]
        console.print_table(["Pipeline", "Mode", "Key", "Revisions", "Last revision"], rows, [3])
    else:
        console.say("There is no history yet.")


@history.command()
def backup(
    to: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the files.")],
    pipelines: Pipelines = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Write each history table to a Parquet file. No file is overwritten."""
    from starloom_history import backups

    with starloom.load(model, env=env).durable_tables() as tables:
        stored = _histories(tables.all())
        if not stored:
            raise ModelError("There is no history to back up.")
        paths = {n: backups.path_of(stored[n], to) for n in _chosen(pipelines, stored, "history")}
        if taken := [path for path in paths.values() if path.exists()]:
            raise ModelError(
                f"{taken[0]} exists, and may hold history that the warehouse no longer has. "
                "Choose another folder."
            )
        owner = tables.environment or ""
        backups.check_environment(to, owner)
        done = [
            (name, backups.write(stored[name], tables.read(stored[name]), path, owner), path)
            for name, path in paths.items()
        ]
    _report(done, "Wrote {revisions} of '{name}' to {path}.", json)


@history.command()
def restore(
    from_: Annotated[
        Path, typer.Option("--from", metavar="PATH", help="A backup's folder, or one of its files.")
    ],
    pipelines: Pipelines = None,
    confirm: Confirm = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Put history back from a backup: all that is chosen, or none."""
    from starloom_history import backups

    found = backups.find(from_)
    chosen = {name: found[name] for name in _chosen(pipelines, found, "backup of")}
    with starloom.load(model, env=env).editing_durable_tables() as tables:
        for table in tables.all():
            if names.find(table.name, chosen):
                _confirm(table.name, confirm, "The backup takes the place of")
        for each in chosen.values():
            tables.put(each.table, each.batches())
    done = [(name, each.rows, each.path) for name, each in chosen.items()]
    _report(done, "Restored {revisions} of '{name}'. Its result follows at the next run.", json)


@history.command()
def clear(
    pipeline: Annotated[str, typer.Argument(help="The pipeline whose history is to go.")],
    confirm: Confirm = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
) -> None:
    """Delete a pipeline's history for good."""
    project = starloom.load(model, env=env)
    with project.durable_tables() as tables:
        name = names.resolve(pipeline, _histories(tables.all()), "history")
    _confirm(name, confirm, "This deletes, for good,")
    with project.editing_durable_tables() as editor:
        editor.drop(name)
    console.say(f"Cleared the history of '{name}'. Its result follows at the next run.")


@history.command()
def redate(model: ModelOption = HERE, env: EnvOption = None) -> None:
    """Move revisions that are dated in the future to the present, in the same order."""
    from starloom_history.notes import Notes
    from starloom_history.redate import redated

    moved = []
    with starloom.load(model, env=env).editing_durable_tables() as tables:
        now = datetime.now(UTC)
        for name, table in _histories(tables.all()).items():
            if (Notes.model_validate(table.notes).last_revision or now) > now:
                table, rows = redated(table, tables.read(table).read_all(), now)
                tables.put(table, iter(rows.to_batches()))
                moved.append(name)
    done = f"Redated {names.listed(moved)}. The results follow at the next run."
    console.say(done if moved else "No revision is dated in the future.")


def _histories(tables: Iterable[starloom.StoredTable]) -> dict[str, starloom.StoredTable]:
    """Return only the history tables, because other steps own durable tables too."""
    from starloom_history.notes import Notes

    own = (table for table in tables if table.notes.keys() >= Notes.model_fields.keys())
    return {table.name: table for table in sorted(own, key=lambda table: names.fold(table.name))}


def _chosen(given: list[str] | None, known: Collection[str], what: str) -> list[str]:
    return list(dict.fromkeys(names.resolve(name, known, what) for name in given or known))


def _confirm(name: str, given: list[str] | None, action: str) -> None:
    warning = f"{action} the history of '{name}'."
    if not given and sys.stdin.isatty():
        console.say(warning)
        given = [typer.prompt("Type its name to go on", err=True).strip()]
    if not names.find(name, given or []):
        raise ModelError(f"{warning} To go on, add --confirm '{name}'. Nothing was changed.")


def _report(done: list[tuple[str, int, Path]], sentence: str, json: bool) -> None:
    for name, rows, path in done:
        console.say(
            sentence.format(name=name, revisions=names.counted(rows, "revision"), path=path)
        )
    if json:
        console.print_json(
            [{"pipeline": name, "revisions": rows, "file": str(path)} for name, rows, path in done]
        )
