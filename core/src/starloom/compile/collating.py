"""Follows collations through queries, and rewrites comparisons of text to obey them.

Under a collation, one value can have several spellings, such as `a` and `A`. To fold a value is to
normalise it, so that all its spellings become identical.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

from sqlglot import exp

from starloom import names
from starloom.compile import lineage, using
from starloom.compile.binder import Binder
from starloom.compile.outputs import Columns, OutputReader, merged, named
from starloom.compile.regrouping import regroup, regroup_union
from starloom.errors import ModelError
from starloom.plugin.collation import Collation
from starloom.plugin.relation import Column, Relation
from starloom.sql import trees
from starloom.sql.trees import Node, template

Fact = Collation | Literal["by spelling"] | None
"""What is known about a column. None means that it is not text. "by spelling" means that a GROUP BY
or DISTINCT could not be rewritten, and so has left one row for each spelling."""

_FOLDED, _COMPARED, _REGROUPED = "is folded", "compares by a collation", "is regrouped"
_NO_TEXT, _BY_SPELLING = frozenset[Fact]([None]), frozenset[Fact](["by spelling"])
_PARTS = (exp.Substring, exp.Left, exp.Right, exp.SplitPart, exp.ArgMin, exp.ArgMax)
_CONTAINERS = (exp.JSONExtract, exp.JSONExtractScalar, exp.Array, exp.ArrayAgg)
_TEXTS = exp.DataType.TEXT_TYPES
_SEVERAL = (exp.Tuple, exp.Array, exp.Any, exp.All, exp.Unnest)
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_SEARCHES = (exp.Like, exp.ILike, exp.StartsWith, exp.EndsWith, exp.Contains, exp.StrPosition)


def collated(columns: Iterable[Column], query: exp.Query, binder: Binder) -> tuple[Column, ...]:
    """Give each of a query's columns the collation of the columns that it is made from."""
    if not _has_any(_read_by(query, binder)):
        return tuple(columns)
    found = _CollationReader(partial(_stored, binder)).outputs(query)
    return tuple(
        replace(column, collation=_strictest(named(found, names.fold(column.name))))
        if column.type.kind == "text"
        else replace(column, collation=None)
        for column in columns
    )


def fold_query(query: exp.Query, binder: Binder) -> None:
    if _has_any(_read_by(query, binder)):
        _Folder(partial(_stored, binder)).outputs(query)


def fold_expression(tree: Node, tables: Mapping[str, Relation], binder: Binder) -> None:
    """Rewrite the expression in place. `tables` maps each alias in it to its relation."""
    if _has_any([*tables.values(), *_read_by(tree, binder)]):
        sources = [(names.fold(alias), _columns(rows)) for alias, rows in tables.items()]
        _Folder(partial(_stored, binder), levels=[sources]).fold(tree)


def only_widens(condition: Node) -> bool:
    """Return whether folding can only have let more rows pass this condition, and never fewer."""

    def is_affirmed(node: Node) -> bool:
        around = exp.And | exp.Or | exp.Paren | exp.Where | exp.Select | exp.Subquery | exp.In
        return node is condition or (isinstance(node.parent, around) and is_affirmed(node.parent))

    compared = (node for node in condition.walk() if node.meta.get(_COMPARED))
    return all(isinstance(node, exp.EQ | exp.In) and is_affirmed(node) for node in compared)


def perhaps_equal(one: exp.Select, other: exp.Select, collation: Collation) -> exp.Query:
    """Return a query for the pairs of texts that the source may take for equal.

    `one` and `other` each give one column. The texts of a pair differ only in characters for which
    the collation's rules are not known.
    """

    def side(rows: exp.Select, alias: str, is_pattern: bool) -> Node:
        text = trees.column(rows.named_selects[0])
        made = collation.pattern(text) if is_pattern else collation.folded(text)
        items = [trees.named(text.copy(), "text"), trees.named(made, "made")]
        is_given = template("made IS NOT NULL")
        found = trees.select(["text", "made"], trees.select(items, rows.copy()), is_given)
        return trees.aliased(found, alias)

    def pairs(is_own_pattern: bool) -> exp.Select:
        texts = [trees.named(trees.column("text", alias), alias) for alias in ("own", "related")]
        on = "related.made LIKE own.made" if is_own_pattern else "own.made LIKE related.made"
        join = exp.Join(this=side(other, "related", not is_own_pattern), on=template(on))
        return trees.select(texts, side(one, "own", is_own_pattern)).join(join, copy=False)

    return trees.select(["own", "related"], exp.union(pairs(True), pairs(False), copy=False))


