"""Rewrites USING and NATURAL joins with ON, so that a collation can be applied to them."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sqlglot import exp

from starloom import names
from starloom.compile.outputs import Sources, T
from starloom.errors import ModelError
from starloom.sql import trees
from starloom.sql.trees import Node, template


def shared_columns(query: exp.Select, sources: Sources[T]) -> Iterator[frozenset[T]]:
    """Yield the facts about each column that a USING or NATURAL join compares."""
    for place, _, shared in _joins(query, sources):
        for _, columns in sources[: place + 1]:
            yield from (facts for name, facts in columns if name in shared)


def spell_out(query: exp.Select, sources: Sources[T]) -> None:
    stars = [item for item in query.expressions if isinstance(item, exp.Star)]
    is_known = all(alias and all(name for name, _ in columns) for alias, columns in sources)
    if not is_known or any(any(star.args.values()) for star in stars):
        raise ModelError(
            "Write this join with ON, so that its text can be compared as its source does."
        )
    merged: dict[str, Node] = {}
    dropped: set[tuple[str, str]] = set()
    for place, join, shared in list(_joins(query, sources)):
        alias, equalities = sources[place][0], []
        for name in shared:
            first = next((a for a, columns in sources[:place] if name in dict(columns)), None)
            left, right = merged.get(name) or trees.column(name, first), trees.column(name, alias)
            how = ">=" if join.method == "ASOF" and name == shared[-1] else "="
            equalities.append(template(f":left {how} :right", left=left, right=right))
            either = template("coalesce(:left, :right)", left=left, right=right)
            merged[name] = {"RIGHT": right, "FULL": either}.get(join.side, left)
            dropped.add((alias, name))
        if join.kind in ("SEMI", "ANTI"):
            dropped |= {(alias, name) for name, _ in sources[place][1]}
        join.set("using", None)
        join.set("method", None if join.method == "NATURAL" else join.method or None)
        join.set("on", trees.all_of(equalities))
    _qualify(query, merged)
    every = [_star(alias, dict(columns), merged, dropped) for alias, columns in sources]
    items = [every if isinstance(item, exp.Star) else [item] for item in query.expressions]
    query.set("expressions", [item.copy() for each in items for item in each if item])


def _joins(query: exp.Select, sources: Sources[T]) -> Iterator[tuple[int, exp.Join, list[str]]]:
    """Yield each such join, with the position of its source and the names that it compares."""
    for place, join in enumerate(query.args.get("joins") or [], 1):
        shared = [names.fold(each.name) for each in join.args.get("using") or []]
        if join.method == "NATURAL":
            before = {name for _, columns in sources[:place] for name, _ in columns}
            shared = [name for name, _ in sources[place][1] if name in before]
        if shared:
            yield place, join, shared


def _qualify(query: exp.Select, merged: dict[str, Node]) -> None:
    given = set(map(names.fold, query.named_selects))
    for column in list(query.find_all(exp.Column)):
        name, clause = names.fold(column.name), column.find_ancestor(exp.Order, exp.Select)
        is_output = name in given and clause is query.args.get("order")
        if name in merged and not (column.table or is_output) and column.parent_select is query:
            new = merged[name].copy()
            column.replace(exp.alias_(new, column.this) if column.parent is query else new)


def _star(
    alias: str, columns: Collection[str], merged: dict[str, Node], dropped: set[tuple[str, str]]
) -> Node | None:
    """Return the columns that one source adds to `*`, or None if it adds none."""
    left_out = [trees.column(name) for name in columns if (alias, name) in dropped]
    replaced = [
        exp.alias_(merged[name], name, quoted=True)
        for name in columns
        if (alias, name) not in dropped and name in merged
        if merged[name] != trees.column(name, alias)
    ]
    star = exp.Star(except_=left_out or None, replace=replaced or None)
    is_empty = len(left_out) == len(columns)
    return None if is_empty else exp.Column(this=star, table=trees.identifier(alias))
