"""The model as one role sees it.

Mondrian's grants name single members, so they cannot follow a condition from table to table. Each
role gets its own cubes instead, which leave out whatever it may not see.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from sqlglot import exp

from starloom import DataType, ModelError
from starloom.semantic import Field, Role, SemanticModel, Table
from starloom.sql import Node, aliased, all_of, cast, column, identifier, named, select, template

TEXT = DataType("text")
EVERYONE = Role(name="")


@dataclass(frozen=True)
class RoleView:
    model: SemanticModel
    role: Role

    def title(self, name: str) -> str:
        return f"{name} ({self.role.name})" if self.role.name else name

    @property
    def tables(self) -> list[Table]:
        return [t for t in self.model.tables.values() if t.name not in self.role.hidden_tables]

    def fields(self, table: Table) -> list[Field]:
        return [f for f in table.fields if (table.name, f.name) not in self.role.hidden_fields]

    def rows(self, table: Table, name: str) -> Node:
        """Return the rows that the role sees, for use after FROM or JOIN."""
        stored = exp.Table(this=identifier(table.stored), db=identifier(table.schema))
        if conditions := self._conditions(table):
            return aliased(select([exp.Star()], stored, all_of(conditions)), name)
        return aliased(stored, name)

    def numbered_days(self, days: Table, name: str) -> Node:
        """Select each `day` with its `month`, and its `position` counted from 0."""
        assert days.date
        day = value(days, days.date)
        items = [
            named(day, "day"),
            named(template("substring(:day, 1, 7)", day=cast(day.copy(), TEXT)), "month"),
            named(template("row_number() OVER (ORDER BY :day) - 1", day=day), "position"),
        ]
        is_day = template(":day IS NOT NULL", day=day)
        return aliased(select(items, self.rows(days, "days"), is_day), name)

    def _conditions(self, table: Table) -> list[Node]:
        conditions = []
        if row_filter := self.role.rows.get(table.name):
            if row_filter.flag is None:
                raise ModelError(
                    f"Mondrian cannot enforce the role '{self.role.name}', as its rows of "
                    f"'{table.name}' depend on the reader. Give each group of readers a role with "
                    "a fixed condition, or set `without_roles` to let every reader see everything."
                )
            conditions.append(template(":flag = 1", flag=value(table, row_filter.flag)))
        for each in self.model.relationships:
            is_own = each.active and each.table == table.name
            if is_own and self.role.rows.keys() & self.model.paths(each.to).keys():
                related = self.model.tables[each.to]
                seen = select([value(related, each.to_field)], self.rows(related, "seen"))
                conditions.append(value(table, each.field).isin(query=seen))
        return conditions


def value(table: Table, field: str, source: str | None = None) -> Node:
    return column(table.field(field).stored, source)


def row_key(table: Table, source: str | None = None) -> Node:
    """Return text that identifies each row of the table, and is never empty."""
    fields = table.key or [field.name for field in table.fields]
    texts = [cast(value(table, field, source), TEXT) for field in fields]
    if len(texts) > 1:
        texts = [template("CAST(length(:text) AS TEXT) || ':' || :text", text=t) for t in texts]
    parts = [template("coalesce('=' || :text, '-')", text=text) for text in texts]
    return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)
