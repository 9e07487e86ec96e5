"""Keeps a step's table of answers in the warehouse up to date with its inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom.compile.external import rows_with_inputs
from starloom.compile.plan import DIGEST, FETCHED, Asking, PipelinePlan
from starloom.errors import located
from starloom.plugin.events import Event
from starloom.plugin.external import lifetime
from starloom.plugin.relation import Column
from starloom.run.changes import among
from starloom.run.context import RunContext
from starloom.run.external.cache import Cache
from starloom.run.external.complaint import complaint
from starloom.run.external.inquiry import FAILED, Inquiry, expired_by
from starloom.run.spool import Spool
from starloom.sql import trees
from starloom.sql.trees import Node, template

if TYPE_CHECKING:
    import pyarrow as pa

_INPUTS_AT_A_TIME = 5_000
_NUMBER = "starloom number"


def next_due(ctx: RunContext, plan: PipelinePlan) -> float | None:
    """From when one of the stored answers is to be asked for again."""
    times = []
    for asking in plan.askings:
        earliest = template("min(:time)", time=trees.column(FETCHED))
        oldest = ctx.store.value(asking.answers.select([earliest]))
        if oldest == FAILED:
            return FAILED
        if oldest is not None and (seconds := lifetime(asking.step, asking.service)):
            times.append(oldest + seconds)
    return min(times, default=None)


def keys_due(ctx: RunContext, plan: PipelinePlan, key: Sequence[str]) -> list[exp.Query]:
    """The input keys, under the names `key`, of the rows whose answers failed or have expired."""
    queries: list[exp.Query] = []
    for asking in plan.askings:
        items = map(trees.named, (trees.column(name, "own") for name in asking.carried), key)
        due = asking.answers.select([DIGEST], _is_due(ctx, asking))
        queries.append(rows_with_inputs(asking, items, among("inputs", [DIGEST], due)))
    return queries


class Answers:
    def __init__(
        self, ctx: RunContext, plan: PipelinePlan, asking: Asking, inputs: exp.Table
    ) -> None:
        """`inputs` holds the distinct inputs of the rows that are being worked on."""
        self._ctx, self._store, self._plan = ctx, ctx.store, plan
        self._asking, self._inputs, self._table = asking, inputs, asking.answers.table
        self._calls = ctx.reporter.calls(plan.name, asking.position)

    def prune(self, inputs: Node) -> None:
        """Drop all but those for these inputs."""
        if self._ctx.options.full:
            self._store.drop(self._table)
        if self._store.kind_of(self._table):
            self._store.delete(self._table, exp.Not(this=_is_among(self._table, inputs)))

    def complete(self, renew: bool) -> bool:
        """Add those that are missing or, with `renew`, due. False if a dry run withheld some."""
        store, table, asking = self._store, self._table, self._asking
        if not store.kind_of(table):
            store.ingest(table, asking.answers.columns, iter([]))
        due = _is_due(self._ctx, asking) if renew else exp.false()
        wanted, count = store.hold(self._wanted(due))
        store.delete(table, due)
        has_answer = template(":time > :failed", time=trees.column(FETCHED), failed=FAILED)
        in_use = trees.all_of([has_answer, _is_among(table, self._inputs)])
        self._calls.cached = store.count(asking.answers.select([DIGEST], in_use))
        is_complete = True
        if count:
            with located(*asking.at), closing(Cache(self._ctx.model.folder)) as cache:
                read = partial(self._read, wanted, count)
                inquiry = Inquiry(asking, read, cache, self._ctx.now, self._calls)
                self._add(inquiry)
            is_complete = inquiry.is_complete
        store.drop(wanted)
        return is_complete or self._ctx.options.calls_services

    def _add(self, inquiry: Inquiry) -> None:
        ctx, asking = self._ctx, self._asking
        inquiry.survey(set() if ctx.options.calls_services else ctx.planned)
        if excess := inquiry.excess():
            if ctx.options.calls_services:
                raise excess
            ctx.diagnostics.warn(excess.message, excess.at, excess.category)
        if ctx.options.calls_services:
            inquiry.ask(self._plan.name, self._report)
        columns, new = asking.answers.columns, self._store.temporary()
        with closing(Spool()) as spool:  # A session cannot read and ingest at once.
            spool.take(columns, (_batch(columns, rows) for rows in inquiry.rows()))
            spool.replay(partial(self._store.ingest, new))
        if inquiry.failures and ctx.options.calls_services:
            error = complaint(asking, inquiry.failures, self._plan, self._store.session)
            if asking.step.on_failure == "fail":
                raise error
            ctx.diagnostics.warn(error.message, asking.at, error.category)
        names = asking.answers.names
        self._store.insert(self._table, names, trees.select(names, new.copy()))
        self._store.drop(new)

    def _wanted(self, due: Node) -> exp.Query:
        """The distinct inputs without a good answer, numbered. New ones come first, so that those
        which fail in every run hold up no others."""
        digest, stored = trees.column(DIGEST, "own"), trees.column(DIGEST, "answers")
        parts = {"digest": digest, "stored": stored, "due": due}
        number = template("row_number() OVER (ORDER BY :stored NULLS FIRST, :digest)", **parts)
        query = trees.select(
            [trees.named(number, _NUMBER), digest, *self._asking.distinct.names[1:]],
            trees.aliased(self._inputs.copy(), "own"),
            template(":stored IS NULL OR :due", **parts),
        )
        answers = trees.aliased(self._asking.answers.select([DIGEST, FETCHED]), "answers")
        return query.join(answers, on=template(":digest = :stored", **parts), join_type="LEFT")

    def _read(self, wanted: exp.Table, count: int) -> Iterator[list[Sequence[str]]]:
        """Page by page, so that no query stays open while a service takes its time."""
        number = trees.column(_NUMBER)
        for before in range(0, count, _INPUTS_AT_A_TIME):
            last = before + _INPUTS_AT_A_TIME
            page = template(":n > :before AND :n <= :last", n=number, before=before, last=last)
            query = trees.select([exp.Star()], wanted.copy(), page).order_by(number)
            yield [row[1:] for row in self._store.session.rows(query)]

    def _report(self) -> None:
        calls = self._calls
        left = calls.calls - calls.fetched - calls.failed
        message = f"{calls}, {left:,} to go"
        self._ctx.reporter.emit(Event("progress", self._plan.name, "transform", message=message))


def _is_due(ctx: RunContext, asking: Asking) -> Node:
    expired = expired_by(asking, ctx.now)
    return template(":time <= :expired", time=trees.column(FETCHED), expired=expired)


def _is_among(table: exp.Table, others: Node) -> Node:
    return among(table.name, [DIGEST], others)


def _batch(columns: Sequence[Column], rows: list[tuple[object, ...]]) -> pa.RecordBatch:
    import pyarrow as pa

    arrays = [
        pa.array(values, column.type.arrow())
        for column, values in zip(columns, zip(*rows, strict=True), strict=True)
    ]
    return pa.record_batch(arrays, [column.name for column in columns])
