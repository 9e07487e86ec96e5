"""Listens to each run that has an endpoint. Several runs may be under way in different threads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from starloom import Event, RunInfo
from starloom_openlineage.options import OpenLineage

if TYPE_CHECKING:
    from starloom_openlineage.sender import Sender
    from starloom_openlineage.translator import Translator

_active_runs: dict[str, tuple[Translator, Sender]] = {}


def on_event(event: Event) -> None:
    """The run turns an error from here into a warning, and then sends no more events."""
    if not (run := event.run):
        return
    if event.kind == "run_started" and not run.result.dry_run:
        _start(run)
    if run.uuid not in _active_runs:
        return
    translator, sender = _active_runs[run.uuid]
    sender.send(translator.translate(event))
    if event.kind == "run_finished" or sender.failure:
        del _active_runs[run.uuid]
        sender.finish()


def _start(run: RunInfo) -> None:
    section = run.sections.get(OpenLineage.type)
    section = section if isinstance(section, OpenLineage) else OpenLineage.model_construct()
    if endpoint := section.resolved():
        from starloom_openlineage.sender import Sender
        from starloom_openlineage.translator import Translator

        _active_runs[run.uuid] = Translator(run, endpoint.namespace), Sender(endpoint)
