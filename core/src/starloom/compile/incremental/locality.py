"""Reads from a query's tree which of its input rows each output row depends on.

Whatever it does not recognise counts as depending on all rows, so it may miss a patch but never
allows a wrong one. All names here are folded.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from sqlglot import exp

from starloom import names
from starloom.plugin.relation import Relation
from starloom.sql import trees
from starloom.sql.trees import Node

_ROW_CLAUSES = {"expressions", "from_", "joins", "where", "order", "with_", "windows"}
_PARTITION_CLAUSES = {"group", "having", "qualify", "distinct"}
_SOURCES = {"from_", "with_"}


@dataclass(frozen=True)
class Locality:
    carried: Mapping[str, str] = field(default_factory=dict)
    """For each output column that is an input column unchanged, the name of that one."""
    partition_by: frozenset[str] | None = None
    """Input rows that differ in one of these columns do not affect each other. It is None if no
    row affects another."""
    appended: tuple[exp.Table, ...] = ()
    """The tables whose rows a UNION ALL adds, each row by itself."""

    def within(self, columns: Iterable[str]) -> Locality:
        """Add an operation that combines rows which are equal in these output columns."""
        found = frozenset(self.carried[name] for name in columns if name in self.carried)
        both = found if self.partition_by is None else found & self.partition_by
        return replace(self, partition_by=both)


WHOLE = Locality(partition_by=frozenset())


def locality_of(query: exp.Query, rows: Relation) -> Locality:
    """Analyse a query whose input is `rows`."""
    if isinstance(query, exp.Union):
        return _of_union(query, rows)
    return _Reader(query, rows.table, rows.names).query(query) or WHOLE


def carried_by(query: exp.Query, rows: Relation) -> dict[str, str]:
    """Return the columns that a query selects straight from `rows`, whatever else it does."""
    source = query.args["from_"].this if query.args.get("from_") else None
    if not (isinstance(query, exp.Select) and source and source.alias_or_name == rows.table.name):
        return {}
    return _Select(query, rows.table.name, _unchanged(rows.names)).carried()


def has_only(node: Node, arguments: set[str]) -> bool:
    return {name for name, value in node.args.items() if value} <= arguments


def is_plain(table: Node) -> bool:
    """Return whether this is a table that is read as it is, without a sample or new names."""
    if not (isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)):
        return False
    return has_only(table, {"this", "db", "alias"}) and not table.alias_column_names


def _of_union(union: exp.Union, rows: Relation) -> Locality:
    tables = []
    for branch in _branches(union):
        found = list(branch.find_all(exp.Table))
        # The table's columns are not known here, but a name that is no alias must be one of them.
        aliases = {names.fold(each.alias) for each in branch.find_all(exp.Alias)}
        read = {names.fold(column.name) for column in branch.find_all(exp.Column)} - aliases
        locality = _Reader(branch, found[0], read).query(branch) if len(found) == 1 else None
        if locality is None or locality.partition_by is not None:
            return WHOLE
        tables.append(found[0])
    others = tuple(table for table in tables if table.db and _id(table) != _id(rows.table))
    if [_id(table) for table in tables if table not in others] != [_id(rows.table)]:
        return WHOLE
    return Locality(appended=others)


def _branches(query: Node) -> list[Node]:
    if isinstance(query, exp.Union) and has_only(query, {"this", "expression"}):
        return [*_branches(query.this), *_branches(query.expression)]
    return [query]


def _unchanged(columns: Iterable[str]) -> Locality:
    return Locality({name: name for name in map(names.fold, columns)})


class _Reader:
    """Follows the FROM of each query down to the input, which must be read only there."""

    def __init__(self, root: Node, table: exp.Table, columns: Iterable[str]) -> None:
        self._input, self._columns = _id(table), columns
        self._uses = Counter(_id(each) for each in root.find_all(exp.Table) if each.name)
        ctes = list(root.find_all(exp.CTE))
        self._ctes = {("", names.fold(cte.alias)): cte for cte in ctes}
        unknown = {each for each in self._uses if not each[0]} - {self._input, *self._ctes}
        self._is_clear = not (unknown or len(ctes) > len(self._ctes) or self._input in self._ctes)

    def query(self, query: Node) -> Locality | None:
        if not (self._is_clear and isinstance(query, exp.Select) and query.args.get("from_")):
            return None
        if not has_only(query, _ROW_CLAUSES | _PARTITION_CLAUSES):
            return None
        for join in query.args.get("joins") or []:
            if join.side not in ("", "LEFT") or join.method == "POSITIONAL":
                return None
        source = query.args["from_"].this
        inner = self._source(source)
        return _Select(query, source.alias_or_name, inner).locality() if inner else None

    def _source(self, source: Node) -> Locality | None:
        if isinstance(source, exp.Subquery):
            is_simple = has_only(source, {"this", "alias"}) and not source.alias_column_names
            return self.query(source.this) if is_simple else None
        if not (isinstance(source, exp.Table) and is_plain(source)) or self._uses[_id(source)] > 1:
            return None
        if _id(source) == self._input:
            return _unchanged(self._columns)
        cte = self._ctes.get(_id(source))
        return self.query(cte.this) if cte and not cte.alias_column_names else None


class _Select:
    def __init__(self, select: exp.Select, alias: str, source: Locality) -> None:
        self._select, self._alias, self._source = select, names.fold(alias), source

    def locality(self) -> Locality | None:
        carried, found = self.carried(), self._source
        # Without a plain column it may be a total, of an aggregate that SQLGlot does not know.
        if not carried:
            return None
        for terms in self._partitions():
            found = found.within(filter(None, map(self._partition_column, terms)))
        return replace(found, carried=carried)

    def carried(self) -> dict[str, str]:
        """Return the carried columns, up to the first item whose name is not certain.

        The engine renames a column whose name is taken, which may in turn take a later one's name.
        After a star, any name may be taken.
        """
        origins: dict[str, str | None] = {}
        for item in self._select.expressions:
            name, starred = names.fold(item.alias_or_name), self._carried_by_star(item)
            if origins.keys().isdisjoint(starred):
                origins |= starred
            if may_be_several(item) or (name and name in origins):
                break
            origins[name] = self._source.carried.get(self._own_column(item.unalias()))
        return {name: origin for name, origin in origins.items() if origin}

    def _carried_by_star(self, item: Node) -> dict[str, str]:
        star = item.this if isinstance(item, exp.Column) else item
        is_own = names.fold(item.text("table")) in ("", self._alias)
        if not (is_own and isinstance(star, exp.Star) and has_only(star, {"except_", "replace"})):
            return {}
        changed = [*(star.args.get("except_") or []), *(star.args.get("replace") or [])]
        gone = {names.fold(each.alias_or_name) for each in changed}
        return {new: old for new, old in self._source.carried.items() if new not in gone}

    def _partitions(self) -> list[list[Node]]:
        """Return the terms by which each of its operations on several rows divides them."""
        select, items = self._select, list[Node]()
        for item in select.expressions:
            items += [*map(trees.column, self._carried_by_star(item)), item.unalias()]
        clauses = [each for each in select.iter_expressions() if each.arg_key not in _SOURCES]
        windows = (window for each in clauses for window in each.find_all(exp.Window))
        found = [window.args.get("partition_by") or [] for window in windows]
        if group := select.args.get("group"):
            found.append(items if group.args.get("all") else group_terms(select))
        elif select.args.get("having"):
            found.append([])
        if distinct := select.args.get("distinct"):
            on = distinct.args.get("on")
            found.append([*filter(self._means_input, on.expressions or [on])] if on else items)
        return found

    def _means_input(self, term: Node) -> bool:
        """DISTINCT ON looks for a bare name among the output's columns first."""
        name = self._own_column(term)
        is_passed_on = self.carried().get(name) == self._source.carried.get(name)
        return is_passed_on or (isinstance(term, exp.Column) and bool(term.table))

    def _partition_column(self, term: Node) -> str:
        """A name that is also the alias of something else has two readings, and is not used."""
        name = self._own_column(term)
        for alias in aliases_of(self._select):
            if names.fold(alias.alias) == name and self._own_column(alias.this) != name:
                return ""
        return name

    def _own_column(self, node: Node) -> str:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        if not isinstance(node, exp.Column) or node.args.get("db"):
            return ""
        return names.fold(node.name) if names.fold(node.table) in ("", self._alias) else ""


def group_terms(select: exp.Select) -> list[Node]:
    """Return the terms of GROUP BY, with the item in place of each position that is certain."""
    terms = select.args["group"].expressions if select.args.get("group") else []
    single = takewhile(lambda item: not may_be_several(item), select.expressions)
    items = {str(position): item.unalias() for position, item in enumerate(single, 1)}
    return [items.get(term.name, term) if term.is_int else term for term in terms]


def aliases_of(select: exp.Select) -> list[exp.Alias]:
    """Return the aliases that a query gives its items, also in a star's REPLACE and RENAME."""
    found = (alias for item in select.expressions for alias in item.find_all(exp.Alias))
    return [alias for alias in found if alias.parent_select is select]


def may_be_several(item: Node) -> bool:
    """Return whether an item of a SELECT may stand for several columns, as a star does."""
    for node in item.walk(prune=lambda node: isinstance(node, exp.Query)):
        is_star = isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count)
        if is_star or isinstance(node, exp.Columns):
            return True
    # The unnesting of a struct gives a column for each field.
    return isinstance(item.unalias(), exp.Explode | exp.Unnest)


def _id(table: exp.Table) -> tuple[str, str]:
    return table.db, names.fold(table.name)
