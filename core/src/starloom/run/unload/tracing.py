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

Role = Literal["copy", "match", "constant", "pooled"]
"""A `copy` is made from the row. A `match` is another table's own value, which a join has found
equal. A `pooled` value is made from many rows."""
Turn = tuple[Literal["lookup", "group", "union"], int]

_STRONGEST_FIRST: tuple[Role, ...] = ("pooled", "copy", "match", "constant")
_EQUAL = (exp.EQ, exp.NullSafeEQ)
_OF_ANOTHER_ROW = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)


class Trace(NamedTuple):
    """What a column has to do with a row of the traced table."""

    way: tuple[Turn, ...]
    """Columns with the same way are about the same row."""
    role: Role
    value: Node | None = None
    """The column's value as an expression over that row, if there is one."""


Traced = Columns[Trace]


@dataclass
class Appearance:
    """How the traced rows show in a table, by one way."""

    turns: set[str]
    values: dict[str, Node] = field(default_factory=dict)
    constants: dict[str, Node] = field(default_factory=dict)
    copies: list[str] = field(default_factory=list)
    pooled: list[str] = field(default_factory=list)


def appearances(traced: Traced, columns: Iterable[str]) -> list[Appearance]:
    found: dict[tuple[Turn, ...], Appearance] = {}
    for name in columns:
        for way, trace in _by_way(_of(traced, name)).items():
            each = found.setdefault(way, Appearance({kind for kind, _ in way}))
            if trace.value:
                (each.constants if trace.role == "constant" else each.values)[name] = trace.value
            each.copies += [name] * (trace.role == "copy")
            each.pooled += [name] * (trace.role == "pooled")
    return [each for each in found.values() if each.copies or each.pooled]


def as_they_are(rows: Relation) -> Traced:
    return [(names.fold(c.name), frozenset({Trace((), "copy", c.ref())})) for c in rows.columns]


