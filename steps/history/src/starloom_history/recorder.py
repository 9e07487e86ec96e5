"""Writes the differences between the input and the current revisions.

It uses only DELETE and INSERT, which every engine supports.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from sqlglot import exp

from starloom import DataType, Relation, Workspace, sql
from starloom.sql import Node, template
from starloom_history.json_comparison import may_be_reordered, pair_columns, really_changed
from starloom_history.key_spellings import spelling_changes, with_new_keys
from starloom_history.layout import ColumnMapping, Layout
from starloom_history.notes import END, START, Notes

_OLD, _NEW = "old", "new"


@dataclass(frozen=True)
class Recorder:
    rows: Relation
    table: Relation
    layout: Layout
    notes: Notes
    tracked: Collection[str]
    closes_deleted: bool

    def fill(self, workspace: Workspace) -> Mapping[str, Any]:
        notes, clock = self.layout.updated_notes(self.notes), workspace.clock.astimezone(UTC)
        mappings, now = self.layout.mappings, sql.literal(workspace.clock)
        wanted = workspace.only and self._is_among(workspace.only, self.rows)
        rows = self.rows.select(map(_in_stored_type, mappings), wanted)
        # Only some rows are recorded now, so a new column must stay new for the others.
        if workspace.only:
            notes.present = self.notes.present
        elif not _has_rows(workspace, self.table.table):
            if workspace.insert(self._first_revisions(rows, now)):
                notes.last_revision = clock
            return notes.model_dump(mode="json")
        given = workspace.hold(rows)
        if any(self.rows.column(name).has_spellings for name in self.rows.key):
            self._update_key_spellings(workspace, given)
        # This is the only comparison of all rows. The rest works on the few that differ.
        values = [mapping.stored.ref(_NEW) for mapping in mappings]
        differing = workspace.hold(
            self._new_or_matching(values, given, list(map(_differs, mappings)))
        )
        revised = self._revised(workspace, differing, given)
        if revised and self.closes_deleted:
            self._check_shrink(workspace, revised, differing)
        if revised and clock == notes.last_revision:
            self._undo(workspace, revised, now)
            revised = self._revised(workspace, differing, given)
        if revised:
            self._set_end(workspace, now, _is_open(), revised)
            notes.last_revision = clock
        written = _unless_empty(workspace, self._to_write(differing, now))
        if written:
            self._replace(workspace, _is_open(), written)
        return notes.model_dump(mode="json")

    def _first_revisions(self, rows: exp.Select, now: Node) -> exp.Select:
        """With nothing to compare with, each row is a revision."""
        empty = [*self.layout.removed, self.table.column(END)]
        values = {column.name: sql.cast(exp.Null(), column.type) for column in empty} | {START: now}
        items = (sql.named(values[n], n) if n in values else n for n in self.table.names)
        return sql.select(items, rows)

    def _update_key_spellings(self, workspace: Workspace, given: exp.Table) -> None:
        """If a key changed only in spelling, update all its revisions to keep them together."""
        key, table = self.rows.key, self.table.table
        is_stored = self._same_key(table.name, given.name)
        is_new = exp.Not(this=exp.Exists(this=self._select([exp.Null()], is_stored)))
        new = _unless_empty(workspace, sql.select(key, given.copy(), is_new))
        if not new:
            return
        gone = self._select(key, self._is_gone(workspace, given)).distinct()
        if found := _unless_empty(workspace, spelling_changes(self.rows, gone, new)):
            on = self._same_key(table.name, found.name)
            revisions = workspace.hold(with_new_keys(self.table, key, found, on))
            workspace.delete(self._is_among(found))
            workspace.insert(sql.select(self.table.names, revisions.copy()))

    def _is_gone(self, workspace: Workspace, given: exp.Table) -> Node:
        wanted = [self._is_among(workspace.only)] if workspace.only else []
        return sql.all_of([exp.Not(this=self._is_among(given)), *wanted])

    def _revised(
        self, workspace: Workspace, differing: exp.Table, given: exp.Table
    ) -> exp.Table | None:
        """Return the keys that are new, are gone, or differ in a tracked column."""
        tracked = [
            mapping for mapping in self.layout.mappings if mapping.given.name in self.tracked
        ]
        query: exp.Query = self._new_or_matching(
            [sql.column(name, _NEW) for name in self.rows.key],
            differing,
            list(map(_is_changed, tracked)),
        )
        json_mappings = [mapping for mapping in tracked if mapping.stored.type.kind == "json"]
        for mapping in json_mappings:
            if changed := self._changed_json(workspace, differing, mapping):
                query = exp.union(query, changed, distinct=False, copy=False)
        if self.closes_deleted:
            is_closed = sql.all_of([_is_open(), self._is_gone(workspace, given)])
            gone = self._select(self.rows.key, is_closed)
            query = exp.union(query, gone, distinct=False, copy=False)
        return _unless_empty(workspace, query)

    def _changed_json(
        self, workspace: Workspace, differing: exp.Table, mapping: ColumnMapping
    ) -> exp.Select | None:
        """Return the keys whose JSON changed, among those that `_is_changed` cannot decide."""
        old, new = mapping.stored.ref(_OLD), mapping.stored.ref(_NEW)
        keys = {f"key_{position}": name for position, name in enumerate(self.rows.key)}
        items = [sql.named(sql.column(name, _NEW), alias) for alias, name in keys.items()]
        undecided = sql.all_of([_differs(mapping), may_be_reordered(old, new)])
        pairs = workspace.hold(
            self._joined([*items, *pair_columns(old, new)], differing, undecided)
        )
        changed = really_changed(workspace, pairs)
        return sql.select(keys, pairs.copy(), changed) if changed else None

    def _check_shrink(self, workspace: Workspace, revised: exp.Table, differing: exp.Table) -> None:
        """Count only rows that left the input, not those that got a newer revision."""
        count = [exp.Count(this=exp.Star())]
        has_left = [_is_open(), self._is_among(revised), exp.Not(this=self._is_among(differing))]
        ((closed,),) = workspace.rows(self._select(count, sql.all_of(has_left)))
        if closed:
            ((total,),) = workspace.rows(self._select(count, _is_open()))
            workspace.check_shrink(closed, total)

    def _undo(self, workspace: Workspace, keys: exp.Table, now: Node) -> None:
        """Undo what an earlier run with the same clock recorded for these keys."""
        begun_now = exp.EQ(this=sql.column(START), expression=now.copy())
        workspace.delete(sql.all_of([begun_now, self._is_among(keys)]))
        ended_now = exp.EQ(this=sql.column(END), expression=now.copy())
        self._set_end(workspace, sql.cast(exp.Null(), self.table.column(END).type), ended_now, keys)

    def _set_end(self, workspace: Workspace, end: Node, which: Node, keys: exp.Table) -> None:
        items = [sql.named(end.copy(), END) if name == END else name for name in self.table.names]
        where = sql.all_of([which.copy(), self._is_among(keys)])
        self._replace(workspace, which, workspace.hold(self._select(items, where)))

    def _replace(self, workspace: Workspace, which: Node, rows: exp.Table) -> None:
        """For the keys in `rows`, replace the revisions that match `which`."""
        workspace.delete(sql.all_of([which.copy(), self._is_among(rows)]))
        workspace.insert(sql.select(self.table.names, rows.copy()))

    def _to_write(self, given: exp.Table, now: Node) -> exp.Select:
        """Select the new revisions, and the rows that overwrite a current one."""
        mappings = self.layout.mappings
        start = template("coalesce(:start, :now)", start=sql.column(START, _OLD), now=now)
        items = [
            *(mapping.stored.ref(_NEW) for mapping in mappings),
            *(column.ref(_OLD) for column in self.layout.removed),
            sql.named(start, START),
            sql.column(END, _OLD),
        ]
        return self._new_or_matching(items, given, list(map(_differs, mappings)))

    def _new_or_matching(
        self, items: Iterable[Node], given: exp.Table, tests: list[Node]
    ) -> exp.Select:
        """Select the input rows that have no current revision, or that meet one of `tests`."""
        is_new = template(":start IS NULL", start=sql.column(START, _OLD))
        return self._joined(items, given, sql.any_of([is_new, *tests]))

    def _joined(self, items: Iterable[Node], given: exp.Table, where: Node) -> exp.Select:
        current = sql.aliased(self._select(self.table.names, _is_open()), _OLD)
        query = sql.select(items, sql.aliased(given.copy(), _NEW), where)
        return query.join(exp.Join(this=current, side="LEFT", on=self._same_key(_NEW, _OLD)))

    def _select(self, items: Iterable[Node | str], where: Node) -> exp.Select:
        return sql.select(items, self.table.table.copy(), where)

    def _is_among(self, keys: exp.Table, rows: Relation | None = None) -> Node:
        same = self._same_key((rows or self.table).table.name, keys.name)
        return exp.Exists(this=sql.select([exp.Null()], keys.copy(), same))

    def _same_key(self, left: str, right: str) -> Node:
        equal = exp.NullSafeEQ if self.rows.nullable_key else exp.EQ
        return sql.all_of(
            equal(this=sql.column(name, left), expression=sql.column(name, right))
            for name in self.rows.key
        )


def _unless_empty(workspace: Workspace, query: exp.Query) -> exp.Table | None:
    held = workspace.hold(query)
    return held if _has_rows(workspace, held) else None


def _has_rows(workspace: Workspace, table: exp.Table) -> bool:
    return bool(workspace.rows(sql.select([sql.literal(1)], table.copy()).limit(1)))


def _is_open() -> Node:
    return template(":until IS NULL", until=sql.column(END))


def _in_stored_type(mapping: ColumnMapping) -> Node:
    return sql.named(sql.cast(mapping.given.ref(), mapping.stored.type), mapping.stored.name)


def _differs(mapping: ColumnMapping) -> Node:
    old, new = mapping.stored.ref(_OLD), mapping.stored.ref(_NEW)
    if mapping.stored.type.kind == "json":  # Not every engine compares JSON.
        return exp.NullSafeNEQ(
            this=sql.cast(old, DataType("text")), expression=sql.cast(new, DataType("text"))
        )
    return exp.NullSafeNEQ(this=old, expression=new)


def _is_changed(mapping: ColumnMapping) -> Node:
    """Return the condition that the value really changed.

    A difference does not count if the column is merely new, if it was widened to text, or if it is
    JSON whose keys may only be in another order.
    """
    old, new, tests = mapping.stored.ref(_OLD), mapping.stored.ref(_NEW), [_differs(mapping)]
    if mapping.is_new:
        tests.append(template(":old IS NOT NULL", old=old))
    if mapping.stored.type.kind == "json":
        tests.append(template("NOT :undecided", undecided=may_be_reordered(old, new)))
    if mapping.stored.type.kind == "text" and mapping.was.kind not in ("text", "null", "json"):
        tests.append(
            template("NOT coalesce(:same, FALSE)", same=_is_reformatted(old, new, mapping))
        )
    return sql.all_of(tests)


def _is_reformatted(old: Node, new: Node, mapping: ColumnMapping) -> Node:
    """Test for the same value in another format, such as `1.5` for 1.50.

    `0041` is not the same as 41, because it would never have been read as a number.
    """
    before, after = (sql.convert(side, mapping.stored.type, mapping.was) for side in (old, new))
    tests: list[Node] = [exp.EQ(this=before.value, expression=after.value)]
    if after.lost:
        tests.append(template("NOT :lost", lost=after.lost))
    if mapping.was.is_number:
        tests.append(template(r"NOT regexp_matches(:new, '^[+-]?0\d')", new=new))
    return sql.all_of(tests)
