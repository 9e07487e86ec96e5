"""Keeps a row's revisions together when its key changes only in spelling, such as in case."""

from __future__ import annotations

from sqlglot import exp

from starloom import Relation, sql
from starloom.sql import Node, template

_OLD, _NEW = "old", "new"


def spelling_changes(rows: Relation, gone: exp.Select, new: exp.Table) -> exp.Select:
    """Pair each `gone` key with the `new` key that its collation equates, if the pair is unique."""
    key = [*map(rows.column, rows.key)]
    equal = exp.NullSafeEQ if rows.nullable_key else exp.EQ
    on = sql.all_of(equal(this=c.folded(_OLD), expression=c.folded(_NEW)) for c in key)
    items = [sql.named(c.ref(_OLD), c.name) for c in key]
    items += [sql.named(c.ref(_NEW), _new_name(place)) for place, c in enumerate(key)]
    pairs = exp.Window(this=exp.Count(this=exp.Star()), partition_by=[c.folded(_OLD) for c in key])
    query = sql.select(items, sql.aliased(gone, _OLD))
    query = query.join(exp.Join(this=sql.aliased(new.copy(), _NEW), on=on), copy=False)
    return query.qualify(template(":pairs = 1", pairs=pairs), copy=False)


def with_new_keys(table: Relation, key: tuple[str, ...], found: exp.Table, on: Node) -> exp.Select:
    """Select the revisions of the keys in `found`, with their new spelling."""
    new_keys = {name: sql.column(_new_name(place), found.name) for place, name in enumerate(key)}
    items = [sql.named(new_keys.get(n) or sql.column(n, table.table.name), n) for n in table.names]
    return sql.select(items, table.table.copy()).join(exp.Join(this=found.copy(), on=on))


def _new_name(place: int) -> str:
    return f"starloom new {place}"
