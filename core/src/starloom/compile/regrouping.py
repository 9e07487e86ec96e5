"""Rewrites GROUP BY and DISTINCT, so that texts which a collation takes for equal form one group.

The group shows the spelling that sorts first. Without this, a join that follows the collation would
find one row for each spelling.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from sqlglot import exp

from starloom import names
from starloom.plugin.collation import Collation
from starloom.sql import trees
from starloom.sql.trees import Node

_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Grouping)
# SQLGlot does not know that these are aggregates.
_AGGREGATES = {
    "arbitrary", "arg_max_nulls_last", "arg_min_nulls_last", "bitstring_agg", "count_star",
    "entropy", "favg", "fsum", "geomean", "geometric_mean", "histogram", "histogram_exact",
    "json_group_array", "json_group_object", "json_group_structure", "kahan_sum", "kurtosis_pop",
    "mad", "mean", "product", "reservoir_quantile", "sem", "sumkahan", "wavg", "weighted_avg",
}  # fmt: skip


def regroup(
    query: exp.Select, columns: Collection[str], collation_of: Callable[[Node], Collation | None]
) -> bool:
    """Rewrite the query in place. `columns` has the case-folded names of its sources' columns.

    Return False if it cannot be rewritten, and so still gives a row for each spelling.
    """
    new = _without_aliases(query, columns)
    terms = _terms(new)
    uses = [use for part in _after_grouping(new) for use in _uses(part, terms, new)]
    uses = [use for use in uses if collation_of(use)]
    if not terms or any(use.parent_select is not new for use in uses):
        return False
    if not any(map(collation_of, terms)):
        return True
    for use in uses:
        least: Node = exp.Min(this=use.copy())
        if use.parent is new and use.output_name:
            least = trees.named(least, use.output_name)
        use.replace(least)
    if not new.args.get("group"):
        new.set("distinct", None)
    folded = [each.folded(term) if (each := collation_of(term)) else term for term in terms]
    new.set("group", exp.Group(expressions=folded))
    for part, value in (dict.fromkeys(query.args) | new.args).items():
        query.set(part, value)
    return True


def regroup_union(union: exp.Union) -> bool:
    """Rewrite a UNION as a SELECT DISTINCT of a UNION ALL, which `regroup` can then handle.

    The node stays a union, with an empty second branch, because it may be the root of a tree.
    """
    outputs, parent = union.named_selects, union.find_ancestor(exp.With)
    is_plain = not (union.is_star or union.args.get("by_name") or (parent and parent.recursive))
    if not is_plain or len(set(map(names.fold, filter(None, outputs)))) < len(union.selects):
        return False
    rows = exp.Union(this=union.left, expression=union.right, distinct=False)
    union.set("this", trees.select(outputs, rows).distinct(copy=False))
    union.set("expression", exp.select(*(exp.Null() for _ in outputs)).where(exp.false()))
    union.set("distinct", False)
    return True


def _without_aliases(query: exp.Select, columns: Collection[str]) -> exp.Select:
    """Return a copy in which SELECT, WHERE and GROUP BY have expressions in place of aliases."""
    new, values = query.copy(), dict[str, Node]()
    for part in filter(None, [*new.expressions, new.args.get("where"), new.args.get("group")]):
        for each in [*part.find_all(exp.Column)]:
            value = values.get(names.fold(each.name))
            if value and not each.table and each.parent_select is new:
                inlined = exp.Paren(this=value.copy())
                each.replace(trees.named(inlined, each.name) if each is part else inlined)
        if isinstance(part, exp.Alias) and names.fold(part.alias) not in columns:
            values[names.fold(part.alias)] = part.this
    return new


def _terms(query: exp.Select) -> list[Node]:
    """Return the expressions that the query groups by, or none if they cannot be determined."""
    group, items = query.args.get("group"), [item.unalias() for item in query.expressions]
    has_sets = any(each.parent_select is query for each in query.find_all(*_SETS))
    if has_sets or query.is_star or any(item.find(exp.Columns, exp.Explode) for item in items):
        return []
    if group and not group.args.get("all"):
        given = [
            term
            for each in group.expressions
            for term in (each.expressions if isinstance(each, exp.Tuple) else [each])
        ]
        positions = {str(position): item for position, item in enumerate(items, 1)}
        terms = [positions.get(term.name, term) if term.is_int else term for term in given]
    else:
        terms = [each for each in items if not any(map(_combines_rows, each.walk()))]
        if any(each.find(exp.Query) for each in items) or not (group or _is_simple(query, terms)):
            return []
    return [term.unnest().copy() for term in terms if term.find(exp.Column)]


def _is_simple(query: exp.Select, plain: list[Node]) -> bool:
    """Return whether the query's DISTINCT means the same as grouping by all that it selects."""
    order = query.args.get("order")
    sorted_by = [each.this for each in order.expressions] if order else []
    return (
        len(plain) == len(query.expressions)
        and not (query.args.get("qualify") or query.args["distinct"].args.get("on"))
        and all(_is_output(e, query) or any(_is_same(e, p) for p in plain) for e in sorted_by)
    )


def _after_grouping(query: exp.Select) -> Iterator[Node]:
    yield from query.expressions
    yield from filter(None, map(query.args.get, ("having", "qualify")))
    yield from query.args.get("windows") or []
    if order := query.args.get("order"):
        yield from (term for term in order.expressions if not _is_output(term.this, query))


def _is_output(term: Node, query: exp.Select) -> bool:
    if isinstance(term, exp.Column):
        return not term.table and bool(names.find(term.name, query.named_selects))
    return term.is_int or isinstance(term, exp.Var)


def _uses(node: Node, terms: list[Node], query: exp.Select) -> Iterator[Node]:
    """Yield each use of a grouping term that is outside an aggregate.

    In a subquery, a name without a table is taken to be that subquery's own column.
    """
    if any(_is_same(node, term) for term in terms):
        if node.parent_select is query or any(each.table for each in node.find_all(exp.Column)):
            yield node
    elif not _is_aggregate(node):
        for part in node.iter_expressions():
            yield from _uses(part, terms, query)


def _combines_rows(node: Node) -> bool:
    return isinstance(node, exp.Window) or _is_aggregate(node)


def _is_aggregate(node: Node) -> bool:
    is_named = isinstance(node, exp.Anonymous) and node.name.lower() in _AGGREGATES
    if not (is_named or isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup)):
        return False
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls) and node.arg_key == "this":
        node = node.parent
    return not (isinstance(node.parent, exp.Window) and node.arg_key == "this")


def _is_same(one: Node, other: Node) -> bool:
    """A column may be written with or without its table, and in any letter case."""
    if type(one) is not type(other):
        return False
    if isinstance(one, exp.Column) and isinstance(other, exp.Column):
        tables = {names.fold(each.table) for each in (one, other) if each.table}
        return names.fold(one.name) == names.fold(other.name) and len(tables) < 2
    mine, theirs = list(one.iter_expressions()), list(other.iter_expressions())
    if not mine or len(mine) != len(theirs):
        return one == other
    return _options(one) == _options(other) and all(map(_is_same, mine, theirs))


def _options(node: Node) -> dict[str, object]:
    return {k: v for k, v in node.args.items() if v and not isinstance(v, exp.Expr | list)}
