"""Resolves the table names, column names and aliases in one SELECT."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from starloom import names
from starloom.portable.calls import Renderer
from starloom.portable.expressions import Expressions
from starloom.portable.values import Type, Value
from starloom.sql import Node, render

Fields = list[tuple[str, Type]]
"""The columns of a query, which are c1, c2 and so on in its SQL."""
Item = tuple[str, Value, Node | None]
"""A column of a SELECT: its name, its value and, unless a star gave it, its tree."""
Ctes = Mapping[str, tuple[str, Fields]]


@dataclass(frozen=True)
class Field:
    table: str
    name: str
    value: Value
    is_hidden: bool = False
    """Whether USING has merged the column, so that only its qualified name finds it."""


@dataclass
class Sources:
    renderer: Renderer
    translate: Callable[[exp.Query, Sources], tuple[str, Fields]]
    ctes: Ctes = field(default_factory=dict)
    outer: Sources | None = None
    fields: list[Field] = field(default_factory=list)
    aliases: dict[str, Node] = field(default_factory=dict)
    lists: list[Value] = field(default_factory=list)
    """The lists that the SELECT unnests side by side."""
    is_in_join: bool = False
    shadowing: frozenset[str] = frozenset()
    """The aliases that hide columns of the same name, outside aggregates."""

    @property
    def expressions(self) -> Expressions:
        return Expressions(self.renderer, self)

    def inner(self) -> Sources:
        return Sources(self.renderer, self.translate, self.ctes, self)

    def column(self, node: exp.Column) -> Value:
        name, table = names.fold(node.name), names.fold(node.table)
        is_shadowed = not table and name in self.shadowing
        is_shadowed &= not isinstance(node.find_ancestor(exp.AggFunc, exp.Select), exp.AggFunc)
        if not is_shadowed and (found := self.find(name, table)):
            return found.value
        if not table and name in self.aliases:
            others = {alias: each for alias, each in self.aliases.items() if alias != name}
            return replace(self, aliases=others, shadowing=frozenset()).expressions.of(
                self.aliases[name]
            )
        if self.outer is None:
            raise self.renderer.unsupported(f"the name {render(node)}")
        return self.outer.column(node)

    def find(self, name: str, table: str = "") -> Field | None:
        return next((each for each in self.visible(table) if names.fold(each.name) == name), None)

    def visible(self, table: str) -> list[Field]:
        return [f for f in self.fields if (f.table == table if table else not f.is_hidden)]

    def subquery(self, query: exp.Query) -> tuple[str, list[Type]]:
        sql, fields = self.translate(query, self)
        return sql, [type_ for _, type_ in fields]

    def unnested(self, items: Value) -> Value:
        if items.kind != "list":
            raise self.renderer.unsupported(f"unnest({items.type})")
        self.lists.append(items)
        return Value(f"unnested.c{len(self.lists)}", items.type.item)

    def combines_rows(self, node: Node) -> bool:
        """Return whether an expression has an aggregate or a window, even through an alias."""
        return any(isinstance(each, exp.AggFunc | exp.Window) for each in self._parts(node))

    def groups(self, group: Node, items: list[Item]) -> str:
        """Render a GROUP BY.

        A term that is also selected is written as its position, because an engine may not see that
        the two expressions are the same.
        """
        terms = [
            str(number)
            for number, (_, _, node) in enumerate(items if group.args.get("all") else [], 1)
            if node is None or (not self.combines_rows(node) and node.find(exp.Column))
        ]
        shown = [node and node.unalias() for _, _, node in items]
        for given in (each for each in group.expressions if each != exp.Tuple()):
            is_alias = isinstance(given, exp.Column) and not self.find(names.fold(given.name))
            term = self.aliases.get(names.fold(given.name), given) if is_alias else given
            if given.is_int or term in shown:
                terms.append(given.name if given.is_int else str(shown.index(term) + 1))
            else:
                terms.append(self.expressions.concrete(self.expressions.of(term)).sql)
        return ", ".join(terms) or "()"

    def after_grouping(self, group: Node | None) -> Sources:
        """Return the scope of HAVING, in which an alias hides a column that is not grouped by."""
        grouped = {names.fold(each.name) for each in group.expressions} if group else set()
        return replace(self, shadowing=frozenset(self.aliases) - grouped)

    def _parts(self, node: Node) -> Iterator[Node]:
        for each in node.walk(prune=lambda part: isinstance(part, exp.Query)):
            yield each
            if isinstance(each, exp.Column) and not self.find(name := names.fold(each.name)):
                others = {alias: tree for alias, tree in self.aliases.items() if alias != name}
                yield from replace(self, aliases=others)._parts(self.aliases.get(name, exp.Null()))

    def merge(self, name: str, right: list[Field], side: str) -> str:
        """Merge the two columns that USING names into one, and return the join condition."""
        mine = self.find(name)
        theirs = next((each for each in right if names.fold(each.name) == name), None)
        assert mine
        assert theirs
        a, b = self.renderer.unified([mine.value, theirs.value])
        either = Value(f"coalesce({a.sql}, {b.sql})", a.type)
        merged = {"RIGHT": theirs.value, "FULL": either}.get(side, mine.value)
        place = self.fields.index(mine)
        self.fields[place : place + 1] = [
            Field("", mine.name, merged),
            replace(mine, is_hidden=True),
        ]
        right[right.index(theirs)] = replace(theirs, is_hidden=True)
        return f"{a.sql} = {b.sql}"
