"""Keeps a lookup's table of answers in the warehouse up to date with its inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom import Column, Preparation, Workspace, sql
from starloom.external.cache import Cache
from starloom.external.failures import failure_report
from starloom.external.fetcher import Fetcher
from starloom.external.plan import DIGEST, FAILED, FETCHED, LookupPlan
from starloom.sql import Node, template

if TYPE_CHECKING:
    import pyarrow as pa

_INPUTS_AT_A_TIME = 5_000
_NUMBER = "starloom number"


class AnswerTable(Preparation):
    """Fills the table from the cache, and the cache from the service."""

    activity = "has an external lookup"

    def __init__(self, plan: LookupPlan) -> None:
        self.plan = plan
        self.table = plan.answers
        self.inputs = [column.name for column in plan.inputs]

    def run(self, workspace: Workspace) -> None:
        self._complete(workspace, is_trial=False)

    def trial(self, workspace: Workspace) -> None:
        self._complete(workspace, is_trial=True)

    def next_due(self, workspace: Workspace) -> float | None:
        earliest = template("min(:time)", time=sql.column(FETCHED))
        ((oldest,),) = workspace.rows(self.table.select([earliest]))
        if oldest == FAILED:
            return FAILED
        if oldest is None or not self.plan.lifetime:
            return None
        return float(oldest + self.plan.lifetime)

    def due_rows(self, workspace: Workspace) -> exp.Query:
        due = self.table.select([DIGEST], self._is_due(workspace))
        items = [column.ref("own") for column in self.plan.rows.columns]
        return self.plan.rows_with_inputs(items, _has_digest_in("inputs", due))

    def erase(self, workspace: Workspace) -> None:
        """Delete the answers that no row of the step's input needs."""
        needed = workspace.hold(self.plan.distinct.select([DIGEST]), all_rows=True)
        workspace.delete(exp.Not(this=_has_digest_in(self.table.table.name, needed)))

    def _complete(self, workspace: Workspace, is_trial: bool) -> None:
        """Add the answers that are missing, and replace those that are due."""
        # In a patch this costs a pass over all rows, but an answer may quote a deleted private row.
        if not workspace.is_patch or self.plan.is_private:
            self.erase(workspace)
        due = self._is_due(workspace) if workspace.renews else exp.false()
        wanted = workspace.hold(self._wanted(due))
        workspace.delete(due)
        has_answer = template(":time > :failed", time=sql.column(FETCHED), failed=FAILED)
        is_needed = _has_digest_in(self.table.table.name, self.plan.distinct.table)
        workspace.calls.cached = _count(
            workspace, self.table.select([DIGEST], sql.all_of([has_answer, is_needed]))
        )
        count = _count(workspace, wanted)
        if count:
            with closing(Cache(workspace.folder)) as cache:
                read = partial(_pages, workspace, wanted, count)
                fetcher = Fetcher(self.plan, read, cache, workspace)
                if is_trial:
                    self._add_cached(workspace, fetcher)
                else:
                    self._add_fetched(workspace, fetcher)

    def _add_cached(self, workspace: Workspace, fetcher: Fetcher) -> None:
        fetcher.count_calls(workspace.planned_calls)
        if error := fetcher.too_many_calls():
            workspace.warn(error)
        workspace.insert(self._stored(workspace, fetcher))
        if not fetcher.is_all_cached:
            workspace.mark_incomplete()

    def _add_fetched(self, workspace: Workspace, fetcher: Fetcher) -> None:
        fetcher.count_calls(set())
        if error := fetcher.too_many_calls():
            raise error
        fetcher.fetch()
        rows = self._stored(workspace, fetcher)
        if fetcher.failures:
            failure = failure_report(self.plan, fetcher.failures, workspace)
            if self.plan.step.on_failure == "fail":
                raise failure
            workspace.warn(failure)
        workspace.insert(rows)

    def _stored(self, workspace: Workspace, fetcher: Fetcher) -> exp.Query:
        """Store the new rows of the table aside, and return a query for them."""
        batches = (_batch(self.table.columns, rows) for rows in fetcher.rows())
        return sql.select(self.table.names, workspace.ingest(batches))

    def _is_due(self, workspace: Workspace) -> Node:
        expired = self.plan.expired_by(workspace.now)
        return template(":time <= :expired", time=sql.column(FETCHED), expired=expired)

    def _wanted(self, due: Node) -> exp.Query:
        """Return a query that numbers the distinct inputs which have no usable answer.

        New inputs come first, so that those which fail in every run do not hold them up.
        """
        digest, stored = sql.column(DIGEST, "own"), sql.column(DIGEST, "answers")
        parts = {"digest": digest, "stored": stored, "due": due}
        number = template("row_number() OVER (ORDER BY :stored NULLS FIRST, :digest)", **parts)
        query = sql.select(
            [sql.named(number, _NUMBER), digest, *self.plan.value_names],
            self.plan.distinct.source("own"),
            template(":stored IS NULL OR :due", **parts),
        )
        answers = sql.aliased(self.table.select([DIGEST, FETCHED]), "answers")
        return query.join(answers, on=template(":digest = :stored", **parts), join_type="LEFT")


def _pages(workspace: Workspace, wanted: exp.Table, count: int) -> Iterator[list[Sequence[str]]]:
    """Read the inputs page by page, so that no query stays open while a service is called."""
    number = sql.column(_NUMBER)
    for before in range(0, count, _INPUTS_AT_A_TIME):
        last = before + _INPUTS_AT_A_TIME
        page = template(":n > :before AND :n <= :last", n=number, before=before, last=last)
        query = sql.select([exp.Star()], wanted.copy(), page).order_by(number)
        yield [row[1:] for row in workspace.rows(query)]


def _count(workspace: Workspace, rows: Node) -> int:
    ((count,),) = workspace.rows(sql.select([exp.Count(this=exp.Star())], rows.copy()))
    return int(count)


def _has_digest_in(table: str, digests: Node) -> Node:
    same = exp.EQ(this=sql.column(DIGEST, table), expression=sql.column(DIGEST, "keys"))
    return exp.Exists(this=sql.select([exp.Null()], sql.aliased(digests.copy(), "keys"), same))


def _batch(columns: Sequence[Column], rows: list[tuple[object, ...]]) -> pa.RecordBatch:
    import pyarrow as pa

    arrays = [
        pa.array(values, column.type.arrow())
        for column, values in zip(columns, zip(*rows, strict=True), strict=True)
    ]
    return pa.record_batch(arrays, [column.name for column in columns])
