"""Works out how a patch follows changes in the pipelines that are looked up, joined or added."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlglot import exp

from starloom.compile.incremental.chain import Chain
from starloom.compile.incremental.locality import WHOLE, is_plain
from starloom.compile.incremental.reads import JoinTrace, Trace
from starloom.compile.plan import Patching, StepPlan
from starloom.plugin.relation import Relation


def with_related(
    patching: Patching, chain: Chain, steps: list[StepPlan], tables: Mapping[str, exp.Table]
) -> Patching:
    """`tables` has the table of each pipeline that the steps' own SQL reads."""
    cut = chain.position(patching.cut)
    traces: list[tuple[str, Trace | JoinTrace]] = []
    appended: dict[str, list[str]] = defaultdict(list)
    untraced: set[str] = set()
    for step in steps:
        traces += [(name, trace) for name, own in step.reads.traces.items() for trace in own]
        for pipeline in step.reads.pipelines:
            joins, unions = _uses(tables[pipeline], step, chain)
            traces += [(pipeline, each) for each in joins]
            for cte in (each for each in unions if chain.position(each) <= cut):
                appended[pipeline].append(cte)
            if not (joins or unions):
                untraced.add(pipeline)

    before: dict[str, list[Trace | JoinTrace]] = defaultdict(list)
    after: dict[str, list[Trace | JoinTrace]] = defaultdict(list)
    for pipeline, trace in traces:
        position = chain.position(trace.rows.table.name)
        if position >= cut:
            # Without columns, all that follows the cut is recomputed anyway.
            if columns := chain.names_at(position, patching.in_result):
                after[pipeline].append(replace(trace, columns=columns))
        elif key := chain.input_key_at(position):
            before[pipeline].append(replace(trace, columns=key))
        else:
            untraced.add(pipeline)
    return replace(
        patching,
        before_cut=dict(before),
        after_cut=dict(after),
        appended=dict(appended),
        untraced=frozenset(untraced),
    )


def _uses(table: exp.Table, step: StepPlan, chain: Chain) -> tuple[list[JoinTrace], list[str]]:
    """Return a step's joins and unions of a table, or none if it has any other use of it."""

    def is_it(other: exp.Table) -> bool:
        return (other.db, other.name) == (table.db, table.name)

    own = step.own_query
    if not own or own.is_row_by_row or own.partition_by is not None:
        return [], []
    joins, unions, uses = [], [], 0
    for position, link in enumerate(chain.links):
        if link.step is not step:
            continue
        uses += sum(map(is_it, link.query.find_all(exp.Table)))
        unions += [link.name for each in link.locality.appended if is_it(each)]
        if position and link.locality != WHOLE:
            before = chain.links[position - 1].rows
            joins += [trace for joined, trace in _joins(link.query, before) if is_it(joined)]
    return (joins, unions) if uses == len(joins) + len(unions) else ([], [])


def _joins(query: exp.Query, rows: Relation) -> Iterator[tuple[exp.Table, JoinTrace]]:
    """Yield the joins with stored tables that follow straight on `rows`."""
    source = query.args["from_"].this if query.args.get("from_") else None
    if not (isinstance(query, exp.Select) and source and is_plain(source)):
        return
    if (source.db, source.name) != ("", rows.table.name):
        return
    for position, join in enumerate(query.args.get("joins") or []):
        has_condition = join.args.get("on") or join.args.get("using")
        is_simple = is_plain(join.this) and join.this.db and not join.find(exp.Query)
        if join.method or not (has_condition and is_simple):
            return
        yield join.this, JoinTrace(rows, (), query, position)
