"""Checks relationships, indexes and `checks` once every result is built."""

from __future__ import annotations

import re

from starloom.run.context import RunContext
from starloom.run.failures import categorised
from starloom.run.state import fingerprint
from starloom.run.transform.design import signature

_MAY_READ_CLOCK = re.compile(r"now|today|current_|localtime|_timestamp|age\s*\(", re.IGNORECASE)


def check_results(ctx: RunContext, pipelines: list[str]) -> None:
    """Errors go to the diagnostics. What has passed on the same rows is not checked again."""
    built, diagnostics = ctx.state.built, ctx.diagnostics
    subjects = {name: _subject(ctx, name) for name in pipelines}
    rules = {
        name: ctx.compiler.final_guards(name, built[name].checked_in_steps)
        for name, subject in subjects.items()
        if not subject or subject != built[name].checked
    }
    for name, guards in rules.items() if not diagnostics.errors else ():
        known = len(diagnostics.problems)
        for guard in guards:
            with diagnostics.catching(), categorised("pipelines", name):
                ctx.enforce([guard])
        built[name].checked = subjects[name] if len(diagnostics.problems) == known else ""


def _subject(ctx: RunContext, name: str) -> str:
    """A fingerprint of the rules and the rows; none where time alone can change the outcome."""
    model, built = ctx.model, ctx.state.built
    pipeline = model.pipelines[name]
    if not built[name].is_settled or _MAY_READ_CLOCK.search(
        repr([pipeline.checks, pipeline.relationships])
    ):
        return ""
    related = [
        model.pipeline_name(each.to or title) for title, each in pipeline.relationships.items()
    ]
    read = [
        built[each]
        for each in (name, *related, *sorted(model.checked_against[name]))
        if each in built
    ]
    tables = [(signature(each.relation()), each.log, ctx.log.version(each.log)) for each in read]
    return fingerprint(built[name].design, tables)
