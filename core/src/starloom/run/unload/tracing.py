"""Follows one table's rows through the SQL of the pipelines that are made from it.

Lineage says which columns a column is made from. This also says of which row, and by what
expression, so that a revision can be matched with the row that it came from.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sqlglot import exp

from starloom import names
from starloom.compile.outputs import Columns, OutputReader, Sources, merged, named
from starloom.compile.plan import PipelinePlan
from starloom.plugin.preparation import Preparation
from starloom.plugin.relation import Relation
from starloom.sql.trees import Node

Role = Literal["copy", "match", "constant", "aggregated"]
"""A `copy` is made from the row. A `match` is another table's own value, which a join has found
equal. An `aggregated` value is made from many rows."""
Operation = tuple[Literal["lookup", "group", "union"], int]

_STRONGEST_FIRST: tuple[Role, ...] = ("aggregated", "copy", "match", "constant")
_EQUAL = (exp.EQ, exp.NullSafeEQ)
_OF_ANOTHER_ROW = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)


class Trace(NamedTuple):
    """What a column has to do with a row of the traced table."""

    path: tuple[Operation, ...]
    """The lookups, groupings and unions passed. Columns with the same path are about one row."""
    role: Role
    value: Node | None = None
    """The column's value as an expression over that row, if there is one."""


Traced = Columns[Trace]


@dataclass
class Appearance:
    """The columns in which the traced rows appear in a table, by one path."""

    operations: set[str]
    values: dict[str, Node] = field(default_factory=dict)
    constants: dict[str, Node] = field(default_factory=dict)
    copies: list[str] = field(default_factory=list)
    aggregated: list[str] = field(default_factory=list)


def appearances(traced: Traced, columns: Iterable[str]) -> list[Appearance]:
    found: dict[tuple[Operation, ...], Appearance] = {}
    for name in columns:
        for path, trace in _by_path(_of(traced, name)).items():
            each = found.setdefault(path, Appearance({kind for kind, _ in path}))
            if trace.value:
                (each.constants if trace.role == "constant" else each.values)[name] = trace.value
            if trace.role == "copy":
                each.copies.append(name)
            elif trace.role == "aggregated":
                each.aggregated.append(name)
    return [each for each in found.values() if each.copies or each.aggregated]


def _as_copies(rows: Relation) -> Traced:
    return [(names.fold(c.name), frozenset({Trace((), "copy", c.ref())})) for c in rows.columns]


class Tracer:
    def __init__(self, start: Relation) -> None:
        self._start = start
        self._tables: dict[tuple[str, str], Traced] = {_id(start.table): _as_copies(start)}
        self._computed: set[tuple[str, str]] = set()

    def of(self, table: exp.Table) -> Traced:
        return self._tables.get(_id(table), [])

    def reaches(self, rows: Relation) -> bool:
        """Return whether a step's table is made from values of the traced rows."""
        return any(each.role != "match" for _, traces in self.of(rows.table) for each in traces)

    def follow(self, plan: PipelinePlan, known: Iterable[Relation]) -> None:
        """Trace a pipeline. Call this after those that it reads, whose results are in `known`."""
        ctes: dict[str, Traced] = {}
        for rows in known:
            self._tables.setdefault(_id(rows.table), _untraced(rows))

        def stored(table: exp.Table) -> Traced:
            return self.of(table) if table.db else ctes.get(table.name, [])

        last = self.of(plan.input.table) if plan.input else []
        for step in plan.steps:
            if step.preparation and not self._is_start(step.preparation.table):
                self._follow_into(step.preparation, last)
            for name, query in step.ctes.items():
                last = ctes[name] = _TraceReader(stored, computed=self._computed).outputs(query)
        result = map(names.fold, plan.result.names)
        self._tables[_id(plan.result.table)] = [(name, _of(last, name)) for name in result]

    def _is_start(self, rows: Relation) -> bool:
        return _id(rows.table) == _id(self._start.table)

    def _follow_into(self, preparation: Preparation, step_input: Traced) -> None:
        """Trace the columns of a step's own table."""
        id_, columns = _id(preparation.table.table), map(names.fold, preparation.table.names)
        if preparation.inputs is None:
            self._tables[id_] = [(name, _of(step_input, name)) for name in columns]
        else:
            inputs = _opaque(merged(_of(step_input, name) for name in preparation.inputs))
            self._tables[id_] = [(name, inputs) for name in columns]
            self._computed.add(id_)


