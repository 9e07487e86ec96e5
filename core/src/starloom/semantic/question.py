"""Reads what a report asks for, and refuses what its measures or its role do not allow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from starloom import names
from starloom.errors import ModelError
from starloom.plugin.options import Expression
from starloom.semantic.drafts import Draft, Place, places_in
from starloom.semantic.layer import Layer
from starloom.semantic.model import Field, Measure
from starloom.semantic.roles import hides
from starloom.semantic.star import Reader
from starloom.semantic.terms import Terms
from starloom.sql import trees
from starloom.sql.placeholders import unbracket
from starloom.sql.trees import Node


@dataclass(frozen=True)
class Question:
    measures: dict[str, Measure]
    by: dict[str, tuple[Draft, Field]]
    """Both are by their headings."""
    conditions: list[Node]
    reader: Reader | None

    @property
    def places(self) -> set[Place]:
        """The columns that it groups by or filters on."""
        grouped = {(table.name, field.name) for table, field in self.by.values()}
        return grouped.union(*(places_in(each, "") for each in self.conditions))

    @property
    def formats(self) -> list[str | None]:
        return [
            *(f.format for _, f in self.by.values()),
            *(m.format for m in self.measures.values()),
        ]


def read_question(
    layer: Layer,
    measures: Sequence[str],
    by: Sequence[str],
    where: Sequence[str],
    role: str | None,
    user: str | None,
) -> Question:
    drafts, reader = layer.drafts, _reader(layer, role, user)
    if not (measures or by):
        known = [name for name, each in layer.measures.made.items() if not each.hidden]
        known = [name for name in known if not (reader and name in reader.role.hidden_measures)]
        listed = f" The model has {names.listed(known)}." if known else ""
        raise ModelError(f"Name a measure, or a column to report by.{listed}")
    if again := names.repeated([*by, *measures]):
        raise ModelError(f"'{again[0]}' is asked for twice.")
    chosen = {written: _measure(layer, written) for written in measures}
    facts = {table for each in chosen.values() for table, _ in layer.measures.reads[each.name]}
    reached = dict.fromkeys(name for fact in sorted(facts) for name in drafts.paths(fact))
    terms = Terms(drafts, [drafts[name] for name in reached or drafts.tables])
    columns = {
        heading: found
        for written in by
        for heading, found in _columns(layer, terms, written).items()
    }
    conditions = [terms.read_condition(Expression.of(each)) for each in where if each.strip()]
    if reader:
        places: list[Place] = [(table.name, field.name) for table, field in columns.values()]
        places += [place for each in conditions for place in sorted(places_in(each, ""))]
        hidden = [".".join(place) for place in places if hides(reader.role, drafts, place)]
        for written, each in chosen.items():
            hidden += [written] * any(
                hides(reader.role, drafts, p) for p in layer.measures.reads[each.name]
            )
        if hidden:
            raise ModelError(f"The role '{reader.role.name}' may not see '{hidden[0]}'.")
    return Question(chosen, columns, [part for each in conditions for part in _parts(each)], reader)


def _reader(layer: Layer, name: str | None, user: str | None) -> Reader | None:
    if name is None:
        if user is not None:
            raise ModelError("A user reads in a role. Give --role too.")
        return None
    role = layer.roles[names.resolve(name, layer.roles, "role")]
    if user is None and any(each.flag is None for each in role.rows.values()):
        raise ModelError(f"What the role '{role.name}' sees depends on the reader. Give --user.")
    return Reader(role, trees.literal(user or ""))


def _measure(layer: Layer, written: str) -> Measure:
    drafts, measures = layer.drafts, layer.measures
    if found := measures.find(written) or measures.find(unbracket(written.strip())):
        return found
    for table, name in drafts.parted(written):
        if (found := measures.find(name)) and found.table == table.name:
            return found
        return measures.summary(table, table.named(name))
    if tables := [each for each in drafts if each.find(written)]:
        return measures.summary(*Terms(drafts, tables).field(written))
    known = [name for name, each in measures.made.items() if not each.hidden]
    known += [f"{t.name}.{f.name}" for t in drafts for f in t.fields.values() if f.summarize]
    raise ModelError(f"There is no measure '{written}'. {names.suggest(written, known)}")


def _columns(layer: Layer, terms: Terms, written: str) -> dict[str, tuple[Draft, Field]]:
    """A hierarchy stands for its levels."""
    alone = (
        [] if any(t.find(written) for t in layer.drafts) else [(t, written) for t in layer.drafts]
    )
    for table, name in (*layer.drafts.parted(written), *alone):
        if found := names.find(name, table.hierarchies):
            levels = table.hierarchies[found].levels
            return {f"{table.name}.{each}": (table, table.fields[each]) for each in levels}
    return {written: terms.field(written)}


def _parts(condition: Node) -> list[Node]:
    condition = condition.unnest()
    if not isinstance(condition, exp.And):
        return [condition]
    return [*_parts(condition.left), *_parts(condition.right)]
