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
    WORD,
    Versions,
    encode_columns,
    encode_values,
    folded,
    has_value,
    is_in,
    is_like,
    is_text,
    is_true,
    version,
)
from starloom.sql import trees
from starloom.sql.trees import Node, template


@dataclass
class RetainingTable:
    name: str
    rows: Relation
    """Its key is that of the rows which it has copies of."""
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
    """`plans` are those that are made from the unloaded pipeline."""
    found = []
    for name, stored in ctx.state.stored_tables().items():
        table = trees.table(HISTORY, name)
        if not ctx.store.kind_of(table):
            continue
        key = erasable_key(ctx.model, stored)
        keeper = RetainingTable(
            name, Relation(table, stored.columns, key or ()), is_erasable=bool(key)
        )
        keeper.owner = next((plan for plan in plans if _fills(plan, name, ctx)), None)
        if keeper.owner and keeper.owner.durable and (given := keeper.owner.durable_input):
            traced = tracer.of(table) or tracer.of(keeper.owner.durable.table.table)
            keeper.untraced = [each for each in keeper.rows.names if not given.find(each)]
        else:
            traced = tracer.of(table) or tracer.of(_namesake(name, plans))
            built = ctx.state.built.get(name)
            is_filled = built and built.is_durable
            known = [c for c, _ in traced] or (built.lineage if built and is_filled else [])
            keeper.untraced = [each for each in keeper.rows.names if not names.find(each, known)]
        keeper.appearances = appearances(traced, keeper.rows.names)
        found.append(keeper)
    return found


