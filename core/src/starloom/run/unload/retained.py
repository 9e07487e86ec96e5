"""Finds copies of the unloaded rows in the tables that retain rows after their input loses them.

Those tables are the histories and the `add_only` results.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from starloom import names
from starloom.compile.plan import HISTORY, PipelinePlan
from starloom.datatypes import TEXT
from starloom.plugin.relation import Relation
from starloom.run.context import RunContext
from starloom.run.durables import erasable_key
from starloom.run.load.conditions import both, either, negated
from starloom.run.store import Store
from starloom.run.unload.subject import Subject
from starloom.run.unload.tracing import Appearance, Tracer, appearances
from starloom.run.unload.versions import (
    ERASED,
    OTHER,
    TESTED,
    TEXT_COLUMN,
    Versions,
    encode_columns,
    encode_values,
    folded,
    has_value,
    is_in,
    is_made_from,
    is_text,
    is_true,
    version,
)
from starloom.sql import trees
from starloom.sql.trees import Node, template


@dataclass
class RetainingTable:
    """A history or an `add_only` result."""

    name: str
    rows: Relation
    """The table. Its key identifies the input row that each of its rows is a copy of."""
    appearances: list[Appearance] = field(default_factory=list)
    owner: PipelinePlan | None = None
    """The pipeline that fills it, if that is made from the unloaded one."""
    untraced: list[str] = field(default_factory=list)
    """The columns that the model no longer fills, so that their origin is unknown."""
    is_erasable: bool = True

    @property
    def is_history(self) -> bool:
        return self.rows.table.db == HISTORY


def histories(ctx: RunContext, plans: list[PipelinePlan], tracer: Tracer) -> list[RetainingTable]:
    """Return all stored histories. `plans` are the pipelines made from the unloaded one."""
    found = []
    for name, stored in ctx.state.stored_tables().items():
        table = trees.table(HISTORY, name)
        if not ctx.store.kind_of(table):
            continue
        key = erasable_key(ctx.model, stored)
        retaining = RetainingTable(
            name, Relation(table, stored.columns, key or ()), is_erasable=bool(key)
        )
        retaining.owner = next((plan for plan in plans if _fills(plan, name, ctx)), None)
        if retaining.owner and retaining.owner.durable and (given := retaining.owner.durable_input):
            traced = tracer.of(table) or tracer.of(retaining.owner.durable.table.table)
            retaining.untraced = [each for each in retaining.rows.names if not given.find(each)]
        else:
            traced = tracer.of(table) or tracer.of(_result_named(name, plans))
            built = ctx.state.built.get(name)
            is_filled = built and built.is_durable
            known = [c for c, _ in traced] or (built.lineage if built and is_filled else [])
            retaining.untraced = [
                each for each in retaining.rows.names if not names.find(each, known)
            ]
        retaining.appearances = appearances(traced, retaining.rows.names)
        found.append(retaining)
    return found


def add_only_results(
    ctx: RunContext, plans: list[PipelinePlan], tracer: Tracer
) -> list[RetainingTable]:
    found = []
    for plan in plans:
        is_kept = (
            ctx.model.update_of(plan.name).default == "add_only" and not plan.why_not_row_by_row
        )
        rows = ctx.state.built[plan.name].relation()
        if is_kept and plan.is_table and rows.names == plan.result.names:
            found.append(
                RetainingTable(
                    plan.name, rows, appearances(tracer.of(rows.table), rows.names), plan
                )
            )
    return found


def _fills(plan: PipelinePlan, history: str, ctx: RunContext) -> bool:
    kept, durable = ctx.state.kept, plan.durable
    own = durable and (names.find(plan.name, kept) or names.find(durable.takes_over or "", kept))
    return own == history


def _result_named(history: str, plans: list[PipelinePlan]) -> exp.Table:
    """Return the result that has this history's name. If its step was removed, that had it."""
    for plan in plans:
        if names.find(plan.name, [history]):
            return plan.result.table
    return trees.table(HISTORY, history)


