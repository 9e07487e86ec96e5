"""Checks a model against its columns without writing anything."""

from __future__ import annotations

from collections import deque
from datetime import datetime

from starloom.compile.compiler import Compiler
from starloom.errors import ModelError, Problem, StarloomError
from starloom.model.model import Model
from starloom.plugin.relation import Relation
from starloom.run.failures import categorised
from starloom.run.load.job import Job
from starloom.run.load.loader import describe, extract, row_filter
from starloom.run.state import State


def validate(model: Model, clock: datetime) -> list[Problem]:
    state, found = _stored_state(model), model.findings
    if state.loaded:
        # Stored columns are quick to get, but the source may have gained the one that is missing.
        model.findings = found.fresh()
        _compile(model, clock, state)
        found, model.findings = model.findings, found
        if not found.errors:
            return _sorted([*model.findings.problems, *found.problems])
    _compile(model, clock, state, prefer_sample=True)
    return _sorted(model.findings.problems)


def _stored_state(model: Model) -> State:
    try:
        if model.warehouse and not model.findings.has_error_in("warehouse"):
            with model.warehouse.connect(model.settings.timezone) as connection:
                return State.read(connection)
    except StarloomError as error:
        model.findings.warn(
            f"The warehouse went unchecked: {error.message}", ("warehouse",), error.category
        )
    return State()


def _compile(model: Model, clock: datetime, state: State, prefer_sample: bool = False) -> None:
    compiler = Compiler(model, clock)
    for name in model.uses:
        with model.findings.catching(), categorised("pipelines", name):
            if name not in model.origins:
                compiler.compile(name, None)
            elif staged := _staged(Job(model, name, clock), state, compiler, prefer_sample):
                compiler.compile(name, staged)
    for name in compiler.plans:
        compiler.final_guards(name)


def _staged(job: Job, state: State, compiler: Compiler, prefer_sample: bool) -> Relation | None:
    stored = state.loaded.get(job.name)
    is_current = stored is not None and stored.definition == job.definition
    if stored and is_current and not prefer_sample:
        return stored.relation(job.staging)
    job.limit = job.source.profile_rows
    try:
        extraction = extract(
            job, stored, lambda _, batches: deque(batches, 0).clear(), lambda rows: None
        )
    except ModelError:
        raise
    except StarloomError as error:
        if stored and is_current:
            return stored.relation(job.staging)
        message = f"Its columns went unchecked, as the source could not be read: {error.message}"
        job.model.findings.warn(message, (*job.at, "table"), error.category)
        return None
    with job.model.findings.catching():
        row_filter(
            job,
            Relation(job.staging, (*extraction.columns.loaded(), *extraction.bookkeeping)),
            compiler,
        )
    return describe(job, extraction, 0).relation(job.staging)


def _sorted(problems: list[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda each: (each.file or "", each.line or 0))
