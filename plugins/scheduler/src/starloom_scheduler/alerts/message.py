"""Writes the text of an alert: what failed, why, and what to do."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from starloom import Problem, names
from starloom_scheduler.model import ScheduledModel
from starloom_scheduler.outcome import Outcome

_MOST_PROBLEMS, _MOST_CHARACTERS = 10, 2_000
_VERBS = {
    "ok": "succeeded",
    "partial": "partly failed",
    "cancelled": "was cancelled",
    "killed": "crashed or was killed",
}
_ADVICE = {
    "data": "Correct the data in the source, or the rule that it breaks.",
    "source": "Check that the source is there and can be read.",
    "model": "Correct the model, and publish it.",
    "environment": "Check the machine and the warehouse.",
    "unexpected": "Report this fault, with the run's log.",
}


class Message(NamedTuple):
    subject: str
    body: str


def message_of(model: ScheduledModel, name: str, started: datetime, outcome: Outcome) -> Message:
    about, verb = model.about, _VERBS.get(outcome.status, "failed")
    title = f"{about.name} ({about.environment})" if about.environment else about.name
    if outcome.timed_out:
        verb = "timed out"
    elif outcome.status == "ok" and outcome.warnings:
        verb += f" with {names.counted(len(outcome.warnings), 'warning')}"
    time = f"{started.astimezone(model.zone):%Y-%m-%d %H:%M %Z}"
    paragraphs = [
        f"The schedule '{name}' of {title}, started at {time}, {verb}. "
        + _effect(outcome, model, name),
        _listed("Why", _reasons(outcome)),
        _listed("Warnings", _described(outcome.warnings)),
        _listed("What to do", _steps(model, name, outcome)),
    ]
    return Message(f"{title}: schedule '{name}' {verb}", "\n\n".join(filter(None, paragraphs)))


def _effect(outcome: Outcome, model: ScheduledModel, name: str) -> str:
    run = model.schedules[name].run
    if run.dry_run:
        return "It was a dry run."
    if outcome.status == "ok":
        written = sum(each["rows_written"] for each in outcome.result["pipelines"].values())
        return f"It wrote {names.counted(written, 'row')}."
    if outcome.status == "partial":
        return "The rest was published."
    if run.offline:
        return "The pipelines that it had finished stay."
    return "The warehouse holds the last run that was published."


def _reasons(outcome: Outcome) -> Iterator[str]:
    if outcome.status == "killed":
        code = outcome.exit_code
        yield "Its process ended " + (f"on signal {-code}." if code < 0 else f"with code {code}.")
    yield from _described(outcome.errors)


def _described(problems: list[Problem]) -> Iterator[str]:
    for each in problems[:_MOST_PROBLEMS]:
        text = ": ".join(filter(None, (each.pipeline, each.message)))
        yield text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
    if len(problems) > _MOST_PROBLEMS:
        yield f"And {len(problems) - _MOST_PROBLEMS:,} more."


def _steps(model: ScheduledModel, name: str, outcome: Outcome) -> Iterator[str]:
    def command(*words: str) -> str:
        return names.command("starloom", *words, *model.model_options)

    if outcome.timed_out:
        yield "Find what held it up. If it needs longer, raise the schedule's `timeout`."
    elif outcome.status == "killed":
        yield "Check that the machine has memory enough, and read the scheduler's output."
    elif outcome.status != "cancelled":
        yield from dict.fromkeys(_ADVICE[each.category] for each in outcome.errors)
    if outcome.id is not None:
        yield f"See the run: {command('runs', 'show', str(outcome.id))}"
    if outcome.status != "ok":
        yield f"Run it again: {command('schedule', 'run', name)}"


def _listed(heading: str, items: Iterator[str]) -> str:
    lines = ["- " + each.replace("\n", "\n  ") for each in items]
    return "\n".join([f"{heading}:", *lines]) if lines else ""
