"""The semantic layer's part of a run: its rules about the data, its views and its roles."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from starloom import names
from starloom.compile.plan import SEMANTIC
from starloom.plugin.relation import Guard
from starloom.run.context import RunContext
from starloom.run.failures import categorised
from starloom.run.state import fingerprint
from starloom.run.transform.design import signature
from starloom.semantic.layer import Layer
from starloom.sql import trees


def check_data(ctx: RunContext, guards: Iterable[Guard]) -> None:
    """Errors go to the diagnostics. What has passed on the same rows is not checked again."""
    diagnostics, passed = ctx.diagnostics, []
    logs = {each.table: each.log for each in ctx.state.built.values()}
    for guard in guards:
        read = sorted({logs[t.name] for t in guard.query.find_all(exp.Table) if t.name in logs})
        subject = fingerprint(trees.render(guard.query), [(n, ctx.log.version(n)) for n in read])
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