class _CollationReader(OutputReader[Fact]):
    def _expression(self, node: Node) -> frozenset[Fact]:
        if isinstance(node, exp.Query):
            return merged(facts for _, facts in self.outputs(node))
        if isinstance(node, exp.Column):
            return self._column(node)
        if node.is_number or (isinstance(node, exp.Cast) and not node.to.is_type(*_TEXTS)):
            return _NO_TEXT
        if isinstance(node, exp.Cast | exp.DPipe | exp.Concat | exp.ConcatWs):
            return merged(map(self._expression, node.iter_expressions())) - _NO_TEXT
        if isinstance(node, _CONTAINERS):
            return frozenset()
        if isinstance(node, (*_PARTS, exp.Pad, exp.Lag, exp.Lead)):
            return self._expression(node.this)
        return merged(map(self._expression, lineage.kept_parts(node)))


class _Folder(_CollationReader):
    def fold(self, tree: Node) -> None:
        """Rewrite the innermost parts first, so that the added SQL is not folded again."""
        for part in list(tree.iter_expressions()):
            if part.arg_key != "with_" and not _is_source(part):
                if isinstance(part, exp.Query):
                    self.outputs(part)
                else:
                    self.fold(part)
        if isinstance(tree, _EQUALITIES + _ORDERINGS + _SEARCHES):
            self._compare(tree, [p for p in tree.iter_expressions() if p.arg_key != "position"])
        elif isinstance(tree, exp.Case) and tree.this:
            self._compare(tree, [tree.this, *(branch.this for branch in tree.args["ifs"])])
        elif isinstance(tree, exp.Nullif):
            self._fold_nullif(tree)
        elif isinstance(tree, exp.Window):
            self._fold_each(tree.args.get("partition_by") or [])
        elif isinstance(tree, exp.Count) and isinstance(tree.this, exp.Distinct):
            self._fold_each(tree.this.expressions)

    def _select(self, query: exp.Select) -> Columns[Fact]:
        found = super()._select(query)
        if not query.meta.get(_FOLDED):
            query.meta[_FOLDED] = True
            if any(_strictest(facts) for facts in using.shared_columns(query, self.levels[0])):
                using.spell_out(query, self.levels[0])
            written = [item.copy() for item in query.expressions]
            self.fold(query)
            read = {name for _, columns in self.levels[0] for name, _ in columns}
            if query.args.get("group") or query.args.get("distinct"):
                query.meta[_REGROUPED] = regroup(query, read, self._collation_with_spellings)
            _keep_output_names(query, written)
        if _REGROUPED in query.meta:
            return _unmarked(found) if query.meta[_REGROUPED] else _marked(found)
        return found

    def outputs(self, query: Node) -> Columns[Fact]:
        found = super().outputs(query)
        is_distinct = isinstance(query, exp.SetOperation) and query.args.get("distinct")
        if not is_distinct or _marked(_unmarked(found)) == _unmarked(found):
            return found
        if isinstance(query, exp.Union) and regroup_union(query):
            return super().outputs(query)
        return _marked(found)

    def _fold_each(self, values: list[Node]) -> None:
        for value in list(values):
            if collation := self._collation_with_spellings(value):
                value.replace(collation.folded(value))

    def _collation_with_spellings(self, value: Node) -> Collation | None:
        collation = self._collation([value])
        return None if collation and collation.is_uniform else collation

    def _collation(self, operands: list[Node]) -> Collation | None:
        if any(map(_reads_current_user, operands)):
            return None
        facts = merged(map(self._expression, operands))
        is_plain = not any(isinstance(o, _SEVERAL) or o.arg_key == "field" for o in operands)
        return _strictest(facts) if is_plain and None not in facts else None

    def _compare(self, comparison: Node, operands: list[Node]) -> None:
        if not (collation := self._collation(operands)):
            return
        is_join = isinstance(comparison, exp.EQ) and all(o.find(exp.Column) for o in operands)
        if is_join and merged(map(self._expression, operands)) & _BY_SPELLING:
            raise ModelError(
                f"{comparison.sql('duckdb')} would find a row for each spelling of a text that the "
                "source takes for one, as a query removes repeats by spelling. Group that query's "
                "rows first, with GROUP BY or SELECT DISTINCT of named columns."
            )
        comparison.meta[_COMPARED] = True
        values = [_each_value(each) if each.arg_key == "query" else each for each in operands]
        for place, value in enumerate(values):
            if isinstance(comparison, _ORDERINGS):
                value.replace(collation.sortable(value))
            elif isinstance(comparison, _SEARCHES):
                value.replace(collation.folded(value, trims=False))
            else:
                value.replace(collation.folded(value, () if place else values[1:]))

    def _fold_nullif(self, call: exp.Nullif) -> None:
        if self._collation([call.this, call.expression]):
            equal = template(":a = :b", a=call.this, b=call.expression)
            self._compare(equal, [equal.this, equal.expression])
            call.replace(exp.case().when(equal, exp.Null()).else_(call.this))


