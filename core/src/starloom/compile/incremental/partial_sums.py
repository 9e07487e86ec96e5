"""Splits an aggregate of exact sums, counts and averages, so that signed deltas can update it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.compile.binder import Binder, Bound
from starloom.compile.incremental.locality import (
    aliases_of,
    group_terms,
    has_only,
    locality_of,
    may_be_several,
)
from starloom.datatypes import INTEGER, MAX_PRECISION, DataType
from starloom.errors import ModelError
from starloom.plugin.relation import Column, Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template

_ROW_CLAUSES = {"from_", "joins", "where", "with_"}
_ADDITIVE = (exp.Sum, exp.Count, exp.Avg)
_ROWS = "rows"
_MAX_AVERAGED_SCALE = 6  # An average multiplies its sum by a power of ten, which must fit.


class _NotAdditive(Exception):
    pass


@dataclass(frozen=True)
class Split:
    """Three queries, each of which reads the one before. The last gives the aggregate's rows."""

    rows: exp.Select
    """For each input row, its group and the values that it adds."""
    sums: exp.Select
    output: exp.Select
    rows_relation: Relation
    sums_relation: Relation


def split(query: exp.Query, cte: str, before: Relation, binder: Binder) -> Split | None:
    """Split the query of a CTE that reads `before`.

    Return None unless it is an aggregate whose values can all be added up exactly.
    """
    clauses = _ROW_CLAUSES | {"expressions", "group", "having", "order"}
    if not (isinstance(query, exp.Select) and has_only(query, clauses) and query.args.get("from_")):
        return None
    if any(map(may_be_several, query.expressions)) or query.find(exp.Columns, exp.PositionalColumn):
        return None
    try:
        return _Splitter(query, before, binder).split(f"{cte} rows", f"{cte} sums")
    except (_NotAdditive, ModelError):
        return None