@dataclass
class _TraceReader(OutputReader[Trace]):
    computed: set[tuple[str, str]] = field(default_factory=set)
    """The tables that steps compute row by row. A join with one looks up no other row."""

    def _branches(self, query: exp.SetOperation) -> tuple[Traced, Traced]:
        left, right = super()._branches(query)
        if not isinstance(query, exp.Union):
            return left, [(name, frozenset()) for name, _ in right]
        return _through(left, ("union", id(query.left))), _through(
            right, ("union", id(query.right))
        )

    def _add_source(self, own: Sources[Trace], clause: Node) -> None:
        super()._add_source(own, clause)
        if not isinstance(clause, exp.Join):
            return
        alias, columns = own[-1]
        is_computed = isinstance(clause.this, exp.Table) and _id(clause.this) in self.computed
        if not (is_computed or isinstance(clause.this, exp.Unnest | exp.Lateral)):
            own[-1] = alias, _through(columns, ("lookup", id(clause)))
        for one, other in _equalities(clause, alias):
            self._note_match(own[:-1], one, self._expression(other))
            if not clause.side:
                self._note_match(own[-1:], one, self._expression(other))

    def _note_match(self, sources: Sources[Trace], node: Node, equal: frozenset[Trace]) -> None:
        if not isinstance(node, exp.Column):
            return
        table, name = names.fold(node.table), names.fold(node.name)
        for alias, columns in sources:
            for position, (known, traces) in enumerate(columns):
                if known == name and table in ("", alias):
                    paths = {each.path for each in traces}
                    matches = {
                        each._replace(role="match")
                        for each in equal
                        if each.value and each.role != "constant" and each.path not in paths
                    }
                    columns[position] = known, traces | matches

    def _source(self, node: Node) -> Traced:
        return [(name, t if name else _opaque(t)) for name, t in super()._source(node)]

    def _select(self, query: exp.Select) -> Traced:
        found = super()._select(query)
        paths = {each.path for _, columns in self.levels[0][:1] for _, t in columns for each in t}
        constants = {
            names.fold(item.alias): frozenset(Trace(path, "constant", item.this) for path in paths)
            for item in query.expressions
            if isinstance(item, exp.Alias) and _is_constant(item.this)
        }
        found = [(name, constants.get(name, traces)) for name, traces in found]
        has_total = any(
            each.find_ancestor(exp.Window, exp.Select) is query
            for item in query.expressions
            for each in item.find_all(exp.AggFunc)
        )
        is_grouped = has_total or query.args.get("group") or query.args.get("distinct")
        return _through(found, ("group", id(query))) if is_grouped else found

    def _expression(self, node: Node) -> frozenset[Trace]:
        if isinstance(node, exp.Alias | exp.Paren | exp.Window | exp.Filter | exp.IgnoreNulls):
            return self._expression(node.this)
        if isinstance(node, exp.Query):
            found = _through(self.outputs(node), ("lookup", id(node)))
            return frozenset(
                each for _, t in found for each in t if ("lookup", id(node)) in each.path
            )
        if isinstance(node, exp.Columns | exp.Star):
            is_count = isinstance(node.parent, exp.Count)
            sources = [] if is_count else self.levels[0]
            return _opaque(merged(traces for _, columns in sources for _, traces in columns))
        if isinstance(node, exp.Column):
            aliases = {alias for level in self.levels for alias, _ in level}
            is_field = node.table and names.fold(node.table) not in aliases
            return _opaque(self._column(node)) if is_field else self._column(node)
        if isinstance(node, exp.AggFunc):
            inner = merged(map(self._expression, node.iter_expressions()))
            aggregated = {
                Trace(t.path, "aggregated") for t in inner if t.role in ("copy", "aggregated")
            }
            if isinstance(node, _OF_ANOTHER_ROW):
                copies = (each for each in self._expression(node.this) if each.role == "copy")
                aggregated |= {
                    each._replace(path=(*each.path, ("lookup", id(node)))) for each in copies
                }
            return frozenset(aggregated)
        if isinstance(node, exp.Order):
            return self._expression(node.this) if node.this else frozenset()
        return self._combined(node)

    def _combined(self, node: Node) -> frozenset[Trace]:
        parts = [(each, _by_path(self._expression(each))) for each in node.iter_expressions()]
        found = set()
        for path in {path for _, traces in parts for path in traces}:
            roles = {traces[path].role for _, traces in parts if path in traces}
            role = next(each for each in _STRONGEST_FIRST if each in roles)
            values: list[Node | None] = []
            for part, traces in parts:
                if path in traces:
                    values.append(traces[path].value)
                else:
                    values.append(part if _is_constant(part) else None)
            value = None
            if all(each is not None for each in values):
                value = node.copy()
                for part, new in zip(list(value.iter_expressions()), values, strict=True):
                    assert new is not None
                    needs_parentheses = isinstance(part, exp.Column | exp.Paren) and new != part
                    part.replace(exp.Paren(this=new.copy()) if needs_parentheses else new.copy())
            found.add(Trace(path, role, value))
        return frozenset(found)


