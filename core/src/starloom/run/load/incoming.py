"""The rows that were read, in a table of their own: which of them count, and which win."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from sqlglot import exp

from starloom import names
from starloom.compile.inputs import BOOKKEEPING
from starloom.compile.keys import key_guard
from starloom.compile.pairing import SOURCE
from starloom.compile.plan import STAGING
from starloom.compile.scope import Scope
from starloom.errors import ModelError, located
from starloom.plugin.relation import Guard, Relation
from starloom.run.context import RunContext
from starloom.run.load import cursor
from starloom.run.load.conditions import both, either, is_in, matches, negated
from starloom.run.load.extract import ExtractResult
from starloom.run.load.plan import LoadPlan
from starloom.run.load.spec import TABLE, LoadSpec
from starloom.run.load.staging import FILE, KEY_ONLY, NEW, REJECTED, ROW, StoredRows
from starloom.run.state import StagingState
from starloom.run.store import Store
from starloom.sql import trees
from starloom.sql.trees import Node, template

if TYPE_CHECKING:
    from starloom.run.load.scan import Sink


def row_filter(spec: LoadSpec, rows: Relation, scope: Scope) -> Node | None:
    """The pipeline's `where` and `date_filter`."""
    pipeline, conditions = spec.pipeline, []
    scope.binder.register(rows)
    if pipeline.where is not None:
        with located(*spec.at, "where"):
            conditions.append(scope.condition(pipeline.where, rows))
            scope.require_supported([rows.select(where=conditions[0].copy())])
            if scope.reads.needs_all_rows:
                raise ModelError("`where` judges each row alone. Use a step's `filter` for this.")
    if pipeline.date_filter:
        with located(*spec.at, "date_filter"):
            column = rows.column(pipeline.date_filter)
            if not (column.type.is_moment or column.type.kind == "null"):
                raise ModelError(
                    f"`date_filter` needs a date, but '{column.name}' is {column.type}."
                    + column.type.note
                )
        if spec.date_range:
            first, last = spec.date_range
            within = "CAST(:column AS DATE) BETWEEN :first AND :last"
            conditions.append(template(within, column=column.ref(), first=first, last=last))
    return trees.all_of(conditions) if conditions else None


def source_key_guard(
    spec: LoadSpec, rows: Relation, where: Node | None, within_files: bool = False
) -> Guard:
    """It names the first and the last place of each key that is at fault."""
    file = trees.column(FILE) if rows.find(FILE) else None
    place = template("concat_ws(', ', :file, 'row ' || :row)", file=file, row=trees.column(ROW))
    order = template(
        "concat(:file, lpad(CAST(:row AS TEXT), 19, '0'))", file=file, row=trees.column(ROW)
    )
    places = [
        trees.named(template(f"{function}(:place, :order)", place=place, order=order), name)
        for name, function in (("first", "arg_min"), ("last", "arg_max"))
    ]
    guard = key_guard(rows, (*spec.at, "key"), " in the source", places)
    query = guard.query.where(where) if where else guard.query
    assert isinstance(query, exp.Select)
    return replace(guard, query=query.group_by(trees.column(FILE)) if within_files else query)


def is_wanted(spec: LoadSpec, rows: Relation, scope: Scope) -> Node:
    """`row_filter`, and the cursor's `start`."""
    tests = [row_filter(spec, rows, scope) or exp.true()]
    if spec.cursor and spec.cursor.start:
        column = rows.column(spec.cursor.column)
        if column.type.kind != "null":
            start = spec.test(column.name, ">=", spec.cursor.start)
            tests.append(cursor.passes(start, column, scope))
    return both(*tests)


class IncomingTable:
    """The table that receives the rows of a read."""

    def __init__(self, store: Store, pipeline: str) -> None:
        self._store, self._pipeline = store, pipeline
        self.table = store.temporary()

    def sink_for(self, plan: LoadPlan) -> Sink:
        """Start an empty table, and return the function that fills it.

        Rows that will become all of staging are written beside it, so that a rename is enough.
        """
        self.drop()
        if plan.is_reload or plan.replaces_every_file:
            self.table = self._store.beside(trees.table(STAGING, self._pipeline))
        else:
            self.table = self._store.temporary()
        return partial(self._store.ingest, self.table)

    def drop(self) -> None:
        self._store.drop(self.table)


