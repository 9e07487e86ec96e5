"""Turns definitions into measures, each a total of one field or a formula of other measures."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from starloom import names
from starloom.datatypes import INTEGER, DataType
from starloom.errors import ModelError
from starloom.semantic import formulas
from starloom.semantic.definitions import Aggregate, Arithmetic, Definition, Definitions
from starloom.semantic.drafts import (
    Draft,
    Drafts,
    Place,
    Unready,
    free_name,
    shown,
    with_columns,
)
from starloom.semantic.fields import is_chosen
from starloom.semantic.histories import History
from starloom.semantic.model import Field, Formula, Function, Measure, Total
from starloom.semantic.terms import Terms
from starloom.semantic.totals import Totalling, call
from starloom.sql import trees
from starloom.sql.trees import Node


class Measures:
    def __init__(self, drafts: Drafts) -> None:
        self.made: dict[str, Measure] = {}
        self.sql: dict[str, Node] = {}
        """For a total, its aggregate over `Table.field`; for a formula, plain SQL."""
        self.reads: dict[str, frozenset[Place]] = {}
        """All that a measure could show; an empty field stands for its table's rows."""
        self.over_revisions: set[str] = set()
        """The totals that take every revision of a row, with no `over_time` to say so."""
        self._drafts, self._definitions = drafts, Definitions(drafts)
        self._names: dict[Definition, str] = {}
        self._histories: dict[str, Draft] = {}
        """A history whose rows cannot be added over time → its table of days."""
        self._summaries: dict[Place, Function] = {}

    def make_all(self) -> None:
        drafts, written = self._drafts, self._definitions.written
        for table in drafts:
            self._note_summaries(table)
        definitions = {}
        for name, each in written.items():
            with drafts.catching(*each.at):
                definitions[name] = self._definitions.get(name)
                self._names.setdefault(definitions[name], name)
        for name in definitions:
            with drafts.catching(*written[name].at):
                self._written(name)
        for table in (drafts[name] for name in self._histories):
            for column in (column for name, column in self._summaries if name == table.name):
                with drafts.catching("pipelines", str(table.pipeline), "fields", column):
                    self.summary(table, table.fields[column])
        self._check_labels()

    def find(self, name: str) -> Measure | None:
        if found := self._definitions.find(name):
            self._definitions.get(found)
        return self.made.get(found or names.find(name, self.made) or "")

    def summary(self, table: Draft, field: Field) -> Measure:
        """The measure that a column stands for."""
        function = self._summaries.get((table.name, field.name))
        if function is None and table.column_type(field.name).kind == "null":
            function = "sum"  # It may be an amount that has had no value yet.
        if function is None:
            raise ModelError(
                f"'{table.name}.{field.name}' is not summarized. Give it `summarize` under "
                f"`fields`, or write a measure.{field.type.note}"
            )
        definition = Aggregate(table.name, call(function, trees.column(field.name, table.name)))
        if definition not in self._names:
            name = self._names[definition] = self._free(f"{table.name} {field.label}", table)
            self._make(definition, table, name=name, label=name, format=field.format)
        return self._part(definition, "", table)

    def _note_summaries(self, table: Draft) -> None:
        """BI tools would add up all the revisions of a history, so it gets measures instead."""
        history = History.of(self._drafts, table)
        if history:
            self._histories[table.name] = history.relate_to_days()
        for field in list(table.fields.values()):
            is_right = not history.is_time(field.name) if history else not table.result.revisions
            is_right |= is_chosen(self._drafts, table, field.name, "summarize")
            if field.summarize and is_right:
                self._summaries[table.name, field.name] = field.summarize
            if history or not is_right:
                table.change(field.name, summarize=None)

    def _written(self, name: str) -> Measure:
        if name not in self.made:
            written = self._definitions.written[name]
            options, known = written.options, self._drafts.diagnostics.error_count
            with self._drafts.diagnostics.catching(*written.at):
                base = options.measure and self._definitions.find(options.measure)
                format_ = options.format or (self._written(base).format if base else None)
                definition = self._definitions.get(name)
                self._make(definition, written.table, format=format_, **shown(name, options))
            if self._drafts.diagnostics.error_count > known:
                raise Unready(name)
        return self.made[name]

    def _part(self, definition: Definition, owner: str, table: Draft) -> Measure:
        name = self._names.get(definition)
        if name in self._definitions.written:
            return self._written(name)
        if name is None:
            name = self._free(f"{owner} Part", table)
            self._make(definition, table, name=name, label=name, hidden=True)
            self._names[definition] = name
        return self.made[name]

    def _free(self, name: str, table: Draft) -> str:
        labels = [each.options.label or "" for each in self._definitions.written.values()]
        fields = [each.label for draft in self._drafts for each in draft.fields.values()]
        return free_name(name, [*self._definitions.written, *labels, *self.made, *fields])

    def _make(self, definition: Definition, home: Draft, **labelled: Any) -> None:
        name = labelled["name"]
        if isinstance(definition, Arithmetic):
            parts = [self._part(each, name, home) for each in definition.parts]
            tree = with_columns(definition.tree, lambda c: trees.column(parts[int(c.name)].name))
            tree = formulas.with_strict_quotients(tree)
            value: Total | Formula = Formula(tree)
            self.reads[name] = frozenset[Place]().union(*(self.reads[p.name] for p in parts))
            terms = Terms(self._drafts, [home])
            sql = formulas.as_sql(tree, lambda node: terms.described(node, self._type_of).type)
            bound = terms.described(sql, self._type_of)
        else:
            home = self._drafts[definition.table]
            made = Totalling(self._drafts, definition, name, self._histories.get(home.name))
            value, sql, self.reads[name] = made.total, made.sql, made.reads
            if home.result.revisions and not (home.name in self._histories or definition.over_time):
                self.over_revisions.add(name)
            bound = Terms(self._drafts, [home]).described(sql)
        self.sql[name] = bound.settled(sql) if isinstance(value, Formula) else sql
        type_ = INTEGER if bound.type.kind == "null" else bound.type
        self.made[name] = Measure(table=home.name, type=type_, value=value, **labelled)

    def _type_of(self, column: exp.Column) -> DataType:
        return self.made[column.name].type

    def _check_labels(self) -> None:
        drafts, labels = self._drafts, list[str]()
        for name, written in self._definitions.written.items():
            label = written.options.label or name
            tables = [written.table, *(drafts[m.table] for m in [self.made.get(name)] if m)]
            taken = [
                f"a column or hierarchy of '{table.name}'"
                for table in tables
                if any(table.find(t) or names.find(t, table.hierarchies) for t in (name, label))
            ]
            taken += ["another measure"] * bool(names.find(label, labels))
            if taken:
                message = f"The measure '{name}' is named like {taken[0]}, which BI tools refuse."
                drafts.diagnostics.error(f"{message} Rename one.", written.at)
            labels.append(label)
