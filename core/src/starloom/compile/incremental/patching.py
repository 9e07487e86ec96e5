"""Chooses the partitions by which a pipeline's result is patched."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from starloom import names
from starloom.compile.incremental import partial_sums
from starloom.compile.incremental.locality import (
    WHOLE,
    Locality,
    carried_by,
    is_plain,
    locality_of,
)
from starloom.compile.incremental.reads import JoinTrace, Trace
from starloom.compile.plan import INPUT, STAGING, PartialSums, Patching, PipelinePlan, StepPlan
from starloom.compile.scope import Scope
from starloom.errors import ModelError
from starloom.plugin.relation import Column, Guard, Relation
from starloom.sql import trees

_VOLATILE = {"random", "uuid", "gen_random_uuid", "uuidv4", "uuidv7"}


def with_patching(plan: PipelinePlan, scope: Scope) -> PipelinePlan:
    """Return the plan with the way to patch its result, if there is one."""
    if not plan.why_not_row_by_row:
        assert plan.input
        patching = Patching(
            INPUT,
            plan.input.key,
            plan.input_key,
            is_by_key=True,
            after_cut=plan.reads.traces,
            untraced=frozenset(plan.reads.pipelines),
        )
        return replace(plan, patching=patching)
    fills_table = any(step.staging_table or step.held for step in plan.steps)
    if fills_table or not (plan.steps and plan.input and plan.input.unique):
        return plan
    links = _links(plan.steps, scope)
    by_partition = _Chooser(plan, links, scope).patching()
    if not (by_partition and by_partition.is_by_key):
        by_deltas = _with_partial_sums(plan, links, scope)
        if by_deltas and by_deltas.patching:
            return by_deltas
    return replace(plan, patching=by_partition)


@dataclass(frozen=True)
class _Link:
    """One CTE of the chain, with what it does to the rows of the one before."""

    step: StepPlan
    rows: Relation
    query: exp.Query
    locality: Locality

    @property
    def name(self) -> str:
        return self.rows.table.name

    @property
    def is_own_query(self) -> bool:
        return bool(self.step.own_query and self.step.own_query.cte == self.name)


def _links(steps: Sequence[StepPlan], scope: Scope) -> list[_Link]:
    links: list[_Link] = []
    for step in steps:
        for name, query in step.ctes.items():
            rows = scope.binder.relation_of(trees.table(None, name))
            assert rows
            link = _Link(step, rows, query, Locality())
            links.append(replace(link, locality=_locality(link, links[-1].rows)) if links else link)
    return links


def _locality(link: _Link, before: Relation) -> Locality:
    """What a step's type declares is trusted. The rest is read from the tree."""
    own = link.step.own_query if link.is_own_query else None
    found = locality_of(link.query, before)
    if own and own.partition_by is not None:
        declared = {names.fold(name): names.fold(name) for name in own.partition_by}
        found = Locality(declared, frozenset(declared))
    elif own and link.step.preparation:
        found = WHOLE
    elif own and own.is_row_by_row and set(before.key) <= set(link.rows.key):
        key = {names.fold(name): names.fold(name) for name in before.key}
        found = Locality({**key, **found.carried})
    elif not own and not link.step.reads.needs_all_rows:
        found = Locality(found.carried or carried_by(link.query, before))
    carried = {
        new: old
        for new, old in found.carried.items()
        if _same(link.rows.find(new), before.find(old))
    }
    return replace(found, carried=carried)


def _same(one: Column | None, other: Column | None) -> bool:
    return bool(one and other and one.type == other.type)


