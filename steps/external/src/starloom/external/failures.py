"""Says which rows got no answer, and why, without revealing a private value."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from itertools import islice

from sqlglot import exp

from starloom import DataError, SourceError, StarloomError, Workspace, names, sql
from starloom.external.plan import DIGEST, LookupPlan
from starloom.external.service import ServiceBusy, Unanswered

_LONGEST_DETAIL = 300
_MASK = "***"


def failure_report(
    plan: LookupPlan, failures: Mapping[str, Unanswered], workspace: Workspace
) -> StarloomError:
    """`failures` maps the digest of each input that has no answer to the reason."""
    step = plan.step
    lines = []
    for digest, failure in islice(failures.items(), names.SAMPLE_ROWS):
        line = f"{_describe_row(plan, digest, workspace)}: {failure.reason}"
        if failure.detail and not plan.is_private:
            # It is cut between words, since a part of a secret would not be recognised and hidden.
            line += f": {textwrap.shorten(failure.detail, _LONGEST_DETAIL, break_on_hyphens=False)}"
        lines.append(line)
    is_temporary = all(isinstance(failure, ServiceBusy) for failure in failures.values())
    if step.on_failure == "skip":
        hint = "Their new columns are NULL, and the next run tries them again."
    else:
        first = "Run again later" if is_temporary else "Correct or filter these rows"
        hint = f"{first}, or set `on_failure: skip`. The answers that came are kept."
    heading = f"The {step.type} step got no answer for {names.counted(len(failures), 'input')}:"
    message = names.with_samples(heading, lines, len(failures), hint)
    return SourceError(message) if is_temporary else DataError(message)


def _describe_row(plan: LookupPlan, digest: str, workspace: Workspace) -> str:
    """Name one row that has this input by its key or, if it has no key, by the input itself."""
    columns = [plan.rows.column(name) for name in plan.rows.key] or plan.inputs
    has_input = exp.EQ(this=sql.column(DIGEST), expression=sql.literal(digest))
    query = plan.rows_with_inputs([column.ref("own") for column in columns], has_input)
    found = workspace.fetch(query.order_by(exp.Literal.number(1)).limit(1)).read_all()
    parts = []
    for column, values in zip(columns, found.columns, strict=True):
        is_hidden = column.sensitive or (plan.step.is_private and column in plan.inputs)
        parts.append(f"{column.name} = {_MASK if is_hidden else names.shown(values[0].as_py())}")
    return ", ".join(parts)
