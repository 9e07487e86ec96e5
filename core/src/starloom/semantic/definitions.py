"""Reads measures into aggregates of single tables, and arithmetic on these."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

from sqlglot import exp

from starloom import names
from starloom.errors import KeyPath, ModelError, located
from starloom.model.reporting import OFFSET, MeasureOptions
from starloom.semantic.days import Shift
from starloom.semantic.drafts import Draft, Drafts, Path, Unready, with_columns
from starloom.semantic.model import Relationship, Unit
from starloom.semantic.terms import Terms
from starloom.sql import trees
from starloom.sql.parse import parse_expression, placeholder_of, with_exact_division
from starloom.sql.trees import Node


@dataclass(frozen=True)
class Aggregate:
    table: str
    call: Node
    conditions: tuple[Node, ...] = ()
    using: Path = ()
    to_date: str | None = None
    shift: Shift | None = None
    over_time: str | None = None


@dataclass(frozen=True)
class Arithmetic:
    tree: Node
    """Each column is named by a position in `parts`."""
    parts: tuple[Definition, ...]


Definition = Aggregate | Arithmetic


@dataclass(frozen=True)
class Written:
    table: Draft
    options: MeasureOptions
    at: KeyPath


class Definitions:
    def __init__(self, drafts: Drafts) -> None:
        self.written: dict[str, Written] = {}
        self._drafts = drafts
        self._read: dict[str, Definition | None] = {}
        self._trail: list[str] = []
        self._unbuilt: list[str] = []
        tables = dict(drafts.of_pipelines())
        for pipeline, each in drafts.model.pipelines.items():
            for name, options in each.measures.items():
                at = ("pipelines", pipeline, "measures", name)
                if taken := names.find(name, self.written):
                    owner = self.written[taken].table.name
                    drafts.diagnostics.error(
                        f"'{owner}' has a measure '{taken}' too. Rename one.", at
                    )
                elif pipeline in tables:
                    self.written[name] = Written(tables[pipeline], options, at)
                else:
                    self._unbuilt.append(name)

    def find(self, name: str) -> str | None:
        """By its name, or else its label."""
        if names.find(name, self._unbuilt):
            raise Unready(f"The pipeline of the measure '{name}' has not been built.")
        labels = {w.options.label: n for n, w in self.written.items() if w.options.label}
        return names.find(name, self.written) or labels.get(names.find(name, labels) or "")

    def get(self, name: str) -> Definition:
        if name in self._trail:
            circle = " → ".join([*self._trail[self._trail.index(name) :], name])
            raise ModelError(f"Measures need each other in a circle: {circle}.")
        if name not in self._read:
            self._trail.append(name)
            self._read[name] = None
            with self._drafts.catching(*self.written[name].at):
                self._read[name] = self._define(self.written[name])
            self._trail.pop()
        if (found := self._read[name]) is None:
            raise Unready(f"The measure '{name}' needs a pipeline that has not been built.")
        return found

    def _other(self, name: str, table: Draft) -> Definition:
        if found := self.find(name):
            return self.get(found)
        model = self._drafts.model
        if len(model.pipelines) < len(model.settings.pipelines):
            raise Unready(name)
        if column := table.find(name):
            raise ModelError(
                f"'{column.name}' is a column. Aggregate it, as in sum([{column.name}])."
            )
        raise ModelError(f"There is no measure '{name}'. {names.suggest(name, self.written)}")

    def _define(self, written: Written) -> Definition:
        options, table = written.options, written.table
        terms = Terms(self._drafts, [table])
        with located("measure" if options.measure else "expression"):
            if options.measure:
                found = self._other(options.measure, table)
            else:
                found = self._expression(str(options.expression), table, terms)
        if options.where is not None:
            with located("where"):
                condition = terms.read_condition(options.where)
            found = _each(found, lambda a: replace(a, conditions=(*a.conditions, condition)))
        if options.using:
            with located("using"):
                found = self._using(found, options.using)
        if options.over_time:
            found = _each(found, lambda a: replace(a, over_time=options.over_time))
        if options.to_date:
            with located("to_date"):
                found = _each(found, lambda a: _to_date(a, str(options.to_date)))
        if match := OFFSET.fullmatch(options.offset or ""):
            shift = Shift(int(match[1]), cast(Unit, match[2].lower()))
            with located("offset"):
                found = _each(
                    found, lambda a: replace(a, shift=a.shift.then(shift) if a.shift else shift)
                )
        return found

    def _expression(self, text: str, table: Draft, terms: Terms) -> Definition:
        root = exp.Paren(this=parse_expression(text, as_written=True))
        if root.find(exp.Window, exp.Query):
            raise ModelError("A measure has no window or subquery. Use `to_date`, or a step.")
        parts: list[Definition] = []
        ends = (exp.AggFunc, exp.Filter, exp.Column)
        for node in list(root.walk(bfs=False, prune=lambda node: isinstance(node, ends))):
            if isinstance(node, ends) and not placeholder_of(node.this):
                if not isinstance(node, exp.Column):
                    part: Definition = _aggregate(table, terms, node.copy())
                else:
                    part = self._other(".".join(each.name for each in node.parts), table)
                parts += [part] * (part not in parts)
                node.replace(trees.column(str(parts.index(part))))
        if not parts:
            raise ModelError(
                "A measure needs an aggregate, such as sum([Amount]), or another measure."
            )
        tree = terms.with_values(root.unnest().pop())
        return parts[0] if isinstance(tree, exp.Column) else Arithmetic(tree, tuple(parts))

    def _using(self, found: Definition, given: list[str]) -> Definition:
        inactive = [each for each in self._drafts.relationships if not each.active]
        used: set[str] = set()

        def follow(aggregate: Aggregate) -> Aggregate:
            using = aggregate.using
            for name in given:
                reached = self._drafts.paths(aggregate.table, using)
                for each in _nearest(name, inactive, reached):
                    used.add(name)
                    using += (each,) * all(other.to != each.to for other in using)
            return replace(aggregate, using=using)

        found = _each(found, follow)
        for name in (name for name in given if name not in used):
            if not self._drafts.has_all_relationships:
                raise Unready(name)
            hint = names.suggest(
                name, {e.name: 0 for e in inactive if e.table != e.to and e.name != name}
            )
            raise ModelError(
                f"Its rows lead to no inactive relationship '{name}' to another pipeline. {hint}"
            )
        return found


def _nearest(name: str, known: list[Relationship], reached: dict[str, Path]) -> list[Relationship]:
    named = [r for r in known if names.find(name, [r.name]) and r.table in reached]
    usable = [r for r in named if r.to not in (r.table, *(hop.table for hop in reached[r.table]))]
    return sorted(usable, key=lambda each: len(reached[each.table]))[:1]


def _aggregate(table: Draft, terms: Terms, call: Node) -> Aggregate:
    conditions: list[Node] = []
    call = terms.read(with_exact_division(call))
    terms.described(call)
    call = with_columns(call, lambda each: trees.column(each.name, each.table or table.name))
    if isinstance(call, exp.Filter):
        conditions.append(call.expression.this.pop())
        call = call.this.pop()
    if isinstance(call, exp.CountIf):
        conditions.append(call.this.pop())
        call = exp.Count(this=exp.Star())
    if isinstance(call, exp.Count) and (call.this is None or isinstance(call.this, exp.Star)):
        call = exp.Count(this=exp.Star())
    return Aggregate(table.name, call, tuple(conditions))


def _to_date(aggregate: Aggregate, period: str) -> Aggregate:
    if aggregate.to_date:
        raise ModelError("The measure that it builds on already runs to date.")
    if aggregate.shift and aggregate.shift.unit != "year":
        raise ModelError("Give `to_date` to the first measure, and `offset` to the one after.")
    return replace(aggregate, to_date=period)


def _each(definition: Definition, change: Callable[[Aggregate], Aggregate]) -> Definition:
    if isinstance(definition, Aggregate):
        return change(definition)
    return replace(definition, parts=tuple(_each(part, change) for part in definition.parts))