def _is_constant(node: Node) -> bool:
    return not node.find(exp.Column, exp.Query, exp.AggFunc, exp.Window, exp.Rand, exp.Uuid)


def _equalities(join: exp.Join, alias: str) -> list[tuple[Node, Node]]:
    """Return the pairs of values that the join takes for equal, each in both directions."""
    on = join.args.get("on")
    parts: list[Node] = []
    if on:
        parts = list(on.flatten()) if isinstance(on, exp.And) else [on.unnest()]
    pairs = [(p.left.unnest(), p.right.unnest()) for p in parts if isinstance(p, _EQUAL)]
    for each in join.args.get("using") or []:
        pairs.append((exp.column(each.name), exp.column(each.name, alias)))
    return [*pairs, *((right, left) for left, right in pairs)]


def _by_path(traces: frozenset[Trace]) -> dict[tuple[Operation, ...], Trace]:
    """Merge the traces of each path. A USING column is a match and a copy, and the match wins."""
    grouped = defaultdict(list)
    for each in traces:
        grouped[each.path].append(each)
    found = {}
    for path, alike in grouped.items():
        role = next(each for each in _STRONGEST_FIRST if any(t.role == each for t in alike))
        match = next((each for each in alike if each.role == "match"), None)
        found[path] = alike[0] if len(alike) == 1 else match or Trace(path, role)
    return found


def _of(columns: Traced, name: str) -> frozenset[Trace]:
    folded = names.fold(name)
    traces = named(columns, folded)
    return traces if any(known == folded for known, _ in columns) else _opaque(traces)


def _through(columns: Traced, operation: Operation) -> Traced:
    return [
        (name, frozenset(each._replace(path=(*each.path, operation)) for each in traces))
        for name, traces in columns
    ]


def _opaque(traces: frozenset[Trace]) -> frozenset[Trace]:
    """Return the traces without their expressions, for a value that is made by unknown means."""
    return frozenset(each._replace(value=None) for each in traces if each.role != "constant")


def _untraced(rows: Relation) -> Traced:
    return [(names.fold(name), frozenset()) for name in rows.names]


def _id(table: exp.Table) -> tuple[str, str]:
    return table.db, names.fold(table.name)