class IncomingRows:
    def __init__(
        self, ctx: RunContext, extract: ExtractResult, loaded: StagingState, table: exp.Table
    ) -> None:
        assert extract.scan
        self._ctx, self._extract, self._spec, self._loaded = ctx, extract, extract.spec, loaded
        self._scope = ctx.scope(self._spec.name)
        self.rows = Relation(table, tuple(extract.scan.layout), tuple(loaded.key))
        self.passes = row_filter(self._spec, self.rows, self._scope)
        self.rejected = extract.scan.rejected_keys(ctx.store, loaded.key)
        """The keys of the bad rows, as far as they can be read."""
        self.competes_by_file = extract.competes_by_file
        self.pages_shifted = False
        """Whether a paged source gave a key twice, and so may have passed over another."""
        self.has_repeats = not loaded.unique
        """Whether a key may be in several of its rows."""
        self.placeholders: exp.Table | None = None
        """Further rows that compete, and are never shown."""

    def query(self, stored: StoredRows) -> exp.Select:
        """The rows that pass, with the stored columns."""
        return trees.select(stored.names, self.given(stored)[0])

    def given(self, stored: StoredRows) -> list[exp.Select]:
        """The rows that pass, and then what must be remembered of the others, with a status."""
        table, identity = self.rows.table, self._loaded.settings.identity
        staged = [column.name for column in self._loaded.columns]
        queries = [stored.padded(table, staged, NEW, self.passes)]
        if self.competes_by_file and self.passes:
            fails = template("NOT coalesce(:passes, FALSE)", passes=self.passes)
            known = [*identity.key, *identity.group, *filter(self.rows.find, BOOKKEEPING)]
            queries.append(stored.padded(table, known, KEY_ONLY, fails))
        if self.competes_by_file and self.rejected and identity.group:
            queries.append(stored.padded(self.rejected.table, self.rejected.names, REJECTED))
        if self.placeholders:
            queries.append(stored.of(self.placeholders))
        return queries

    def is_as_staged(self, stored: StoredRows) -> bool:
        """Whether its table can become staging as it is."""
        return bool(self.rows.table.db) and not self.passes and self.rows.names == stored.names

    def filter_rows(self) -> None:
        """Leave out the rows that the cursor says are old, and check the key of the rest."""
        assert self._extract.scan
        if not self._extract.scan.rows.total():
            return
        self._drop_truncated_rows()
        self._drop_rows_before_cursor()
        if self._loaded.unique:
            self._check_key()

    def save_cursors(self) -> None:
        """A value in the future would hide every change until then, so it does not count."""
        spec, extract = self._spec, self._extract
        if spec.cursor is None or self.pages_shifted:
            return
        assert extract.scan
        groups = [name for name in (SOURCE, TABLE) if self.rows.find(name)]
        query = self.rows.select(
            [*groups, cursor.last_value(spec.cursor, self.rows, self._scope)],
            cursor.is_not_future(self.rows.column(spec.cursor.column), spec.now),
        )
        now = datetime.now(spec.clock.tzinfo)
        for *group, value in self._ctx.store.session.rows(
            query.group_by(*map(trees.column, groups))
        ):
            code, table = group if len(group) == 2 else ("", *group)
            text = cursor.as_text(value, extract.scan.precise.get((code, table)))
            if value is not None and not cursor.is_future(text, spec.now):
                self._loaded.cursors.setdefault(code, {})[table] = cursor.value_to_save(
                    text, spec.cursor, now
                )

    def _drop_truncated_rows(self) -> None:
        for split, rows in self._extract.truncated.items():
            if rows:
                here = [is_in(SOURCE, [split.code])] if self.rows.find(SOURCE) else []
                is_early = template(":row <= :rows", row=trees.column(ROW), rows=rows)
                self._ctx.store.delete(self.rows.table, both(*here, is_early))

    def _drop_rows_before_cursor(self) -> None:
        """Before the saved value, only those go that are stored already."""
        spec, store, early = self._spec, self._ctx.store, list[Node]()
        if (
            spec.cursor is None
            or (column := self.rows.column(spec.cursor.column)).type.kind == "null"
        ):
            return
        if spec.cursor.start:
            start = spec.test(column.name, ">=", spec.cursor.start)
            store.delete(self.rows.table, negated(cursor.passes(start, column, self._scope)))
        # The source's order of texts may not be the warehouse's.
        for (code, table), test in (
            self._extract.bounds.items() if column.type.kind != "text" else ()
        ):
            place = {TABLE: table} | ({SOURCE: code} if self.rows.find(SOURCE) else {})
            here = [is_in(name, [value]) for name, value in place.items()]
            early.append(both(*here, negated(cursor.passes(test, column, self._scope))))
        if not (early and store.has_rows(self.rows.select([ROW], either(early)))):
            return
        identity, file = self._loaded.settings.identity, [FILE] * self.competes_by_file
        stored = StoredRows(self._ctx, spec.name, self._loaded).select()
        is_known = matches([*(identity.key or identity.group), *file], stored, not identity.unique)
        is_old = both(either(early), is_known)
        if identity.group:  # A group is replaced whole, or not at all.
            touched, _ = store.hold(
                trees.select([*identity.group, *file], self.rows.table.copy(), negated(is_old))
            )
            is_old = negated(
                matches([*identity.group, *file], touched, True, self._loaded.collations)
            )
        store.delete(self.rows.table, is_old)

    def _check_key(self) -> None:
        """Several files may have the same key, where they compete."""
        spec, ctx, key = self._spec, self._ctx, self._loaded.key
        faults, count = ctx.store.hold(key_guard(self.rows, spec.at).query)
        if not count:
            return
        self.has_repeats, repeats = True, matches(key, faults, nullable=False)
        is_paged = any(split.source.paged for split in self._extract.plan.splits)
        if spec.source.repeats_keys:
            if self._keep_last_read(repeats):
                self._warn_of_narrow_key()
        elif is_paged and self._keep_last_read(repeats):
            self.pages_shifted = True
            ctx.diagnostics.warn(
                f"The key {names.listed(key)} came twice, so the source changed between pages. No "
                "row is removed, and the next run reads the same range again.",
                spec.at,
                "source",
            )
        nulls = [template(":column IS NULL", column=trees.column(name)) for name in key]
        where = both(either([repeats, *nulls]), self.passes or exp.true())
        guard = source_key_guard(spec, self.rows, where, self.competes_by_file)
        ctx.enforce([guard], spec.pipeline.sensitive)

    def _warn_of_narrow_key(self) -> None:
        """Rows that the source tells apart may not be versions of one row."""
        spec, split = self._spec, self._extract.plan.splits[0]
        own = [spec.renames.get(names.fold(n), n) for n in split.source.describe(split.table).key]
        if not all(names.find(name, self._loaded.key) for name in own):
            self._ctx.diagnostics.warn(
                f"The key {names.listed(self._loaded.key)} came twice, and the later row counts. "
                f"To keep both, use the source's own key, {names.listed(own)}.",
                (*spec.at, "key"),
                "source",
            )

    def _keep_last_read(self, repeats: Node) -> int:
        columns = [*self._loaded.key, *filter(self.rows.find, [TABLE, FILE])]
        last = trees.named(exp.Max(this=trees.column(ROW)), ROW)
        query = trees.select([*columns, last], self.rows.table.copy(), repeats.copy())
        lasts, _ = self._ctx.store.hold(query.group_by(*map(trees.column, columns)))
        is_last = matches([*columns, ROW], lasts, nullable=False)
        return self._ctx.store.delete(self.rows.table, both(repeats, negated(is_last)))