def _with_partial_sums(plan: PipelinePlan, links: list[_Link], scope: Scope) -> PipelinePlan | None:
    """Split the first CTE that combines rows, if it is an aggregate of sums and counts."""
    position = _first_to_combine_rows(links)
    if position == len(links) or links[position].step.preparation:
        return None
    link, before = links[position], links[position - 1].rows
    rows_cte, sums_cte = f"{link.name} rows", f"{link.name} sums"
    split = partial_sums.split(link.query, rows_cte, sums_cte, scope.binder)
    if split is None:
        return None
    # The star only shows `locality_of` that there is no aggregate left.
    if locality_of(split.rows.select("*", append=False), before).partition_by is not None:
        return None
    rows, sums = split.rows_relation, split.sums_relation
    try:
        scope.require_supported([split.rows, split.sums, split.output])
    except ModelError:
        return None
    added = [
        _Link(link.step, rows, split.rows, Locality()),
        _Link(link.step, sums, split.sums, Locality()),
        replace(link, query=split.output, locality=locality_of(split.output, sums)),
    ]
    links = [*links[:position], *added, *links[position + 1 :]]
    ctes = {each.name: each.query for each in links if each.step is link.step}
    steps = [replace(step, ctes=ctes) if step is link.step else step for step in plan.steps]
    digest = hashlib.sha256(trees.render(split.rows).encode() + trees.render(split.sums).encode())
    table = trees.table(STAGING, f"{plan.name} (sums {digest.hexdigest()[:12]})")
    return replace(
        plan,
        patching=_Chooser(plan, links, scope).patching(cut=position + 1),
        partial_sums=PartialSums(sums_cte, replace(sums, table=table)),
        stored_steps=steps,
    )


def _first_to_combine_rows(links: Sequence[_Link]) -> int:
    found = (n for n, link in enumerate(links) if link.locality.partition_by is not None)
    return next(found, len(links))