def add_only_results(
    ctx: RunContext, plans: list[PipelinePlan], tracer: Tracer
) -> list[RetainingTable]:
    found = []
    for plan in plans:
        is_kept = (
            ctx.model.update_of(plan.name).default == "add_only" and not plan.why_not_patchable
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


def _namesake(history: str, plans: list[PipelinePlan]) -> exp.Table:
    """A history whose step was removed has the columns of the pipeline that had the step."""
    for plan in plans:
        if names.find(plan.name, [history]):
            return plan.result.table
    return trees.table(HISTORY, history)


class Attribution:
    """For one appearance. Its conditions are on the keeper's rows."""

    def __init__(self, subject: Subject, keeper: RetainingTable, appearance: Appearance) -> None:
        self._subject, self._rows, self._appearance = subject, keeper.rows, appearance
        self._is_lookup, self._is_group = (each in appearance.turns for each in ("lookup", "group"))
        self._is_union = "union" in appearance.turns
        self._originals = self._find_originals()
        """The subject's column → the same value in the keeper."""
        self._link = self._find_link()
        """The columns that are made from the subject's key, and together give all of it."""
        own_key = {n: each for n, each in appearance.constants.items() if n in keeper.rows.key}
        is_in_key = bool(self._link) and set(self._link) <= set(keeper.rows.key)
        constants = (own_key if is_in_key else appearance.constants) if self._is_union else {}
        self._is_branch = is_true(
            both(*(trees.same(trees.column(n), each.copy()) for n, each in constants.items()))
        )
        is_blurred = self._is_union and not constants
        if is_blurred and not is_in_key:  # Another branch may have the same keys.
            self._link = {}
        self.held = [*appearance.copies, *(appearance.pooled if self._link else [])]
        """The columns that have values of one row."""
        self.is_tested = (
            not subject.is_by_place
            and subject.tested <= self._originals.keys()
            and not (is_blurred and not subject.tested <= set(subject.rows.key))
        )

    @property
    def takes_whole_rows(self) -> bool:
        """A row that only looked values up keeps the rest, unless they are its key."""
        return not self._is_lookup or bool(set(self.held) & set(self._rows.key))

    def keys(self) -> exp.Query | None:
        """The subject's keys, as marks, of the rows that meet the condition here."""
        if not (self.is_tested and self._has_key):
            return None
        key = [self._originals[name] for name in self._subject.rows.key]
        items = [trees.named(v.copy(), n) for n, v in zip(self._subject.rows.key, key, strict=True)]
        where = both(self._meets_condition(), has_value(self._link))
        return trees.select(items, self._rows.table.copy(), where)

    def versions(self, keys: exp.Table | None) -> exp.Query | None:
        """What it adds to the known versions. Without a key, it cannot vouch for other rows."""
        if keys and self._has_key:
            erased = is_like(self._rows, self._link, keys, None)
            where = both(self._is_branch, has_value(self._link), has_value(self.held))
        elif self.is_tested:
            erased, where = exp.true(), self.is_named()
        else:
            return None
        items = version(self._subject.rows, self._originals, erased, self.is_tested)
        return trees.select(items, self._rows.table.copy(), where)

    def is_theirs(self, versions: Versions) -> Node:
        erased, other = (self._is_like(self._compared, versions, each) for each in (ERASED, OTHER))
        by_value = both(has_value(self._compared), erased, negated(other))
        found = either([self.is_named(), by_value])
        if self._link:
            by_key = both(
                self._is_like(self._link, versions, ERASED), negated(self._still_stored())
            )
            is_linked = has_value(self._link)
            found = either([both(is_linked, by_key), both(negated(is_linked), found)])
        return both(self._is_branch, has_value(self.held), found)

    def is_in_doubt(self, store: Store, versions: Versions, present: exp.Table | None) -> Node:
        """`present` has what the keeper's input was at the start."""
        subject, theirs = self._subject, self.is_theirs(versions)
        erased, other = (self._is_like(self._compared, versions, each) for each in (ERASED, OTHER))
        unknown = negated(either([erased, other]))
        if present and self._compared and (self._is_union or self._link):
            own = {name: trees.column(name) for name in self._compared}
            unknown = both(unknown, negated(is_like(self._rows, own, present, None)))
        if not subject.rows.key and (self.is_tested or (subject.is_by_place and self._compared)):
            unknown = exp.false()
        doubt = either([unknown, erased])
        if self._is_group:
            doubt = unknown if self._groups_may_be_people(store, theirs) else exp.false()
        if self._link:
            is_linked = has_value(self._link)
            untested: Node = exp.false()
            if not (self.is_tested or subject.is_by_place):
                untested = negated(self._is_like(self._link, versions, TESTED))
            doubt = either([both(is_linked, untested), both(negated(is_linked), doubt)])
        copies = map(self._rows.column, self._appearance.copies)
        quotes = (versions.is_word(each.name) for each in copies if is_text(each))
        doubt = either([doubt, *quotes])
        return both(self._is_branch, has_value(self.held), negated(theirs), doubt)

    def pooled_texts(self, versions: Versions) -> dict[str, Node]:
        """Column → where it may quote the erased rows. A number from many rows is a total."""
        found = {}
        for name in (n for n in self._appearance.pooled if is_text(self._rows.column(n))):
            text = folded(trees.column(name))
            has_word = template("strpos(:text, :word) > 0", text=text, word=trees.column(WORD))
            texts = self._rows.select([name]).distinct()
            quoting = trees.select([text.copy()], texts, has_word)
            quoting = quoting.join(versions.words.copy(), join_type="cross")
            found[name] = is_in(text, quoting)
            if self._is_group:
                groups = self._compared
                was_in = self._is_like(groups, versions, ERASED) if groups else exp.true()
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
        """What tells one row's values from another's, where there is no link."""
        values, key = self._appearance.values, self._rows.key
        if not (self._is_lookup or self._link) and key and set(key) <= values.keys():
            return {name: values[name] for name in key}
        return {n: each for n, each in values.items() if not (self._link and n in self._link)}

    def _groups_may_be_people(self, store: Store, theirs: Node) -> bool:
        """So it seems if the erased rows had a group to themselves, or if every row has."""
        if store.has_rows(self._rows.select([exp.Null()], theirs.copy())):
            return True
        if not any(is_text(self._rows.column(name)) for name in self._compared):
            return False
        rows = self._subject.rows
        groups = rows.select([encode_values(self._compared.values())]).distinct()
        return store.count(groups) == store.count(rows.table) > 1

    def _still_stored(self) -> Node:
        """A row's version from a file that stays."""
        stored, values = self._subject.stored, self._appearance.values
        if not (stored and self._subject.is_by_place and set(self.held) <= values.keys()):
            return exp.false()
        return is_like(self._rows, values, stored.select(), None)

    def _is_like(self, values: Mapping[str, Node], versions: Versions, where: Node) -> Node:
        return is_like(self._rows, values, versions.table, where)

    def is_named(self) -> Node:
        """Whether the condition finds the row or, if it is a revision, another of its key."""
        if not self.is_tested:
            return exp.false()
        if self._is_lookup or not self._rows.key:
            return self._meets_condition()
        met = self._rows.select([encode_columns(self._rows.key)], self._meets_condition())
        return is_in(encode_columns(self._rows.key), met)

    def _meets_condition(self) -> Node:
        """NULL may only mean that a column is newer than the revision."""
        assert self._subject.condition
        root = exp.Paren(this=self._subject.condition.copy())
        for column in list(root.find_all(exp.Column)):
            column.replace(self._originals[self._subject.rows.column(column.name).name].copy())
        tested = [c.name for c in root.find_all(exp.Column)]
        return both(self._is_branch, has_value(tested) if tested else exp.true(), is_true(root))

    def _find_originals(self) -> dict[str, Node]:
        found: dict[str, Node] = {}
        for name, value in self._appearance.values.items():
            while isinstance(value, exp.Paren) or _is_widening(value):
                value = value.this
            if isinstance(value, exp.Column) and value.name not in found:
                wanted, column = self._subject.rows.column(value.name), self._rows.column(name)
                text, type_ = trees.cast(column.ref(), TEXT), trees.sql_type(wanted.type)
                is_same = column.type.kind == wanted.type.kind
                found[wanted.name] = column.ref() if is_same else exp.TryCast(this=text, to=type_)
        return found

    def _find_link(self) -> dict[str, Node]:
        """A calculated column counts only in the keeper's key, as it need not be unique."""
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


def _is_widening(value: Node) -> bool:
    """A cast to a date or a whole number may lose a part of the value."""
    return isinstance(value, exp.Cast) and value.to.is_type("text", "varchar")