def _keep_output_names(query: exp.Select, written: list[Node]) -> None:
    """The engine names an item without an alias after its SQL, so keep the name as written."""
    for item, before in zip(list(query.expressions), written, strict=True):
        if item != before and not (isinstance(item, exp.Alias) or item.is_star):
            item.replace(
                trees.named(item.copy(), before.sql("duckdb", normalize_functions="lower"))
            )


def _reads_current_user(value: Node) -> bool:
    """The current user's name is compared exactly, so that no login can pass for another."""
    parts = value.walk(prune=lambda node: isinstance(node, exp.Where | exp.Join))
    return any(isinstance(part, exp.CurrentUser) for part in parts)


def _is_source(node: Node) -> bool:
    """Return whether the node follows FROM or JOIN. It was folded when its columns were read."""
    return isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this"


def _each_value(listed: Node) -> Node:
    """Wrap the subquery of an IN in another query, and return the only column of that."""
    alias = exp.TableAlias(this=trees.identifier("listed"), columns=[trees.identifier("value")])
    value = trees.column("value")
    listed.set("this", trees.select([value], exp.Subquery(this=listed.this, alias=alias)))
    listed.this.meta[_FOLDED] = True
    return value


def _strictest(facts: Iterable[Fact]) -> Collation | None:
    def looseness(each: Collation) -> tuple[bool, int, bool, str]:
        return each.ignores_case, len(each.replacements), not each.pads, str(each)

    collations = (each for each in facts if isinstance(each, Collation))
    return min(collations, key=looseness, default=None)


def _marked(columns: Columns[Fact]) -> Columns[Fact]:
    def has_spellings(facts: frozenset[Fact]) -> bool:
        collation = _strictest(facts)
        return collation is not None and not collation.is_uniform

    return [
        (name, facts | _BY_SPELLING if has_spellings(facts) else facts) for name, facts in columns
    ]


def _unmarked(columns: Columns[Fact]) -> Columns[Fact]:
    return [(name, facts - _BY_SPELLING) for name, facts in columns]


def _read_by(tree: Node, binder: Binder) -> list[Relation]:
    return [*filter(None, map(binder.relation_of, tree.find_all(exp.Table)))]


def _has_any(relations: Iterable[Relation]) -> bool:
    return any(column.collation for rows in relations for column in rows.columns)


def _stored(binder: Binder, table: exp.Table) -> Columns[Fact]:
    rows = binder.relation_of(table)
    return _columns(rows) if rows else []


def _columns(rows: Relation) -> Columns[Fact]:
    def facts(column: Column) -> frozenset[Fact]:
        if column.type.kind not in ("text", "null"):
            return _NO_TEXT
        return frozenset(filter(None, [column.collation]))

    return [(names.fold(column.name), facts(column)) for column in rows.columns]
