"""Renames a step's input columns to names that would break SQL if they were pasted into it."""

from __future__ import annotations

import re
from dataclasses import replace

import pyarrow as pa

from starloom import Expression, Step, walk
from starloom.testing.models import with_texts
from starloom.testing.running import StepRun

ENDING = ' "it\'s"; --'


def with_quoted_names(trial: StepRun, step: Step) -> StepRun:
    """Add ENDING to the key and to the columns that the options name.

    A column that is mentioned inside a longer text, such as an expression, keeps its name.
    """
    values = list(walk(step))
    texts = [value for _, value in values if isinstance(value, str)]
    keys = [key for _, value in values if isinstance(value, dict) for key in value]

    def is_free(name: str) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
        return not any(word.search(t) for t in texts if t != name or isinstance(t, Expression))

    named = (name for name in trial.rows.column_names if name in (*texts, *keys, *trial.key))
    chosen = set(filter(is_free, named))

    def quoted(name: str) -> str:
        return name + ENDING if name in chosen else name

    def renamed(rows: pa.Table) -> pa.Table:
        return rows.rename_columns([*map(quoted, rows.column_names)])

    return replace(
        trial,
        step=with_texts(trial.step, quoted),
        rows=renamed(trial.rows),
        key=tuple(map(quoted, trial.key)),
        pipelines={name: renamed(rows) for name, rows in trial.pipelines.items()},
    )