def check_key_collation(
    ctx: RunContext, extract: ExtractResult, loaded: StagingState, incoming: IncomingRows
) -> LoadPlan | None:
    """A read of all rows, if only that can show that the source has no row in the old spelling."""
    spec, key, collations = extract.spec, loaded.key, loaded.collations
    if not (spec.mode == "incremental" and loaded.unique and collations.keys() & set(key)):
        return None
    ctx.enforce([_collated_key_guard(extract, incoming)], spec.pipeline.sensitive)
    if extract.is_complete or spec.pipeline.key is None:  # The source enforces its own key.
        return None
    staging, read = loaded.relation(spec.name).table, incoming.rows.table
    is_written_differently = both(
        matches(key, read, False, collations), negated(matches(key, read, False))
    )
    if ctx.store.has_rows(trees.select(key, staging, is_written_differently)):
        return extract.plan.with_everything(spec, "a key is spelt otherwise")
    return None


def _collated_key_guard(extract: ExtractResult, incoming: IncomingRows) -> Guard:
    rows = incoming.rows
    key = [*map(rows.column, rows.key)]
    folded = [trees.named(c.folded(), f"starloom folded {n}") for n, c in enumerate(key)]
    rendered = rows.select([*rows.key, *folded], incoming.passes and incoming.passes.copy())
    groups = [trees.column(each.alias) for each in folded]
    count = exp.Window(this=exp.Count(this=exp.Star()), partition_by=groups)
    query = trees.select(rows.key, rendered).qualify(
        template(":count > 1", count=count), copy=False
    )
    return Guard(
        f"The key {names.listed(rows.key)} repeats, in spellings that its source takes for equal",
        query,
        "Correct the data. If they are different rows, read the key with `sql` that gives it a "
        "binary collation.",
        at=(*extract.spec.at, "key"),
    )
