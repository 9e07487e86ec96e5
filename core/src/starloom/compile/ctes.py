"""Builds a pipeline's SQL as a chain of common table expressions (CTEs)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from sqlglot import exp

from starloom import names
from starloom.compile.binder import Binder
from starloom.compile.collating import collated
from starloom.compile.plan import StepPlan
from starloom.compile.sensitive import sensitive_outputs
from starloom.errors import ModelError
from starloom.plugin.relation import Column, Relation
from starloom.sql import trees
from starloom.sql.trees import Node

NewColumns = dict[str, tuple[Node, Column]]
"""Maps the name of each new column to its expression and its description."""


class CteChain:
    def __init__(self, rows: Relation, binder: Binder) -> None:
        self.rows = rows
        """The rows of the last CTE, which the next one reads."""
        self.input_key = rows.key if rows.unique else ()
        """The current names of the input's key columns. It is empty once a step has changed one."""
        self.steps: list[StepPlan] = []
        self._binder = binder
        self._label = ""

    @property
    def step(self) -> StepPlan:
        return self.steps[-1]

    def begin_step(self, label: str) -> None:
        self.steps.append(StepPlan())
        self._label = label

    def add(
        self, purpose: str, query: exp.Query, columns: Iterable[Column], **changes: Any
    ) -> None:
        """Append a CTE. `changes` are the fields of `rows` that it changes, such as `key`."""
        self.add_named(self._new_name(purpose), query, columns, **changes)

    def bind(self, query: exp.Query) -> tuple[list[Column], list[Node] | None]:
        """Return the columns of a step's query, and items that cast them if any needs a cast."""
        bound = self._binder.bind(query)
        if repeated := names.repeated(each.name for each in bound):
            raise ModelError(f"The step gives two columns named '{repeated[0]}'. Rename one.")
        sensitive = sensitive_outputs(query, [each.name for each in bound], self._binder)
        columns = [Column(each.name, each.type, each.name in sensitive) for each in bound]
        if all(each.exact for each in bound):
            return columns, None
        return columns, [trees.named(e.cast_if_needed(trees.column(e.name)), e.name) for e in bound]

    def hold(self, purpose: str, query: exp.Query) -> Relation:
        """Add a CTE that a run stores in a temporary table. The current rows stay as they are."""
        columns, casts = self.bind(query)
        name = self._new_name(purpose)
        rows = Relation(trees.table(None, name), collated(columns, query, self._binder))
        self.step.ctes[name] = trees.select(casts, query) if casts else query
        self.step.held.append(rows)
        return self._binder.register(rows)

    def add_named(
        self, name: str, query: exp.Query, columns: Iterable[Column], **changes: Any
    ) -> None:
        self.step.ctes[name] = query
        table, columns = trees.table(None, name), collated(columns, query, self._binder)
        self.continue_with(replace(self.rows, table=table, columns=columns, **changes))

    def continue_with(self, rows: Relation) -> None:
        self.step.sensitive |= {column.name for column in rows.columns if column.sensitive}
        self._follow(rows, {name: name for name in rows.names})

    def rename(self, new_names: Mapping[str, str]) -> None:
        rows = self.rows
        renamed = {name: new_names.get(name, name) for name in rows.names}
        self._follow(replace(rows, key=tuple(renamed[name] for name in rows.key)), renamed)
        items = [trees.named(trees.column(old), new) for old, new in renamed.items()]
        self.add(
            "rename", rows.select(items), (replace(c, name=renamed[c.name]) for c in rows.columns)
        )

    def add_columns(
        self,
        purpose: str,
        made: NewColumns,
        select: Callable[[list[Node]], exp.Select] | None = None,
    ) -> None:
        """Append a CTE that adds these columns, or replaces those of the same names."""
        if not made:
            return
        rows = self.rows
        table = rows.table.name if select else None
        columns: NewColumns = {names.fold(c.name): (c.ref(table), c) for c in rows.columns}
        columns |= {names.fold(name): new for name, new in made.items()}
        key = tuple(columns[names.fold(name)][1].name for name in rows.key)
        untouched = {name: name for name in rows.names if not names.find(name, made)}
        self._follow(rows, untouched)
        items = [trees.named(node, column.name) for node, column in columns.values()]
        unique = rows.unique and all(name in untouched for name in rows.key)
        self.add(
            purpose,
            (select or rows.select)(items),
            (c for _, c in columns.values()),
            key=key,
            unique=unique,
        )

    def project(self, name: str, made: NewColumns, new_names: Mapping[str, str]) -> None:
        """Append a CTE with only these columns. `new_names` maps each old column that is kept."""
        rows = self.rows
        has_key = all(each in new_names for each in rows.key)
        key = tuple(new_names[each] for each in rows.key) if has_key else ()
        untouched = {o: n for o, n in new_names.items() if rows.column(o).type == made[n][1].type}
        unique = rows.unique and all(each in untouched for each in rows.key)
        self._follow(replace(rows, key=key), untouched)
        query = rows.select(trees.named(node, new) for new, (node, _) in made.items())
        columns = (column for _, column in made.values())
        revisions = self.rows.revisions if has_key else None
        self.add_named(name, query, columns, unique=unique, revisions=revisions)

    def _new_name(self, purpose: str) -> str:
        stem = f"{self._label} {purpose}"
        candidates = (f"{stem} {number}" if number > 1 else stem for number in count(1))
        return next(each for each in candidates if each not in self.step.ctes)

    def _follow(self, rows: Relation, survivors: Mapping[str, str]) -> None:
        """Make `rows` the current rows, and follow the key and the revisions into them.

        `survivors` maps the old name of each column whose values are unchanged to its new name.
        """
        is_whole = all(name in survivors for name in self.input_key)
        self.input_key = tuple(survivors[name] for name in self.input_key) if is_whole else ()
        revisions = rows.revisions
        if revisions and all(
            name in survivors for name in (revisions.start, revisions.void) if name
        ):
            end, void = (survivors.get(name or "") for name in (revisions.end, revisions.void))
            start = survivors[revisions.start]
            revisions = replace(revisions, start=start, end=end, void=void)
            rows = replace(rows, revisions=revisions)
        else:
            rows = replace(rows, revisions=None)
        self.rows = self._binder.register(rows)
