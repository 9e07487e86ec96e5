"""The commands `run`, `publish` and `diff`."""

from __future__ import annotations

import json as json_module
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    parse_clock,
    parse_pairs,
)
from starloom.errors import ModelError, Problem, StarloomError

if TYPE_CHECKING:
    from starloom.inspection.diff import Change
    from starloom.plugin.events import Event
    from starloom.plugin.results import RunResult

_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


class LogFormat(StrEnum):
    text = "text"
    json = "json"


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


LogFormatOption = Annotated[
    LogFormat,
    typer.Option(envvar="STARLOOM_LOG_FORMAT", help="With `json`, each event is one line of JSON."),
]
TriggerOption = Annotated[str, typer.Option(help="What started the run, for the run log.")]


def run(
    pipelines: Annotated[
        list[str] | None, typer.Argument(help="The pipelines. The default is all.")
    ] = None,
    module: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run this module's pipelines. This may be repeated."),
    ] = None,
    published: Annotated[
        bool, _flag("--published", "Take the stored model, not the files.")
    ] = False,
    full: Annotated[
        bool, _flag("--full", "Read and build all again. What only the warehouse has stays.")
    ] = False,
    drop_missing: Annotated[
        bool, _flag("--drop-missing", "With --full: drop the rows that a source no longer has.")
    ] = False,
    allow_shrink: Annotated[
        bool, _flag("--allow-shrink", "Let this run remove more rows than `max_shrink` allows.")
    ] = False,
    quick: Annotated[bool, _flag("--quick", "Only add new rows to the results.")] = False,
    no_dependencies: Annotated[bool, _flag("--no-dependencies", "Not what these read.")] = False,
    no_load: Annotated[bool, _flag("--no-load", "Read no source.")] = False,
    no_transform: Annotated[bool, _flag("--no-transform", "Only load.")] = False,
    offline: Annotated[
        bool, _flag("--offline", "Work in place, and commit each pipeline.")
    ] = False,
    dry_run: Annotated[bool, _flag("--dry-run", "Show the plan, and publish nothing.")] = False,
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    as_of: AsOfOption = None,
    trigger: TriggerOption = "command",
    log_format: LogFormatOption = LogFormat.text,
    json: JsonOption = False,
) -> None:
    """Load, transform and publish: all of it, or nothing."""

    def start(on_event: Callable[[Event], None]) -> RunResult:
        return starloom.load(model, env=env).run(
            *pipelines or [],
            modules=module or [],
            published=published,
            full=full,
            drop_missing=drop_missing,
            allow_shrink=allow_shrink,
            quick=quick,
            dependencies=not no_dependencies,
            load=not no_load,
            transform=not no_transform,
            offline=offline,
            dry_run=dry_run,
            params=parse_pairs(param, "--param"),
            as_of=parse_clock(as_of),
            trigger=trigger,
            on_event=on_event,
        )

    _follow(start, model, env, log_format, json, offline)


def publish(
    model: ModelOption = HERE,
    env: EnvOption = None,
    param: ParamOption = None,
    as_of: AsOfOption = None,
    trigger: TriggerOption = "command",
    log_format: LogFormatOption = LogFormat.text,
    json: JsonOption = False,
) -> None:
    """Bring the warehouse to the model's structure, and store the model. No row is loaded."""

    def start(on_event: Callable[[Event], None]) -> RunResult:
        return starloom.load(model, env=env).publish(
            params=parse_pairs(param, "--param"),
            as_of=parse_clock(as_of),
            trigger=trigger,
            on_event=on_event,
        )

    _follow(start, model, env, log_format, json)


def _follow(
    start: Callable[[Callable[[Event], None]], RunResult],
    folder: Path,
    env: str | None,
    log_format: LogFormat,
    as_json: bool,
    is_offline: bool = False,
) -> None:
    from starloom.cli import progress

    is_text = log_format == LogFormat.text
    kept = "What it had finished stays." if is_offline else "The warehouse is unchanged."
    try:
        with progress.progress_view(as_json=not is_text) as view:
            result = start(view)
    except StarloomError as error:
        result = starloom.RunResult(errors=[Problem("error", error.category, error.message)])
        if not is_text:
            progress.print_event(
                starloom.Event("problem", message=error.message, problem=result.errors[0])
            )
    except KeyboardInterrupt:
        if is_text:
            output.say("The run was cancelled.")
        raise
    for problem in result.errors if is_text else ():
        output.show_problem(problem)
    if result.dry_run and not as_json and result.status != "failed":
        progress.print_plan(result)
    if is_text and result.published_kept_work:
        output.say("Published the work that an earlier run had kept.")
        kept = kept if is_offline else "Nothing else has changed."
    if is_text:
        output.say(progress.summary(result, folder, env, kept))
    if as_json:
        output.print_json(result.to_dict())
    raise typer.Exit(result.exit_code)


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
    if len(folders := folders or []) > 2:
        raise ModelError("`diff` compares two models at most.")
    *before, after = (starloom.load(each, env=env) for each in [*folders, model][:2])
    found = after.diff(*before)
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
