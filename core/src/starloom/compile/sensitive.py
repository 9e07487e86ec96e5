"""Follows sensitive columns through queries.

Whatever is made from one is sensitive too, except a hash, a test, a total, or a few characters.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from sqlglot import exp

from starloom import names
from starloom.compile.binder import Binder
from starloom.compile.disclosure import MOST_CHARACTERS, characters, reveals_nothing
from starloom.compile.outputs import Columns, OutputReader, merged
from starloom.plugin.relation import Relation
from starloom.sql.trees import Node

# These give their first operand's values, and only order or choose them by the others.
_GIVES_THE_FIRST = (exp.Order, exp.Window, exp.Filter, exp.ArgMax, exp.ArgMin)
_GIVES_ONE = (exp.Case, exp.If, exp.Coalesce)


class _Part(NamedTuple):
    column: str
    expression: str
    characters: float


def is_sensitive(node: Node, rows: Relation, binder: Binder) -> bool:
    """Return whether an expression can reveal the whole value of a sensitive column."""
    if not any(column.sensitive for column in rows.columns):
        return False
    reader = _SensitivityReader(lambda table: _columns(binder.relation_of(table)))
    reader.levels = [[("", _columns(rows))]]
    return _is_whole(reader.parts(node))


def sensitive_outputs(query: exp.Query, outputs: Sequence[str], binder: Binder) -> set[str]:
    """Return the `outputs` of a query that can reveal the whole value of a sensitive column."""
    relations = filter(None, map(binder.relation_of, query.find_all(exp.Table)))
    if not any(column.sensitive for each in relations for column in each.columns):
        return set()
    found = _SensitivityReader(lambda table: _columns(binder.relation_of(table))).outputs(query)
    known, given = {name for name, _ in found}, set(map(names.fold, outputs))
    # The engine has its own names for an expression without one, and for a name that repeats.
    counts = Counter(name for name, _ in found)
    unnamed = merged(parts for name, parts in found if name not in given or counts[name] > 1)
    return {
        output
        for output in outputs
        if _is_whole(
            merged(parts for name, parts in found if name == names.fold(output))
            if names.fold(output) in known
            else unnamed
        )
    }


def _columns(rows: Relation | None) -> Columns[_Part]:
    if rows is None:
        return []
    return [
        (names.fold(each.name), frozenset([_Part(each.name, "", inf)] if each.sensitive else []))
        for each in rows.columns
    ]


def _is_whole(parts: frozenset[_Part]) -> bool:
    """Return whether the revealed parts of any one column add up to its whole value."""
    sizes = defaultdict[str, float](float)
    for part in parts:
        sizes[part.column] += part.characters
    return any(size > MOST_CHARACTERS for size in sizes.values())


def _largest(choices: list[frozenset[_Part]]) -> frozenset[_Part]:
    """Return, for each column, its parts in the branch that reveals the most of it."""
    return merged(
        max(
            (frozenset(part for part in each if part.column == column) for each in choices),
            key=lambda parts: sum(part.characters for part in parts),
        )
        for column in {part.column for part in merged(choices)}
    )


class _SensitivityReader(OutputReader[_Part]):
    def parts(self, node: Node) -> frozenset[_Part]:
        return self._expression(node)

    def _expression(self, node: Node) -> frozenset[_Part]:
        if isinstance(node, exp.Query):
            return merged(parts for _, parts in self.outputs(node))
        if node.is_star or isinstance(node, exp.Columns | exp.PositionalColumn):
            return merged(p for level in self.levels for _, own in level for _, p in own)
        if isinstance(node, exp.Column):
            return self._column(node)
        if reveals_nothing(node):
            return frozenset()
        operands = list(map(self._expression, _operands(node)))
        parts = _largest(operands) if isinstance(node, _GIVES_ONE) else merged(operands)
        if (most := characters(node)) < sum(part.characters for part in parts):
            return frozenset(_Part(part.column, node.sql(), most) for part in parts)
        return parts


def _operands(node: Node) -> list[Node]:
    if isinstance(node, _GIVES_THE_FIRST):
        return [node.this] if node.this else []
    tested = node.this if isinstance(node, exp.Case | exp.If) else None
    return [part for part in node.iter_expressions() if part is not tested]