class _Chooser:
    """Positions are those of CTEs in the chain, where the input has 0."""

    def __init__(self, plan: PipelinePlan, links: list[_Link], scope: Scope) -> None:
        assert plan.input
        self._plan, self._links, self._input = plan, links, plan.input
        self._positions = {link.name: position for position, link in enumerate(links)}
        self._pipelines = {scope.result_of(name).table.name: name for name in plan.reads.pipelines}
        self._origins = {name: self._origins_of(name, len(links) - 1) for name in plan.result.names}

    def patching(self, cut: int | None = None) -> Patching | None:
        """`cut` is the position of the partial sums, if there are any."""
        has_sums = cut is not None
        columns = self._partition(self._first_to_keep() if cut is None else cut)
        if cut is None:
            if not columns:
                return None
            cut = max(min(self._origins[name]) for name in columns)
        at_cut = self._names_at(cut, columns)
        is_by_key = cut == 0 and set(at_cut) == set(self._input.key)
        if any(map(_is_volatile, self._links[: cut + 1])):
            return None
        whole_guards = list(self._whole_guards(cut, columns, has_sums))
        guards = self._plan.guards_before(self._links[cut + 1 if has_sums else cut].name)
        patching = Patching(
            self._links[cut].name,
            at_cut,
            columns,
            is_by_key and not has_sums,
            self._names_in_durable(columns),
            whole_guards=whole_guards,
            guards_before_cut=[each for each in guards if each not in whole_guards],
        )
        return self._with_related(patching, cut)

    def _first_to_keep(self) -> int:
        """Return the last position from which the partition's columns must be carried."""
        return _first_to_combine_rows(self._links) - 1

    def _origins_of(self, column: str, position: int) -> dict[int, str]:
        """Return a column's name at each position, as far back as it is unchanged."""
        origins = {position: self._links[position].rows.column(column).name}
        while position and (old := self._links[position].locality.carried.get(names.fold(column))):
            position, column = position - 1, old
            origins[position] = self._links[position].rows.column(column).name
        return origins

    def _partition(self, start: int) -> tuple[str, ...]:
        """Return the result's columns that keep rows apart in all CTEs after `start`."""
        found: dict[str, str] = {}
        for name, origins in self._origins.items():
            kind = self._plan.result.column(name).type.kind
            if start in origins and kind not in ("float", "json") and self._separates(origins):
                found.setdefault(origins[start], name)
        if self._plan.durable:
            return self._partition_of_durable(tuple(found.values()))
        from_input = {self._origins[name].get(0): name for name in found.values()}
        if from_input.keys() >= set(self._input.key):
            return tuple(from_input[name] for name in self._input.key)
        if start < len(self._links) - 1:
            return tuple(found.values())
        return self._plan.result.key if set(found.values()) >= set(self._plan.result.key) else ()

    def _separates(self, origins: dict[int, str]) -> bool:
        for position in list(origins)[:-1]:
            allowed = self._links[position].locality.partition_by
            if allowed is not None and names.fold(origins[position - 1]) not in allowed:
                return False
        return True

    def _partition_of_durable(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        """A durable table is filled for whole keys, so the partition must be just that key."""
        link = self._links[self._durable_position()]
        declared = link.step.own_query.partition_by if link.step.own_query else None
        return columns if len(columns) == len(declared or ()) else ()

    def _durable_position(self) -> int:
        return next(n for n, k in enumerate(self._links) if k.step.durable and k.is_own_query)

    def _names_in_durable(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        return self._names_at(self._durable_position() - 1, columns) if self._plan.durable else ()

    def _names_at(self, position: int, columns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self._origins[name][position] for name in columns)

    def _input_key_at(self, position: int) -> tuple[str, ...]:
        """Return the names that the input's key has there, or none if it has been changed."""
        rows = self._links[position].rows
        found = {self._origins_of(name, position).get(0): name for name in rows.names}
        is_whole = found.keys() >= set(self._input.key)
        return tuple(found[name] for name in self._input.key) if is_whole else ()

    def _whole_guards(self, cut: int, columns: tuple[str, ...], has_sums: bool) -> Iterator[Guard]:
        for step in self._plan.steps:
            own = step.own_query
            if own and not own.is_row_by_row and (own.partition_by is None or has_sums):
                yield from own.guards
            if step.key_guard and step.rows:
                position = self._positions[step.rows.table.name]
                if position > cut:
                    is_local = set(self._names_at(position, columns)) <= set(step.rows.key)
                else:
                    key = self._input_key_at(position)
                    is_local = bool(key) and set(key) <= set(step.rows.key)
                if not is_local:
                    yield step.key_guard

    def _with_related(self, patching: Patching, cut: int) -> Patching:
        before: dict[str, list[Trace | JoinTrace]] = defaultdict(list)
        after: dict[str, list[Trace | JoinTrace]] = defaultdict(list)
        appended: dict[str, list[str]] = defaultdict(list)
        untraced: set[str] = set()
        traces: list[tuple[str, Trace | JoinTrace]] = []
        for step in self._plan.steps:
            traces += [(n, trace) for n, own in step.reads.traces.items() for trace in own]
            links = [link for link in self._links if link.step is step]
            for pipeline in step.reads.pipelines:
                joins, unions = self._uses(pipeline, links)
                traces += [(pipeline, each) for each in joins]
                appended[pipeline] += unions
                if not (joins or unions):
                    untraced.add(pipeline)
        for pipeline, trace in traces:
            position = self._positions[trace.rows.table.name]
            if position >= cut and patching.columns:
                columns = self._names_at(position, patching.in_result)
                after[pipeline].append(replace(trace, columns=columns))
            elif position < cut and (key := self._input_key_at(position)):
                before[pipeline].append(replace(trace, columns=key))
            elif position < cut:
                untraced.add(pipeline)
        unions_before_cut = {
            pipeline: [name for name in ctes if self._positions[name] <= cut]
            for pipeline, ctes in appended.items()
        }
        return replace(
            patching,
            before_cut=dict(before),
            after_cut=dict(after),
            appended={name: ctes for name, ctes in unions_before_cut.items() if ctes},
            untraced=frozenset(untraced),
        )

    def _uses(self, pipeline: str, links: list[_Link]) -> tuple[list[JoinTrace], list[str]]:
        """Return a step's joins and unions of a pipeline, or none if it has any other use of it."""

        def is_it(table: exp.Expr) -> bool:
            return (
                isinstance(table, exp.Table)
                and bool(table.db)
                and (self._pipelines.get(table.name) == pipeline)
            )

        joins, unions, uses = [], [], 0
        own = links[0].step.own_query
        if not own or own.is_row_by_row or own.partition_by is not None:
            return [], []
        for link in links:
            uses += sum(map(is_it, link.query.find_all(exp.Table)))
            unions += [link.name for table in link.locality.appended if is_it(table)]
            position = self._positions[link.name]
            if position and link.locality != WHOLE:
                before = self._links[position - 1].rows
                joins += [trace for table, trace in _joins(link.query, before) if is_it(table)]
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


def _is_volatile(link: _Link) -> bool:
    """Old rows are computed again, which must give what it gave before."""
    calls = (call.name.lower() for call in link.query.find_all(exp.Anonymous))
    return bool(link.query.find(exp.Rand, exp.Uuid) or _VOLATILE.intersection(calls))
