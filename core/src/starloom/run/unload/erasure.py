"""`--history`: removes the rows, and erases them from the tables that would keep them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlglot import exp

from starloom import names
from starloom.compile.plan import STATE
from starloom.errors import DataError
from starloom.plugin.relation import Guard
from starloom.plugin.results import Removal
from starloom.redactor import MASK
from starloom.run.changes import union
from starloom.run.context import RunContext
from starloom.run.load.conditions import both, either, matches, negated
from starloom.run.load.staging import WITH_VALUES, has_status
from starloom.run.load.unload import Removed, remove_rows
from starloom.run.unload.rejects import RejectEraser
from starloom.run.unload.retained import Attribution, RetainingTable
from starloom.run.unload.subject import Subject
from starloom.run.unload.versions import (
    SHORTEST_WORD,
    WORD,
    Versions,
    encode_columns,
    is_in,
    is_text,
    is_true,
    version,
)
from starloom.runlog.log import RunLog
from starloom.runlog.redaction import LogEraser, ValueFinder, logged_rejects
from starloom.sql import trees
from starloom.sql.trees import Node, template


class Erasure:
    def __init__(
        self,
        ctx: RunContext,
        subject: Subject,
        keepers: list[RetainingTable],
        checked: Sequence[str],
        inputs_before: Mapping[str, exp.Table],
    ) -> None:
        self._inputs_before = inputs_before
        self.erased: dict[str, exp.Table] = {}
        """Pipeline → the rows of its own tables that were erased."""
        self._ctx, self._store, self._subject = ctx, ctx.store, subject
        known = [each.name for each in keepers]
        self._checked = [names.resolve(n, known, "history") for n in checked]
        self._keepers = [
            (keeper, [Attribution(subject, keeper, each) for each in keeper.appearances])
            for keeper in keepers
        ]
        self._log = RunLog(ctx.model.folder, ctx.model.environment)
        self._rejects = RejectEraser(ctx, subject, logged_rejects(self._log))
        self._words = ValueFinder([])
        self._erased_keys: exp.Table | None = None
        self.removals: list[Removal] = []

    def execute(self) -> Removed | None:
        """Returns what went from staging."""
        subject = self._subject
        keys = self._erased_keys = self._keys()
        removed = self._remove(keys)
        if removed and keys is None and subject.rows.key:
            keys, _ = self._store.hold(removed.rows.select(subject.rows.key))
        texts = self._rejects.find(keys)
        versions = Versions(
            self._store, subject.rows, self._versions(removed, keys), subject.literals(is_text=True)
        )
        for keeper, attributions in self._keepers:
            with self._ctx.diagnostics.catching():
                self._stop_at_doubts(keeper, attributions, versions)
                self._erase(keeper, attributions, versions)
        self._erase_rejects(versions, texts, keys)
        return removed

    def check_gone(self, ctx: RunContext) -> None:
        """A history has been filled again, and its input may still have had the rows."""
        subject, model = self._subject, self._ctx.model
        if subject.stored or not (subject.condition and self._store.kind_of(subject.rows.table)):
            return
        if self._store.has_rows(subject.rows.select([exp.Null()], subject.condition.copy())):
            loaded = [n for n in model.with_upstream([subject.name]) if n in model.origins]
            raise DataError(
                f"The input of '{subject.name}' still has such rows, so its history would record "
                f"them again. Unload them from {names.listed(loaded) or 'its input'}, by the "
                "columns that staging has."
            )
        if self._erased_keys:
            again = matches(subject.rows.key, self._erased_keys)
            if count := self._store.count(subject.rows.select([exp.Null()], again)):
                ctx.diagnostics.warn(
                    f"The input of '{subject.name}' still has {names.counted(count, 'row')} of the "
                    "erased keys, with other values. Their history starts anew.",
                    category="data",
                )

    def erase_from_log(self, ctx: RunContext, unconcerned: set[str]) -> int:
        eraser = LogEraser(self._words, unconcerned, self._rejects.is_erased)
        return eraser.erase(self._log, ctx.reporter.result.id, ctx.options.is_discarded)

    def _keys(self) -> exp.Table | None:
        """Of the rows of which any version meets the condition."""
        subject = self._subject
        if subject.is_by_place or not (subject.rows.key and subject.condition):
            return None
        parts = [self._rejects.keys()]
        parts += [each.keys() for _, attributions in self._keepers for each in attributions]
        if subject.stored:
            parts.append(self._stored(subject.rows.key, subject.condition))
        return self._store.hold(self._distinct_keys(list(filter(None, parts))))[0]

    def _distinct_keys(self, parts: list[exp.Query]) -> exp.Query:
        rows = self._subject.rows
        items = [
            trees.named(trees.cast(c.ref(), c.type), c.name) for c in map(rows.column, rows.key)
        ]
        nothing = rows.select(rows.key, exp.false())
        typed: list[exp.Query] = [
            trees.select([i.copy() for i in items], p) for p in [nothing, *parts]
        ]
        return trees.select(rows.key, union(typed)).distinct()

    def _stored(self, items: tuple[str, ...] | list[Node], where: Node | None) -> exp.Query:
        """Some hidden rows are only a key, and have NULL for values that are unknown."""
        assert self._subject.stored
        tests = [has_status(*WITH_VALUES), *filter(None, [where])]
        return trees.select(items, self._subject.stored.select(), both(*tests))

    def _remove(self, keys: exp.Table | None) -> Removed | None:
        subject, where = self._subject, self._subject.condition
        if not subject.stored:
            return None
        if keys:
            key = subject.rows.key
            where = is_in(encode_columns(key), trees.select([encode_columns(key)], keys.copy()))
        return remove_rows(self._ctx, subject.name, files=subject.files, where=where)

    def _versions(self, removed: Removed | None, keys: exp.Table | None) -> list[exp.Query]:
        rows = self._subject.rows
        values: dict[str, Node] = {column.name: column.ref() for column in rows.columns}
        parts = [each.versions(keys) for _, attributions in self._keepers for each in attributions]
        parts.append(rows.select(version(rows, values, exp.true(), True), exp.false()))
        if removed:
            parts.append(self._stored(version(rows, values, exp.false(), True), None))
            erased = version(rows, values, exp.true(), True)
            parts.append(trees.select(erased, removed.rows.table.copy()))
        if keys:
            items = version(rows, {name: values[name] for name in rows.key}, exp.true(), True)
            parts.append(trees.select(items, keys.copy()))
        return list(filter(None, parts))

    def _stop_at_doubts(
        self, keeper: RetainingTable, attributions: list[Attribution], versions: Versions
    ) -> None:
        if keeper.name in self._checked or self._subject.condition == exp.false():
            return
        name = names.command(keeper.name)
        if not keeper.is_erasable and (attributions or keeper.rows == self._subject.rows):
            raise DataError(
                f"The step that owns history.{keeper.name} cannot erase from it. Delete the rows "
                f"there yourself, and then add --checked {name}."
            )
        present = self._present(keeper)
        doubts = [each.is_in_doubt(self._store, versions, present) for each in attributions]
        if not self._blanks_untraced(attributions):
            doubts += _quoting(keeper, versions).values()
        gone = either(each.is_theirs(versions) for each in attributions if each.takes_whole_rows)
        if (in_doubt := both(either(doubts), negated(gone))) == exp.false():
            return
        what = f"these revisions in history.{trees.render(trees.identifier(keeper.name))}"
        way = f"Erase any that do with `starloom unload {name} --where CONDITION --history`."
        if not keeper.is_history:
            what = f"these rows, which '{keeper.name}' keeps by `add_only`,"
            way = f"If any do, build it anew with `starloom run --full {name}`."
        guard = Guard(
            f"It is not known whether {what} have values of the rows that are to go",
            trees.select(keeper.rows.key or keeper.rows.names, keeper.rows.table.copy(), in_doubt),
            f"{way} Then repeat this command with --checked {name}.",
            at=("pipelines", keeper.owner.name) if keeper.owner else ("pipelines",),
        )
        self._ctx.enforce([guard], keeper.owner.sensitive if keeper.owner else ())

    def _present(self, keeper: RetainingTable) -> exp.Table | None:
        given = keeper.owner and keeper.owner.durable_input
        is_alike = given and all(
            (column := given.find(name)) and column.type == keeper.rows.column(name).type
            for each in keeper.appearances
            for name in each.values
        )
        return self._inputs_before.get(keeper.owner.name) if keeper.owner and is_alike else None

    @staticmethod
    def _blanks_untraced(attributions: list[Attribution]) -> bool:
        """In a row that is not theirs, an erased value was a lookup's copy."""
        return bool(attributions) and not any(each.takes_whole_rows for each in attributions)

    def _erase(
        self, keeper: RetainingTable, attributions: list[Attribution], versions: Versions
    ) -> None:
        if not keeper.is_erasable:
            return
        store, rows = self._store, keeper.rows
        deletions, blanks = [], defaultdict[str, list[Node]](list)
        for each in attributions:
            theirs = each.is_theirs(versions)
            deletions += [theirs] * each.takes_whole_rows
            for name in () if each.takes_whole_rows else each.held:
                blanks[name].append(theirs)
            for name, where in each.pooled_texts(versions).items():
                (deletions if name in rows.key else blanks[name]).append(where)
        if self._blanks_untraced(attributions):
            for name, where in _quoting(keeper, versions).items():
                blanks[name].append(where)
        goes = is_true(either(deletions))
        is_touched = either([goes, *(where for each in blanks.values() for where in each)])
        if not self._count(keeper, is_touched):
            return
        touched, count = store.hold(trees.select(rows.names, rows.table.copy(), is_touched.copy()))
        if keeper.owner:
            self.erased[keeper.owner.name] = touched
        if not keeper.is_history:  # Its patch computes these rows again.
            return
        items = [
            trees.named(_unless(either(blanks[name]), name), name) if name in blanks else name
            for name in rows.names
        ]
        kept, blanked = store.hold(trees.select(items, touched.copy(), negated(goes)))
        whole = trees.select([encode_columns(rows.names)], touched.copy())
        store.delete(rows.table, is_in(encode_columns(rows.names), whole))
        store.insert(rows.table, rows.names, trees.select(rows.names, kept))
        self.removals.append(Removal(f"history.{keeper.name}", count - blanked, blanked))

    def _erase_rejects(self, versions: Versions, texts: list[str], keys: exp.Table | None) -> None:
        subject, session = self._subject, self._store.session
        words = [word for (word,) in session.rows(trees.select([WORD], versions.words.copy()))]
        self._words = ValueFinder([*words, *(each for each in texts if _is_telling(each))])
        key_values = session.rows(trees.select([exp.Star()], keys.copy())) if keys else []
        cells = {tuple(map(str, each)) for each in key_values}
        if len(subject.tested) == 1 and isinstance(subject.condition, exp.EQ | exp.In):
            cells |= {(each,) for each in subject.literals(is_text=False)}
        if unread := self._rejects.find_by_values(ValueFinder(words), cells):
            self._ctx.diagnostics.warn(
                f"The condition cannot be applied to {names.counted(unread, 'bad row')} of "
                f"'{subject.name}', in which none of the erased values was found. Look at them in "
                f"{STATE}.rejects.",
                category="data",
            )
        if count := self._rejects.erase():
            self.removals.append(Removal(f"{STATE}.rejects", count))

    def _count(self, keeper: RetainingTable, where: Node) -> int:
        if where == exp.false():
            return 0
        return self._store.count(trees.select([exp.Null()], keeper.rows.table.copy(), where.copy()))


def _quoting(keeper: RetainingTable, versions: Versions) -> dict[str, Node]:
    """Each column of unknown origin → where it has an erased value."""
    columns = map(keeper.rows.column, keeper.untraced)
    return {each.name: versions.is_word(each.name) for each in columns if is_text(each)}


def _unless(where: Node, name: str) -> Node:
    return template("CASE WHEN NOT :where THEN :value END", where=where, value=trees.column(name))


def _is_telling(text: str) -> bool:
    return len(text) >= SHORTEST_WORD and text != MASK