class Tracer:
    def __init__(self, start: Relation) -> None:
        self._start = start
        self._tables: dict[tuple[str, str], Traced] = {_id(start.table): as_they_are(start)}
        self._computed: set[tuple[str, str]] = set()

    def of(self, table: exp.Table) -> Traced:
        return self._tables.get(_id(table), [])

    def reaches(self, rows: Relation) -> bool:
        """Return whether a step's table is made from values of the traced rows."""
        return any(each.role != "match" for _, traces in self.of(rows.table) for each in traces)

    def follow(self, plan: PipelinePlan, known: Iterable[Relation]) -> None:
        """Each plan comes after those that it reads. `known` has their results."""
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
                last = ctes[name] = _Reader(stored, computed=self._computed).outputs(query)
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
class _Reader(OutputReader[Trace]):
    computed: set[tuple[str, str]] = field(default_factory=set)
    """The tables that steps compute row by row. A join with one looks up no other row."""

    def _branches(self, query: exp.SetOperation) -> tuple[Traced, Traced]:
        left, right = super()._branches(query)
        if not isinstance(query, exp.Union):
            return left, [(name, frozenset()) for name, _ in right]
        return _turned(left, ("union", id(query.left))), _turned(right, ("union", id(query.right)))

    def _add_source(self, own: Sources[Trace], clause: Node) -> None:
        super()._add_source(own, clause)
        if not isinstance(clause, exp.Join):
            return
        alias, columns = own[-1]
        is_computed = isinstance(clause.this, exp.Table) and _id(clause.this) in self.computed
        if not (is_computed or isinstance(clause.this, exp.Unnest | exp.Lateral)):
            own[-1] = alias, _turned(columns, ("lookup", id(clause)))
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
                    ways = {each.way for each in traces}
                    matches = {
                        each._replace(role="match")
                        for each in equal
                        if each.value and each.role != "constant" and each.way not in ways
                    }
                    columns[position] = known, traces | matches

    def _source(self, node: Node) -> Traced:
        return [(name, t if name else _opaque(t)) for name, t in super()._source(node)]

    def _select(self, query: exp.Select) -> Traced:
        found = super()._select(query)
        ways = {each.way for _, columns in self.levels[0][:1] for _, t in columns for each in t}
        constants = {
            names.fold(item.alias): frozenset(Trace(way, "constant", item.this) for way in ways)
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
        return _turned(found, ("group", id(query))) if is_grouped else found

    def _expression(self, node: Node) -> frozenset[Trace]:
        if isinstance(node, exp.Alias | exp.Paren | exp.Window | exp.Filter | exp.IgnoreNulls):
            return self._expression(node.this)
        if isinstance(node, exp.Query):
            found = _turned(self.outputs(node), ("lookup", id(node)))
            return frozenset(
                each for _, t in found for each in t if ("lookup", id(node)) in each.way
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
            pooled = {Trace(t.way, "pooled") for t in inner if t.role in ("copy", "pooled")}
            if isinstance(node, _OF_ANOTHER_ROW):
                copies = (each for each in self._expression(node.this) if each.role == "copy")
                pooled |= {each._replace(way=(*each.way, ("lookup", id(node)))) for each in copies}
            return frozenset(pooled)
        if isinstance(node, exp.Order):
            return self._expression(node.this) if node.this else frozenset()
        return self._combined(node)

    def _combined(self, node: Node) -> frozenset[Trace]:
        parts = [(each, _by_way(self._expression(each))) for each in node.iter_expressions()]
        found = set()
        for way in {way for _, traces in parts for way in traces}:
            roles = {traces[way].role for _, traces in parts if way in traces}
            role = next(each for each in _STRONGEST_FIRST if each in roles)
            values = [
                traces[way].value if way in traces else part if _is_constant(part) else None
                for part, traces in parts
            ]
            value = None
            if all(each is not None for each in values):
                value = node.copy()
                for part, new in zip(list(value.iter_expressions()), values, strict=True):
                    assert new is not None
                    is_loose = isinstance(part, exp.Column | exp.Paren) and new != part
                    part.replace(exp.Paren(this=new.copy()) if is_loose else new.copy())
            found.add(Trace(way, role, value))
        return frozenset(found)


def _is_constant(node: Node) -> bool:
    return not node.find(exp.Column, exp.Query, exp.AggFunc, exp.Window, exp.Rand, exp.Uuid)


def _equalities(join: exp.Join, alias: str) -> list[tuple[Node, Node]]:
    """Each in both directions."""
    on = join.args.get("on")
    parts = [] if not on else on.flatten() if isinstance(on, exp.And) else [on.unnest()]
    pairs = [(p.left.unnest(), p.right.unnest()) for p in parts if isinstance(p, _EQUAL)]
    for each in join.args.get("using") or []:
        pairs.append((exp.column(each.name), exp.column(each.name, alias)))
    return [*pairs, *((right, left) for left, right in pairs)]


def _by_way(traces: frozenset[Trace]) -> dict[tuple[Turn, ...], Trace]:
    """A column of USING is both a match and a copy, and then is the own table's."""
    grouped = defaultdict(list)
    for each in traces:
        grouped[each.way].append(each)
    found = {}
    for way, alike in grouped.items():
        role = next(each for each in _STRONGEST_FIRST if any(t.role == each for t in alike))
        match = next((each for each in alike if each.role == "match"), None)
        found[way] = alike[0] if len(alike) == 1 else match or Trace(way, role)
    return found


def _of(columns: Traced, name: str) -> frozenset[Trace]:
    traces = named(columns, folded := names.fold(name))
    return traces if any(known == folded for known, _ in columns) else _opaque(traces)


def _turned(columns: Traced, turn: Turn) -> Traced:
    return [
        (name, frozenset(each._replace(way=(*each.way, turn)) for each in traces))
        for name, traces in columns
    ]


def _opaque(traces: frozenset[Trace]) -> frozenset[Trace]:
    return frozenset(each._replace(value=None) for each in traces if each.role != "constant")


def _untraced(rows: Relation) -> Traced:
    return [(names.fold(name), frozenset()) for name in rows.names]


def _id(table: exp.Table) -> tuple[str, str]:
    return table.db, names.fold(table.name)
