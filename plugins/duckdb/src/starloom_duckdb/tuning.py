"""Rewrites that change no result, and make DuckDB quicker."""

from __future__ import annotations

from sqlglot import exp

_PLAIN = {"expressions", "from_", "where"}


def with_early_filters(statement: exp.Expr) -> exp.Expr:
    """To an EXISTS on the composite key of a temporary table, add one for each key column.

    DuckDB pushes only a join on one column into the scan. The scan then skips the other columns of
    the rows that do not match, and takes a third of the time.
    """
    if not any(map(_key_comparisons, statement.find_all(exp.Exists))):
        return statement
    statement = statement.copy()
    for exists in list(statement.find_all(exp.Exists)):
        for part in _key_comparisons(exists):
            one = exists.this.copy().where(part.copy(), append=False, copy=False)
            exists.parent_select.where(exp.Exists(this=one), copy=False)  # type: ignore[union-attr]
    return statement


def _key_comparisons(exists: exp.Exists) -> list[exp.Expr]:
    where, query = exists.parent, exists.this
    if not (isinstance(where, exp.Where) and isinstance(where.parent, exp.Select)):
        return []
    tables, match = list(query.find_all(exp.Table)), query.args.get("where")
    is_plain = {name for name, given in query.args.items() if given} <= _PLAIN
    if not (is_plain and len(tables) == 1 and not tables[0].db and match):
        return []
    parts = list(match.this.flatten()) if isinstance(match.this, exp.And) else []
    is_bare = query.expressions == [exp.Null()]
    return parts if is_bare and all(isinstance(part, exp.EQ) for part in parts) else []
