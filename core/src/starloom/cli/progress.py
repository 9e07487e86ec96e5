"""Shows a run: as a live tree on a terminal, and as plain lines elsewhere."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from starloom import names
from starloom.cli import output
from starloom.plugin.events import Event

if TYPE_CHECKING:
    from starloom.run.report import RunResult


@contextmanager
def progress_view() -> Iterator[Callable[[Event], None]]:
    if not sys.stderr.isatty():
        yield _print_line
        return
    from starloom.cli.tree import LiveTree

    with LiveTree() as tree:
        yield tree.hear


def _print_line(event: Event) -> None:
    if event.kind == "finished":
        rows = "" if event.rows is None else f", {names.counted(event.rows, 'row')}"
        output.say(
            f"{event.phase:<9} {event.pipeline}: {event.message}{rows}, {event.seconds:.2f} s"
        )
    elif event.problem and event.problem.severity == "warning":
        output.show_problem(event.problem)


def summary(result: RunResult, folder: Path, env: str | None) -> str:
    if result.status == "failed":
        return (
            f"The run failed with {names.counted(len(result.errors), 'error')}. The warehouse is "
            "unchanged."
        )
    warnings = f", with {names.counted(len(result.warnings), 'warning')}" if result.warnings else ""
    options = ["--model", str(folder)] * (folder != Path()) + (["--env", env] if env else [])
    done = [each for each in result.pipelines.values() if each.status == "ok"]
    lines = [
        f"Published {names.counted(len(done), 'pipeline')} in {result.seconds:.1f} s{warnings}."
    ]
    if not done and not result.stale:
        lines = [f"Everything is up to date ({result.seconds:.1f} s){warnings}."]
    if result.stale:
        lines.append(f"Now stale, until a default run: {names.listed(result.stale)}.")
    lines.append(f"The tables are in the schema `warehouse` of {result.warehouse}")
    lines.append(f"Read them with: {shlex.join(['starloom', 'query', *options])} 'SELECT ...'")
    return "\n".join(lines)