class _Splitter:
    def __init__(self, query: exp.Select, before: Relation, binder: Binder) -> None:
        self._query, self._before, self._binder = query, before, binder
        self._groups: dict[Node, Column] = {}
        self._values: dict[Node, Column] = {}
        self._summed: set[str] = set()

    def split(self, rows_cte: str, sums_cte: str) -> Split:
        query, bound = self._query, self._binder.bind(self._query)
        for term in self._group_terms():
            self._add_group(term)
        items = [self._from_sums(item.unalias()) for item in query.expressions]
        groups = tuple(column.name for column in self._groups.values())
        output = _grouped(map(trees.named, items, (each.name for each in bound)), sums_cte, groups)
        output.set("having", self._having())
        if not (self._values or groups):
            raise _NotAdditive
        made = [*self._groups.items(), *self._values.items()]
        rows = self._over_rows([trees.named(n.copy(), c.name) for n, c in made])
        self._require_row_by_row(rows)
        totals = self._totals()
        named = (trees.named(node, column.name) for node, column in totals)
        sums = _grouped([*map(trees.column, groups), *named], rows_cte, groups)
        rows_relation = Relation(trees.table(None, rows_cte), tuple(c for _, c in made))
        columns = (*self._groups.values(), *(column for _, column in totals))
        sums_relation = Relation(trees.table(None, sums_cte), columns, groups, nullable_key=True)
        self._binder.register(rows_relation)
        self._binder.register(sums_relation)
        if self._binder.bind(output) != bound:
            raise _NotAdditive
        return Split(rows, sums, output, rows_relation, sums_relation)

    def _require_row_by_row(self, rows: exp.Select) -> None:
        """Beside a star, no aggregate binds, not even one that SQLGlot does not know."""
        with_star = self._over_rows([exp.Star(), *(item.copy() for item in rows.expressions)])
        self._binder.bind(with_star)
        if locality_of(with_star, self._before).partition_by is not None:
            raise _NotAdditive

    def _having(self) -> Node | None:
        """Outside an aggregate, HAVING may take a name for an alias where GROUP BY does not."""
        having = self._query.args.get("having")
        if not having:
            return None
        aliases = {names.fold(each.alias) for each in aliases_of(self._query)}
        for node in having.walk(prune=lambda node: isinstance(node, _ADDITIVE)):
            if isinstance(node, exp.Column) and not node.table and names.fold(node.name) in aliases:
                raise _NotAdditive
        return self._from_sums(having)

    def _group_terms(self) -> list[Node]:
        group, items = self._query.args.get("group"), self._query.expressions
        if group and not has_only(group, {"expressions", "all"}):
            raise _NotAdditive
        if group and group.args.get("all"):
            return [i.unalias() for i in items if i.find(exp.Column) and not i.find(exp.AggFunc)]
        terms = [each for each in group_terms(self._query) if each != exp.Tuple()]
        return list(map(self._without_alias, terms))

    def _without_alias(self, term: Node) -> Node:
        """GROUP BY takes a name for an item's alias only if the input has no such column."""
        try:
            self._bind(term)
        except ModelError:
            for item in self._query.expressions:
                if isinstance(term, exp.Column) and item.alias == term.name:
                    return item.unalias()  # type: ignore[no-any-return]
            raise
        return term

    def _add_group(self, term: Node) -> None:
        bound = self._bind(term)
        if not bound.exact or bound.type.kind in ("float", "json", "null"):
            raise _NotAdditive
        self._groups.setdefault(term, Column(f"group {len(self._groups) + 1}", bound.type))

    def _from_sums(self, expression: Node) -> Node:
        """Rewrite an expression over the input's rows as one over the partial sums."""

        def rewritten(node: Node) -> Node:
            if node in self._groups:
                return self._groups[node].ref()
            if isinstance(node, (*_ADDITIVE, exp.Filter)):
                return self._aggregate(node)
            if isinstance(node, exp.Column | exp.Star | exp.Query | exp.Window | exp.AggFunc):
                raise _NotAdditive
            if isinstance(node, exp.Anonymous) and not node.find(*_ADDITIVE):
                raise _NotAdditive  # It may be an aggregate that SQLGlot does not know.
            return node

        return expression.transform(rewritten)

    def _aggregate(self, node: Node) -> Node:
        call = node.this if isinstance(node, exp.Filter) else node
        if not isinstance(call, _ADDITIVE) or isinstance(call.this, exp.Distinct | exp.Order):
            raise _NotAdditive
        value = call.this if call.this and call.this != exp.Star() else trees.literal(1)
        if isinstance(node, exp.Filter):
            value = template(
                "CASE WHEN :when THEN :value END", when=node.expression.this, value=value
            )
        column = self._value(value)
        count = trees.column(f"count of {column.name}")
        if isinstance(call, exp.Count):
            return template("CAST(coalesce(sum(:count), 0) AS BIGINT)", count=count)
        if column.type.kind not in ("integer", "decimal"):
            raise _NotAdditive
        self._summed.add(column.name)
        total = trees.column(f"sum of {column.name}")
        total_or_null = template("CASE WHEN :count > 0 THEN :total END", count=count, total=total)
        if isinstance(call, exp.Avg):
            return _average(total_or_null, count, column.type.scale)
        if column.type.kind == "integer":
            return template("sum(CAST(:total AS HUGEINT))", total=total_or_null)
        return exp.Sum(this=total_or_null)

    def _value(self, node: Node) -> Column:
        bound = self._bind(node)
        if bound.type.kind in ("json", "null"):
            raise _NotAdditive
        # An integer may be wider than a column can be, as a hash is.
        widened = template(":value + CAST(0 AS BIGINT)", value=node)
        if bound.type.kind == "integer" and not (bound.exact or self._bind(widened).exact):
            raise _NotAdditive
        column = Column(f"value {len(self._values) + 1}", bound.type)
        return self._values.setdefault(bound.cast_if_needed(node.copy()), column)

    def _totals(self) -> list[tuple[Node, Column]]:
        totals: list[tuple[Node, Column]] = [(exp.Count(this=exp.Star()), Column(_ROWS, INTEGER))]
        for value in self._values.values():
            totals.append((exp.Count(this=value.ref()), Column(f"count of {value.name}", INTEGER)))
            if value.name in self._summed:
                wide = DataType("decimal", MAX_PRECISION, value.type.scale)
                total = trees.cast(template("coalesce(sum(:value), 0)", value=value.ref()), wide)
                totals.append((total, Column(f"sum of {value.name}", wide)))
        return totals

    def _bind(self, node: Node) -> Bound:
        bound, *more = self._binder.bind(self._over_rows([node.copy()]))
        if more:
            raise _NotAdditive
        return bound

    def _over_rows(self, items: list[Node]) -> exp.Select:
        rows = self._query.copy()
        for clause in set(rows.args) - _ROW_CLAUSES:
            rows.set(clause, None)
        return rows.select(*items, copy=False)


def _average(total: Node, count: Node, scale: int) -> Node:
    """Both sides of the division are whole numbers, so that the result is rounded only once."""
    if scale > _MAX_AVERAGED_SCALE:
        raise _NotAdditive
    return template(
        "(CAST(CAST(sum(:total) * :unit AS DECIMAL(38, 0)) AS DOUBLE)"
        " / CAST(sum(:count) * :unit AS DOUBLE))",
        total=total,
        count=count,
        unit=10**scale,
    )


def _grouped(items: Iterable[Node], cte: str, groups: tuple[str, ...]) -> exp.Select:
    terms: list[Node] = [*map(trees.column, groups)] or [exp.Tuple()]
    return trees.select(items, trees.table(None, cte)).group_by(*terms, copy=False)
