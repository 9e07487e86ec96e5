"""Resolves what a report asks for, and refuses what its measures or its role do not allow."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from starloom import Expression, ModelError, names, sql
from starloom.modeling import ReportOptions, unbracket
from starloom.semantic import Field, Measure, Role
from starloom.sql import Node
from starloom_reporting.builder import FieldRef, SemanticModelBuilder, TableBuilder, fields_in
from starloom_reporting.expressions import Expressions, FieldNamespace
from starloom_reporting.resolver import ResolvedModel
from starloom_reporting.roles import is_hidden
from starloom_reporting.star import Reader


@dataclass(frozen=True)
class ReportRequest:
    measures: dict[str, Measure]
    """The measures to compute, by their headings."""
    by: dict[str, tuple[TableBuilder, Field]]
    """The fields to group by, by their headings."""
    conditions: list[Node]
    reader: Reader | None

    @property
    def fields(self) -> list[FieldRef]:
        """The fields that it groups by, and then those that it filters on."""
        fields = [(table.name, field.name) for table, field in self.by.values()]
        for condition in self.conditions:
            fields += sorted(fields_in(condition, ""))
        return fields

    @property
    def formats(self) -> list[str | None]:
        return [
            *(field.format for _, field in self.by.values()),
            *(measure.format for measure in self.measures.values()),
        ]


def read_request(resolved: ResolvedModel, options: ReportOptions) -> ReportRequest:
    builder, reader = resolved.builder, _reader(resolved, options.role, options.user)
    if not (options.measures or options.by):
        known = [name for name, each in resolved.measures.by_name.items() if not each.hidden]
        if reader:
            known = [name for name in known if name not in reader.role.hidden_measures]
        listed = f" The model has {names.listed(known)}." if known else ""
        raise ModelError(f"Name a measure, or a column to report by.{listed}")
    if repeated := names.repeated([*options.by, *options.measures]):
        raise ModelError(f"'{repeated[0]}' is asked for twice.")
    measures = {written: _measure(resolved, written) for written in options.measures}
    facts = {table for each in measures.values() for table, _ in resolved.measures.reads[each.name]}
    reached = dict.fromkeys(name for fact in sorted(facts) for name in builder.paths(fact))
    tables = [builder[name] for name in reached or builder.tables]
    by: dict[str, tuple[TableBuilder, Field]] = {}
    for written in options.by:
        by |= _group_fields(builder, tables, written)
    expressions = Expressions(builder, tables)
    conditions = []
    for written in options.where:
        if written.strip():
            conditions += _conjuncts(expressions.condition(Expression.of(written)))
    request = ReportRequest(measures, by, conditions, reader)
    if reader:
        _refuse_hidden(resolved, request, reader.role)
    return request


def _refuse_hidden(resolved: ResolvedModel, request: ReportRequest, role: Role) -> None:
    builder = resolved.builder
    hidden = [".".join(each) for each in request.fields if is_hidden(role, builder, each)]
    for heading, measure in request.measures.items():
        if any(is_hidden(role, builder, each) for each in resolved.measures.reads[measure.name]):
            hidden.append(heading)
    if hidden:
        raise ModelError(f"The role '{role.name}' may not see '{hidden[0]}'.")


def _reader(resolved: ResolvedModel, name: str | None, user: str | None) -> Reader | None:
    if name is None:
        if user is not None:
            raise ModelError("A user reads in a role. Give --role too.")
        return None
    role = resolved.roles[names.resolve(name, resolved.roles, "role")]
    if user is None and any(each.flag is None for each in role.rows.values()):
        raise ModelError(f"What the role '{role.name}' sees depends on the reader. Give --user.")
    return Reader(role, sql.literal(user or ""))


def _measure(resolved: ResolvedModel, written: str) -> Measure:
    """The name may be that of a measure, or of a field that is summarized."""
    builder, measures = resolved.builder, resolved.measures
    if found := measures.find(written) or measures.find(unbracket(written.strip())):
        return found
    if qualified := next(builder.split_qualified(written), None):
        table, name = qualified
        found = measures.find(name)
        if found and found.table == table.name:
            return found
        return measures.summary(table, table.named(name))
    if tables := [each for each in builder if each.find(written)]:
        return measures.summary(*FieldNamespace(builder, tables).field(written))
    known = [name for name, each in measures.by_name.items() if not each.hidden]
    known += [f"{t.name}.{f.name}" for t in builder for f in t.fields.values() if f.summarize]
    raise ModelError(f"There is no measure '{written}'. {names.suggest(written, known)}")


def _group_fields(
    builder: SemanticModelBuilder, tables: list[TableBuilder], written: str
) -> dict[str, tuple[TableBuilder, Field]]:
    """Return the fields that one `--by` names, by heading. A hierarchy stands for its levels."""
    readings = list(builder.split_qualified(written))
    if not any(table.find(written) for table in builder):
        readings += [(table, written) for table in builder]
    for table, name in readings:
        if found := names.find(name, table.hierarchies):
            levels = table.hierarchies[found].levels
            return {f"{table.name}.{each}": (table, table.fields[each]) for each in levels}
    return {written: FieldNamespace(builder, tables).field(written)}


def _conjuncts(condition: Node) -> list[Node]:
    """Split a condition at each AND."""
    condition = condition.unnest()
    if not isinstance(condition, exp.And):
        return [condition]
    return [*_conjuncts(condition.left), *_conjuncts(condition.right)]
