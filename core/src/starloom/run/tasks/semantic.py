"""The semantic layer's part of a run: its rules about the data, its views and its roles."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.compile.plan import SEMANTIC
from starloom.model.model import Model
from starloom.plugin.relation import Guard
from starloom.run.context import RunContext
from starloom.run.exports import Exporter, exporters
from starloom.run.failures import categorised
from starloom.run.plan import Progress, Task
from starloom.run.report import Outcome, Reporter
from starloom.run.state import State, fingerprint
from starloom.run.transform.design import signature
from starloom.semantic.layer import Layer
from starloom.sql import trees


@dataclass(frozen=True)
class Reports:
    layer: Layer
    exporters: dict[int, Exporter]


@dataclass(frozen=True, kw_only=True)
class CheckReports(Task):
    """Resolves the semantic layer against the results, and checks its rules about the data."""

    current: Collection[str]
    """The pipelines that this run has brought up to date."""
    checks_data: bool

    def run(self, ctx: RunContext) -> Outcome:
        current = set(map(ctx.model.reported_name, self.current))
        withheld = {
            role: [place for place in places if place[0] not in current]
            for role, places in ctx.state.reported.withheld.items()
        }
        layer = Layer(ctx.state.compiler(ctx.model, ctx.clock, ctx.diagnostics), withheld)
        if self.checks_data and not ctx.diagnostics.errors:
            check_data(ctx, layer.drafts.guards)
        return Outcome(value=Reports(layer, exporters(layer) if layer.is_whole else {}))


@dataclass(frozen=True, kw_only=True)
class PublishReports(Task):
    reports: Reports

    def run(self, ctx: RunContext) -> Outcome:
        publish_layer(ctx, self.reports.layer)
        return Outcome()


def write_exports(model: Model, progress: Progress, reporter: Reporter, has_erased: bool) -> None:
    reports, diagnostics = progress.value(Reports), reporter.diagnostics
    if not (reports and reports.exporters and model.warehouse):
        return
    with model.warehouse.connect(model.settings.timezone) as connection:
        assert connection
        state = State.read(connection)
        for position, exporter in reports.exporters.items():
            with diagnostics.catching(), categorised("semantic", position):
                reporter.result.exports.append(result := exporter.write(connection, state))
                if has_erased:
                    exporter.forget_earlier_rows()
                for warning in result.warnings if result.written else ():
                    diagnostics.warn(warning, ("semantic", position))


def check_data(ctx: RunContext, guards: Iterable[Guard]) -> None:
    """Errors go to the diagnostics. What has passed on the same rows is not checked again."""
    diagnostics, passed = ctx.diagnostics, []
    logs = {each.table: each.log for each in ctx.state.built.values()}
    for guard in guards:
        read = sorted({logs[t.name] for t in guard.query.find_all(exp.Table) if t.name in logs})
        subject = fingerprint(trees.render(guard.query), [(n, ctx.state.version(n)) for n in read])
        known = len(diagnostics.problems)
        if subject not in ctx.state.reported.checked:
            with diagnostics.catching(), categorised(*guard.at):
                ctx.enforce([guard])
        passed += [subject] * (len(diagnostics.problems) == known)
    ctx.state.reported.checked = passed


def fingerprints(layer: Layer, queries: dict[str, exp.Query]) -> dict[str, str]:
    binder = layer.drafts.compiler.binder
    return {
        name: fingerprint(
            trees.render(query),
            [signature(rows) for t in query.find_all(exp.Table) if (rows := binder.relation_of(t))],
        )
        for name, query in queries.items()
    }


def publish_layer(ctx: RunContext, layer: Layer) -> None:
    store, reported = ctx.store, ctx.state.reported
    queries = layer.views.queries()
    if layer.drafts.reads_clock:
        ctx.refuse_future_clock()
    views = fingerprints(layer, queries)
    for schema, name in store.owned:
        if schema == SEMANTIC and not names.find(name, views):
            store.drop(trees.table(schema, name))
    for name, query in queries.items():
        view = trees.table(SEMANTIC, name)
        if reported.views.get(name) != views[name] or not store.kind_of(view):
            store.create_view(view, query)
    reported.views, reported.clock = views, ctx.clock if layer.drafts.reads_clock else None
    reported.withheld = layer.withheld
    store.session.admit(
        layer.views.readers(),
        lambda role, message: ctx.diagnostics.warn(message, ("roles", role), "environment"),
    )
