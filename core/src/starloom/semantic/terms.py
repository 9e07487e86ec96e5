"""Expressions and conditions whose columns are `Pipeline.Column`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sqlglot import exp

from starloom import names
from starloom.compile import collating, strays
from starloom.compile.binder import Bound
from starloom.compile.conditions import Typed
from starloom.compile.grain import refuse_other_grains, top_level
from starloom.compile.scope import Scope, Sides
from starloom.datatypes import TEXT, DataType, Strays
from starloom.errors import ModelError
from starloom.plugin.conditions import Condition
from starloom.plugin.relation import Relation
from starloom.semantic.drafts import Draft, Drafts, with_columns
from starloom.semantic.model import Field
from starloom.sql import trees
from starloom.sql.placeholders import split_path, unbracket
from starloom.sql.trees import Node


class Terms(Scope):
    """In its trees, each column has its table. One that is written alone is of one of `tables`."""

    def __init__(self, drafts: Drafts, tables: Sequence[Draft], is_for_role: bool = False) -> None:
        super().__init__(drafts.compiler.context, tables[0].pipeline or "")
        self._drafts, self._tables, self._is_for_role = drafts, tables, is_for_role
        self._rows = tables[0].relation()

    def read(self, parsed: Node) -> Node:
        return self._checked(self.bound(parsed, self._rows))

    def read_condition(self, condition: Condition) -> Node:
        node = self._checked(self.condition(condition, self._rows))
        if top_level(node, exp.AggFunc):
            raise ModelError("A condition here chooses rows, and so cannot hold an aggregate.")
        refuse_other_grains(node)
        self.described(node)
        return node

    def with_values(self, formula: Node) -> Node:
        """With only its parameters and the clock filled in."""
        root = exp.Paren(this=formula)
        self._fill(root, None, lambda node: None)
        return self._checked(root.this.pop())

    def field(self, written: str) -> tuple[Draft, Field]:
        for table in self._tables:
            if table.find(written):
                return self._alone(written)
        failure = None
        for table, name in self._drafts.parted(written):
            if found := table.find(name):
                return table, found
            failure = failure or (table, name)
        if failure:
            failure[0].named(failure[1])
        first, *rest = split_path(written.strip())
        if rest:
            self._drafts.named(unbracket(first.strip()))
        return self._alone(unbracket(written.strip()))

    def described(
        self, node: Node, type_of: Callable[[exp.Column], DataType] | None = None
    ) -> Bound:
        """Raises ModelError for what is not valid, or what the warehouse cannot do."""
        query, uses = self._without_columns(node, type_of), strays.Uses()
        if not type_of:
            uses.follow(node, self._strays_of)
        try:
            (bound,) = self.binder.bind(query)
        except ModelError as error:
            is_of_text = "VARCHAR" in error.message and not type_of
            if not uses.explain(error) and is_of_text and (texts := self._texts_in(node)):
                error.message += (
                    f" {names.listed(texts)} is text. Declare another type in `types`, and a run "
                    "names the values that do not fit it."
                )
            raise
        self.require_supported([query])
        return bound

    def type_of(self, node: Node, rows: Relation) -> DataType:
        return self.binder.bind(self._without_columns(node))[0].type

    def _strays_of(self, leaf: Node) -> frozenset[Strays]:
        if not isinstance(leaf, exp.Column):
            return frozenset()
        return frozenset(filter(None, [self._column_type(leaf).strays]))

    def _texts_in(self, node: Node) -> list[str]:
        columns = node.find_all(exp.Column)
        return sorted({each.name for each in columns if self._column_type(each).kind == "text"})

    def _column_type(self, column: exp.Column) -> DataType:
        return self._drafts.tables.get(column.table, self._tables[0]).column_type(column.name)

    def _without_columns(
        self, node: Node, type_of: Callable[[exp.Column], DataType] | None = None
    ) -> exp.Select:
        """The query reads a row that has a NULL of the right type for each."""
        nulls: dict[tuple[str, str], Node] = {}

        def stand_in(column: exp.Column) -> Node:
            type_ = (type_of or self._column_type)(column)
            value = exp.Null() if type_.kind == "null" else trees.cast(exp.Null(), type_)
            new = trees.named(value, f"starloom {len(nulls)}")
            return trees.column(nulls.setdefault((column.table, column.name), new).alias)

        root = exp.Paren(this=with_columns(node, stand_in))
        for user in list(root.find_all(exp.CurrentUser)):
            user.replace(trees.cast(exp.Null(), TEXT))
        return trees.select(
            [root],
            exp.Select(expressions=[*nulls.values(), trees.named(trees.literal(0), "starloom")]),
        )

    def _checked(self, node: Node) -> Node:
        self._drafts.reads_clock |= self.reads.clock
        if node.find(exp.Window) or (node.find(exp.Query) and not self._is_for_role):
            raise ModelError(
                "A window or a subquery cannot stand here. Make it a column in a step."
            )
        secrets = self.model.secrets
        can_have_one = any({"measures", "roles", "parameters"} & set(at) for at in secrets.places)
        if can_have_one and any(secrets.appear_in(e.name) for e in node.find_all(exp.Literal)):
            raise ModelError("Reports and BI tools would show the ${...} value that this holds.")
        return node

    def _alone(self, name: str) -> tuple[Draft, Field]:
        found = [(table, field) for table in self._tables if (field := table.find(name))]
        if len(found) > 1:
            choices = names.listed(f"{table.name}.{field.name}" for table, field in found)
            raise ModelError(f"Several pipelines have a column '{name}'. Write one of {choices}.")
        if found or len(self._tables) == 1:
            return found[0] if found else (self._tables[0], self._tables[0].named(name))
        if any(names.find(name, each.measures) for each in self.model.pipelines.values()):
            raise ModelError(f"'{name}' is a measure, and only a column can stand here.")
        known = {n: f"{table.name}.{n}" for table in self._tables for n in table.result.names}
        meant = names.nearest(name, known)
        hint = f"Did you mean '{known[meant]}'?" if meant else "Write Pipeline.Column."
        raise ModelError(f"There is no column '{name}'. {hint}")

    def _collate(self, tree: Node, rows: Relation, sides: Sides | None) -> None:
        tables = {each.name: each.result for each in self._drafts}
        collating.fold_expression(tree, tables, self.binder)

    def _column(self, node: exp.Column, rows: Relation, sides: Sides | None) -> Typed:
        if node.table:
            table = self._drafts.named(".".join(part.name for part in node.parts[:-1]))
            return _typed(table, table.named(node.name))
        return _typed(*self.field(node.name))

    def _named(self, name: str, rows: Relation, sides: Sides | None) -> Typed:
        return _typed(*self.field(name))

    def parameter(self, name: str, meets: DataType | None) -> Typed:
        if self._is_for_role and names.fold(name) == "user":
            return exp.CurrentUser(), TEXT
        return super().parameter(name, meets)

    def result_of(self, name: str) -> Relation:
        return self._drafts.named(name).result


class SpeltTerms(Terms):
    """They compare text by its spelling, whatever its collation."""

    def _collate(self, tree: Node, rows: Relation, sides: Sides | None) -> None:
        pass


def _typed(table: Draft, field: Field) -> Typed:
    return trees.column(field.name, table.name), table.column_type(field.name)