class Attribution:
    """Tells which rows of a retaining table have values of the erased rows, by one path.

    A row is matched by the subject's key where the table has that, and otherwise by its values. The
    conditions that the methods return are on the retaining table's rows.
    """

    def __init__(self, subject: Subject, retaining: RetainingTable, appearance: Appearance) -> None:
        self._subject, self._rows, self._appearance = subject, retaining.rows, appearance
        self._is_lookup = "lookup" in appearance.operations
        self._is_group = "group" in appearance.operations
        self._is_union = "union" in appearance.operations
        self._originals = self._find_originals()
        """For each column of the subject, an expression for the same value in this table."""
        self._link = self._find_link()
        """The columns that are made from the subject's key, and together give all of it."""
        own_key = {n: each for n, each in appearance.constants.items() if n in retaining.rows.key}
        is_in_key = bool(self._link) and set(self._link) <= set(retaining.rows.key)
        # In a union, constant columns tell which branch a row has come from.
        constants: dict[str, Node] = {}
        if self._is_union:
            constants = own_key if is_in_key else appearance.constants
        self._is_branch = is_true(
            both(*(trees.same(trees.column(n), each.copy()) for n, each in constants.items()))
        )
        is_ambiguous = self._is_union and not constants
        if is_ambiguous and not is_in_key:  # Another branch may have the same keys.
            self._link = {}
        self.copied_columns = (
            appearance.copies + appearance.aggregated if self._link else appearance.copies
        )
        """The columns whose values come from a single row of the subject."""
        self.is_tested = (
            not subject.is_by_place
            and subject.tested <= self._originals.keys()
            and not (is_ambiguous and not subject.tested <= set(subject.rows.key))
        )
        """Whether the user's condition can be applied to this table."""

    @property
    def deletes_rows(self) -> bool:
        """Whether a matching row is deleted, and not just blanked.

        A row that only looked the values up keeps its other columns, unless they are in its key.
        """
        return not self._is_lookup or bool(set(self.copied_columns) & set(self._rows.key))

    def keys(self) -> exp.Query | None:
        """Return a query for the subject's keys in the rows that meet the condition here."""
        if not (self.is_tested and self._has_key):
            return None
        key = [self._originals[name] for name in self._subject.rows.key]
        items = [trees.named(v.copy(), n) for n, v in zip(self._subject.rows.key, key, strict=True)]
        where = both(self._meets_condition(), has_value(self._link))
        return trees.select(items, self._rows.table.copy(), where)

    def versions(self, keys: exp.Table | None) -> exp.Query | None:
        """Return a query for the versions that this table has.

        Without the subject's key, it gives only the erased ones, as others cannot be told apart.
        """
        if keys and self._has_key:
            erased = is_made_from(self._rows, self._link, keys, None)
            where = both(self._is_branch, has_value(self._link), has_value(self.copied_columns))
        elif self.is_tested:
            erased, where = exp.true(), self.is_selected()
        else:
            return None
        items = version(self._subject.rows, self._originals, erased, self.is_tested)
        return trees.select(items, self._rows.table.copy(), where)

    def is_erased(self, versions: Versions) -> Node:
        """Return a test for the rows that certainly have values of an erased row."""
        erased = self._is_made_from(self._compared, versions, ERASED)
        other = self._is_made_from(self._compared, versions, OTHER)
        by_value = both(has_value(self._compared), erased, negated(other))
        found = either([self.is_selected(), by_value])
        if self._link:
            by_key = both(
                self._is_made_from(self._link, versions, ERASED), negated(self._still_stored())
            )
            is_linked = has_value(self._link)
            found = either([both(is_linked, by_key), both(negated(is_linked), found)])
        return both(self._is_branch, has_value(self.copied_columns), found)

    def is_in_doubt(self, store: Store, versions: Versions, present: exp.Table | None) -> Node:
        """Return a test for the rows that may have values of an erased row, but not certainly.

        `present` has the table's input as it was before the removal.
        """
        subject, is_erased = self._subject, self.is_erased(versions)
        erased = self._is_made_from(self._compared, versions, ERASED)
        other = self._is_made_from(self._compared, versions, OTHER)
        unknown = negated(either([erased, other]))
        if present and self._compared and (self._is_union or self._link):
            own = {name: trees.column(name) for name in self._compared}
            unknown = both(unknown, negated(is_made_from(self._rows, own, present, None)))
        if not subject.rows.key and (self.is_tested or (subject.is_by_place and self._compared)):
            unknown = exp.false()
        doubt = either([unknown, erased])
        if self._is_group:
            doubt = unknown if self._groups_may_be_people(store, is_erased) else exp.false()
        if self._link:
            is_linked = has_value(self._link)
            untested: Node = exp.false()
            if not (self.is_tested or subject.is_by_place):
                untested = negated(self._is_made_from(self._link, versions, TESTED))
            doubt = either([both(is_linked, untested), both(negated(is_linked), doubt)])
        copies = map(self._rows.column, self._appearance.copies)
        quotes = (versions.is_erased_text(each.name) for each in copies if is_text(each))
        doubt = either([doubt, *quotes])
        return both(self._is_branch, has_value(self.copied_columns), negated(is_erased), doubt)

    def aggregated_texts(self, versions: Versions) -> dict[str, Node]:
        """Return a test for each text column that is made from many rows and may quote one.

        A number that is made from many rows is a total, and may stay.
        """
        found = {}
        for name in self._appearance.aggregated:
            if not is_text(self._rows.column(name)):
                continue
            text = folded(trees.column(name))
            has_text = template(
                "strpos(:text, :word) > 0", text=text, word=trees.column(TEXT_COLUMN)
            )
            texts = self._rows.select([name]).distinct()
            quoting = trees.select([text.copy()], texts, has_text)
            quoting = quoting.join(versions.erased_texts.copy(), join_type="cross")
            found[name] = is_in(text, quoting)
            if self._is_group:
                groups = self._compared
                was_in = self._is_made_from(groups, versions, ERASED) if groups else exp.true()
                is_unknown = both(was_in, negated(versions.is_others_text(name)))
                erased = trees.select([exp.Null()], versions.table.copy(), ERASED.copy())
                found[name] = either([found[name], both(exp.Exists(this=erased), is_unknown)])
            found[name] = both(has_value([name]), found[name])
        return found

    @property
    def _has_key(self) -> bool:
        key = self._subject.rows.key
        return bool(self._link) and set(key) <= self._originals.keys()

    @property
    def _compared(self) -> dict[str, Node]:
        """The values by which rows are matched where the subject's key is not available."""
        values, key = self._appearance.values, self._rows.key
        if not (self._is_lookup or self._link) and key and set(key) <= values.keys():
            return {name: values[name] for name in key}
        return {n: each for n, each in values.items() if not (self._link and n in self._link)}

    def _groups_may_be_people(self, store: Store, is_erased: Node) -> bool:
        """Return whether a group may stand for a single person.

        It may if the erased rows had a group to themselves, or if every row has its own.
        """
        if store.has_rows(self._rows.select([exp.Null()], is_erased.copy())):
            return True
        if not any(is_text(self._rows.column(name)) for name in self._compared):
            return False
        rows = self._subject.rows
        groups = rows.select([encode_values(self._compared.values())]).distinct()
        return store.count(groups) == store.count(rows.table) > 1

    def _still_stored(self) -> Node:
        """Return a test for the versions that also come from a file which is not unloaded."""
        stored, values = self._subject.stored, self._appearance.values
        if not (stored and self._subject.is_by_place and set(self.copied_columns) <= values.keys()):
            return exp.false()
        return is_made_from(self._rows, values, stored.select(), None)

    def _is_made_from(self, values: Mapping[str, Node], versions: Versions, where: Node) -> Node:
        return is_made_from(self._rows, values, versions.table, where)

    def is_selected(self) -> Node:
        """Return a test for the rows that meet the condition, or share a key with one that does."""
        if not self.is_tested:
            return exp.false()
        if self._is_lookup or not self._rows.key:
            return self._meets_condition()
        met = self._rows.select([encode_columns(self._rows.key)], self._meets_condition())
        return is_in(encode_columns(self._rows.key), met)

    def _meets_condition(self) -> Node:
        """Apply the user's condition to this table's columns.

        A row in which they are all NULL does not meet it, since it may be older than the columns.
        """
        assert self._subject.condition
        root = exp.Paren(this=self._subject.condition.copy())
        for column in list(root.find_all(exp.Column)):
            column.replace(self._originals[self._subject.rows.column(column.name).name].copy())
        tested = [c.name for c in root.find_all(exp.Column)]
        return both(self._is_branch, has_value(tested) if tested else exp.true(), is_true(root))

    def _find_originals(self) -> dict[str, Node]:
        found: dict[str, Node] = {}
        for name, value in self._appearance.values.items():
            while isinstance(value, exp.Paren) or _is_cast_to_text(value):
                value = value.this
            if isinstance(value, exp.Column) and value.name not in found:
                wanted, column = self._subject.rows.column(value.name), self._rows.column(name)
                text, type_ = trees.cast(column.ref(), TEXT), trees.sql_type(wanted.type)
                is_same = column.type.kind == wanted.type.kind
                found[wanted.name] = column.ref() if is_same else exp.TryCast(this=text, to=type_)
        return found

    def _find_link(self) -> dict[str, Node]:
        """Return the columns that give the subject's key, with their expressions.

        A calculated column need not be unique, so it counts only if it is in this table's key.
        """
        key, values = set(self._subject.rows.key), self._appearance.values
        if key and key <= self._originals.keys():
            columns = (
                c.name for name in sorted(key) for c in self._originals[name].find_all(exp.Column)
            )
            return {name: values[name] for name in columns}
        read = {n: {c.name for c in each.find_all(exp.Column)} for n, each in values.items()}
        link = [name for name in self._rows.key if name in read and read[name] <= key]
        is_whole = key and not self._is_group and set().union(*(read[n] for n in link)) == key
        return {name: values[name] for name in link} if is_whole else {}


def _is_cast_to_text(value: Node) -> bool:
    """Return whether this is a cast to text. A cast to a date or an integer may lose detail."""
    return isinstance(value, exp.Cast) and value.to.is_type("text", "varchar")
