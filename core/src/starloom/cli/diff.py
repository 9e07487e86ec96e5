"""The command `diff`."""

from __future__ import annotations

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import starloom
from starloom import names
from starloom.cli import output
from starloom.cli.options import (
    HERE,
    EnvOption,
    JsonOption,
    ModelOption,
)
from starloom.errors import ModelError

if TYPE_CHECKING:
    from starloom.inspection.diff import Change


_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def diff(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[BEFORE [AFTER]]",
            help="The folders to compare. The defaults are the published model and this one.",
        ),
    ] = None,
    model: ModelOption = HERE,
    env: EnvOption = None,
    json: JsonOption = False,
) -> None:
    """Show how the model differs from the published one, and what each change will cost."""
    folders = folders or []
    if len(folders) > 2:
        raise ModelError("`diff` compares two models at most.")
    before = starloom.load(folders[0], env=env) if folders else None
    after = starloom.load(folders[1] if len(folders) == 2 else model, env=env)
    found = after.diff(before)
    for problem in found.warnings:
        output.show_problem(problem)
    if json:
        output.print_json(asdict(found))
        return
    lines = [_described(each) for each in found.settings]
    for each in found.pipelines:
        lines.append(f"{_SIGNS[each.kind]} pipeline {each.name}: {each.cost} ({each.reason})")
        lines += [f"    {_described(change)}" for change in each.changes]
    print(output.printable("\n".join(lines)) if found else "There is no difference.")
    if found:
        costs = [each.cost for each in found.pipelines]
        reloads, rebuilds = (names.counted(costs.count(c), c) for c in ("reload", "rebuild"))
        output.say(f"That costs {reloads} and {rebuilds}.")


def _described(change: Change) -> str:
    def shown(value: object) -> str:
        text = value if isinstance(value, str) else json_module.dumps(value, ensure_ascii=False)
        return " ".join(text.split())

    values = " → ".join(shown(each) for each in (change.before, change.after) if each is not None)
    return f"{_SIGNS[change.kind]} {change.what}: {values}"
