"""The semantic layer's part of a run: its rules about the data, its views and its roles."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from starloom import names
from starloom.compile.plan import SEMANTIC
from starloom.plugin.relation import Guard
from starloom.run.failures import categorised
from starloom.run.state import fingerprint
from starloom.run.transform.design import signature
from starloom.run.workbench import Workbench
from starloom.semantic.layer import Layer
from starloom.sql import trees


def check_data(bench: Workbench, guards: Iterable[Guard]) -> None:
    """Errors go to the model's findings. What has passed on the same rows is not checked again."""
    findings, passed = bench.model.findings, []
    logs = {each.table: each.log for each in bench.state.built.values()}
    for guard in guards:
        read = sorted({logs[t.name] for t in guard.query.find_all(exp.Table) if t.name in logs})
        subject = fingerprint(trees.render(guard.query), [(n, bench.log.version(n)) for n in read])
        known = len(findings.problems)
        if subject not in bench.state.reported.checked:
            with findings.catching(), categorised(*guard.at):
                bench.enforce([guard])
        passed += [subject] * (len(findings.problems) == known)
    bench.state.reported.checked = passed


def fingerprints(layer: Layer, queries: dict[str, exp.Query]) -> dict[str, str]:
    binder = layer.drafts.compiler.around.binder
    return {
        name: fingerprint(
            trees.render(query),
            [signature(rows) for t in query.find_all(exp.Table) if (rows := binder.relation_of(t))],
        )
        for name, query in queries.items()
    }


def publish_layer(bench: Workbench, layer: Layer) -> None:
    store, reported, model = bench.store, bench.state.reported, bench.model
    queries = layer.views.queries()
    if layer.drafts.reads_clock:
        bench.refuse_future_clock()
    views = fingerprints(layer, queries)
    for schema, name in store.owned:
        if schema == SEMANTIC and not names.find(name, views):
            store.drop(trees.table(schema, name))
    for name, query in queries.items():
        view = trees.table(SEMANTIC, name)
        if reported.views.get(name) != views[name] or not store.kind_of(view):
            store.create_view(view, query)
    reported.views, reported.clock = views, bench.clock if layer.drafts.reads_clock else None
    reported.withheld = layer.withheld
    store.session.admit(
        layer.views.readers(),
        lambda role, message: model.findings.warn(message, ("roles", role), "environment"),
    )
