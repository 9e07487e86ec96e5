"""The live tree of a run's pipelines."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Self

from rich.console import Console, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from starloom import names
from starloom.cli import output
from starloom.errors import Problem
from starloom.plugin.events import Event


@dataclass
class _PipelineProgress:
    """The latest event of each phase of one pipeline."""

    phases: dict[str, Event] = field(default_factory=dict)
    since: float | None = None
    failed: bool = False

    @property
    def is_done(self) -> bool:
        return "transform" in self.phases and self.since is None

    @property
    def seconds(self) -> float:
        running = time.perf_counter() - self.since if self.since else 0
        return running + sum(event.seconds or 0 for event in self.phases.values())


class LiveTree:
    def __init__(self) -> None:
        self._title = ""
        self._pipelines: dict[str, _PipelineProgress] = {}
        self._warnings: list[Problem] = []
        self._spinner = Spinner("dots", style="cyan")
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, get_renderable=self._window, transient=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        for progress in self._pipelines.values():
            progress.failed |= progress.since is not None
        if any(progress.phases for progress in self._pipelines.values()):
            self._console.print(self._tree(list(self._pipelines)))
        for warning in self._warnings:
            output.show_problem(warning)

    def on_event(self, event: Event) -> None:
        # Another thread draws the tree, so a dictionary is replaced and never changed in place.
        if event.phase == "script" or event.kind == "rejected":
            return
        if event.kind == "started" and event.pipeline not in self._pipelines:
            self._pipelines = self._pipelines | {event.pipeline or "": _PipelineProgress()}
        progress = self._pipelines.get(event.pipeline or "")
        if event.kind == "run_started":
            self._title = event.message
            self._pipelines = {name: _PipelineProgress() for name in event.pipelines}
        elif event.problem and event.problem.severity == "warning":
            if event.problem.category == "environment":  # The user may fix it during the run.
                output.show_problem(event.problem)
            else:
                self._warnings.append(event.problem)
        elif progress and event.problem:
            progress.failed = True
        elif progress and event.phase:
            progress.phases = progress.phases | {event.phase: event}
            if event.kind != "progress":
                progress.since = time.perf_counter() if event.kind == "started" else None

    def _window(self) -> RenderableType:
        """Show as many pipelines as fit on the screen, around the one that is running."""
        listed, room = list(self._pipelines), max(self._console.height - 3, 1)
        working = next((i for i, name in enumerate(listed) if self._pipelines[name].since), 0)
        start = max(min(working - room // 2, len(listed) - room), 0)
        return self._tree(listed[start : start + room])

    def _tree(self, shown: list[str]) -> RenderableType:
        grid = Table.grid(padding=(0, 1))
        for justify in ("left", "left", "left", "right", "left", "right", "left", "right"):
            grid.add_column(justify=justify, no_wrap=True)
        for name in shown:
            progress = self._pipelines[name]
            cells: list[RenderableType] = []
            for phase in ("load", "transform"):
                rows = doing = ""
                if event := progress.phases.get(phase):
                    doing = event.message or f"{phase}ing"
                    if event.rows is not None:
                        rows = names.counted(event.rows, "row")
                cells += [Text(f" {rows}"), Text(output.printable(doing), "dim")]
            grid.add_row(
                Text("└──" if name == shown[-1] else "├──", "dim"),
                self._mark(progress),
                Text(output.printable(name)),
                *cells,
                Text(f" {progress.seconds:.1f} s" if progress.phases else "", "dim"),
            )
        done = sum(progress.is_done for progress in self._pipelines.values())
        frame = Table.grid()
        frame.add_row(
            Text.assemble(
                (output.printable(self._title), "bold"), (f"  {done}/{len(self._pipelines)}", "dim")
            )
        )
        frame.add_row(grid)
        return frame if self._pipelines else ""

    def _mark(self, progress: _PipelineProgress) -> RenderableType:
        if progress.failed:
            return Text("✗", "red")
        if progress.since:
            return self._spinner
        return Text("✓", "green") if progress.is_done else Text("·", "dim")
