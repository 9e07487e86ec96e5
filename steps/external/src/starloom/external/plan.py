"""The SQL of an external lookup, which joins the step's rows to a table of answers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from sqlglot import exp

from starloom import Column, Context, DataType, Relation, names, sql
from starloom.external.cache import digest
from starloom.external.service import Service
from starloom.sql import Node, template

DIGEST, FETCHED = "starloom input", "starloom fetched"
FAILED = 0
"""The time of fetching that is stored for an input without an answer, so that it is due at once."""

_TEXT, _INTEGER = DataType("text"), DataType("integer")


class LookupStep(Protocol):
    """The members of `ExternalLookup` that are needed while it runs."""

    @property
    def type(self) -> str: ...

    @property
    def is_private(self) -> bool: ...

    @property
    def on_failure(self) -> str: ...

    @property
    def max_calls(self) -> int | None: ...

    @property
    def retries(self) -> int: ...

    @property
    def max_parallel(self) -> int: ...

    @property
    def requests_per_minute(self) -> float | None: ...

    def questions(self, values: Sequence[str]) -> Sequence[Any]: ...

    def result(self, values: Sequence[str], answers: Sequence[Any]) -> Sequence[object]: ...


@dataclass(frozen=True)
class LookupPlan:
    """A compiled external lookup."""

    step: LookupStep
    service: Service
    lifetime: float | None
    """How many seconds an answer may be used for. It is None if answers never expire."""
    rows: Relation
    """The step's input."""
    inputs: list[Column]
    """The columns of `rows` whose values make up one input."""
    distinct: Relation
    """One row for each distinct input, with its DIGEST and then its values as text."""
    answers: Relation
    """One row for each DIGEST, with the time when it was FETCHED and then the new columns."""

    @property
    def is_private(self) -> bool:
        return self.step.is_private or any(column.sensitive for column in self.inputs)

    @property
    def added(self) -> tuple[Column, ...]:
        return self.answers.columns[2:]

    @property
    def value_names(self) -> list[str]:
        return self.distinct.names[1:]

    @property
    def service_id(self) -> str:
        """The key under which the cache stores the answers of this service."""
        return digest([self.step.type, self.service.name, self.service.identity()])

    def expired_by(self, now: float) -> int:
        """Return the time, in seconds, at or before which a fetched answer counts as expired."""
        if not self.lifetime:
            return FAILED
        return max(FAILED, math.floor(now - self.lifetime))

    def questions(self, values: Sequence[str]) -> list[tuple[str, Any]]:
        """Return the questions about one input, each as a pair of its digest and itself."""
        if not any(value.strip() for value in values):
            return []
        return [(digest(question), question) for question in self.step.questions(values)]

    def query(self) -> exp.Select:
        """Return the step's rows with the new columns. One may take the place of an input."""
        items = {names.fold(column.name): column.ref("own") for column in self.rows.columns}
        items |= {names.fold(column.name): column.ref("answers") for column in self.added}
        same_digest = template(
            ":a = :b", a=sql.column(DIGEST, "inputs"), b=sql.column(DIGEST, "answers")
        )
        join = exp.Join(this=self.answers.source("answers"), side="LEFT", on=same_digest)
        return self.rows_with_inputs(items.values()).join(join, copy=False)

    def rows_with_inputs(self, items: Iterable[Node], where: Node | None = None) -> exp.Select:
        """Return a query that joins the rows, as `own`, to their distinct inputs, as `inputs`."""
        same = sql.all_of(
            exp.EQ(this=_as_text(column.ref("own")), expression=sql.column(name, "inputs"))
            for column, name in zip(self.inputs, self.value_names, strict=True)
        )
        join = exp.Join(this=self.distinct.source("inputs"), side="LEFT", on=same)
        return sql.select(items, self.rows.source("own"), where).join(join, copy=False)


def answer_columns(added: Sequence[Column]) -> list[Column]:
    return [Column(DIGEST, _TEXT), Column(FETCHED, _INTEGER), *added]


def hold_rows(rows: Relation, context: Context) -> Relation:
    """The rows are computed only once, since a second time might not give the very same text."""
    return replace(rows, table=context.hold("rows", rows.select()).table)


def hold_distinct_inputs(rows: Relation, inputs: list[Column], context: Context) -> Relation:
    """A digest stands for each input, so that the table of answers holds none of its text."""
    texts = {f"starloom value {n}": _as_text(column.ref()) for n, column in enumerate(inputs, 1)}
    distinct = rows.select(sql.named(text, name) for name, text in texts.items()).distinct()
    digests = [template("sha256(:text)", text=sql.column(name)) for name in texts]
    combined = template("sha256(:all)", all=exp.Concat(expressions=digests, coalesce=True))
    return context.hold("rows inputs", sql.select([sql.named(combined, DIGEST), *texts], distinct))


def _as_text(value: Node) -> Node:
    return template("coalesce(:text, '')", text=sql.cast(value, _TEXT))
