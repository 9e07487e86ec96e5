"""Translates conditions on the reader to DAX. A row passes only where SQL would give true."""

from __future__ import annotations

from dataclasses import dataclass, replace
from textwrap import shorten

from sqlglot import exp

from starloom.names import fold
from starloom.semantic import Field, SemanticModel
from starloom.sql import Node
from starloom_semantic.tabular.dax import COMPARISONS
from starloom_semantic.tabular.naming import Names
from starloom_semantic.tabular.objects import CONTROL
from starloom_semantic.tabular.storage import storage

_MOST_SHOWN = 200
_EXACT_KINDS = {"text": "text", "integer": "number", "decimal": "number", "date": "date"}


class Untranslatable(Exception):
    def __init__(self, node: Node) -> None:
        super().__init__(shorten(node.sql("duckdb"), _MOST_SHOWN, placeholder=" ..."))


@dataclass(frozen=True)
class _Operand:
    dax: str
    kind: str
    nullable: str | None = None
    """The DAX expression that is blank where SQL has NULL, if the operand can be NULL."""


@dataclass(frozen=True)
class Conditions:
    """Translates conditions on the rows of one table."""

    model: SemanticModel
    names: Names
    table: str
    depth: int = 0

    def where(self, node: Node, truth: bool = True) -> str:
        """Return DAX that is true where SQL gives `truth`, and never where SQL gives NULL."""
        match node:
            case exp.Paren():
                return self.where(node.this, truth)
            case exp.Not():
                return self.where(node.this, not truth)
            case exp.And() | exp.Or():
                sides = [self.where(side, truth) for side in (node.left, node.right)]
                return _joined(sides, every=isinstance(node, exp.And) == truth)
            case exp.Boolean():
                return "TRUE()" if node.this == truth else "FALSE()"
            case exp.Is() if isinstance(node.right, exp.Null):
                is_null = truth != bool(node.args.get("negate"))
                blank = self._operand(node.left).nullable or "0"
                return f"ISBLANK({blank})" if is_null else f"NOT ISBLANK({blank})"
            case exp.In() if node.expressions:
                tests = [
                    exp.EQ(this=node.this.copy(), expression=e.copy()) for e in node.expressions
                ]
                return _joined([self.where(test, truth) for test in tests], every=not truth)
            case exp.In() if truth and node.args.get("query"):
                return self._among(node)
            case exp.Column() if truth and self._kind(node) == "boolean":
                return f"{self._column(node)} = TRUE()"
            case exp.EQ() if truth and node.right == exp.true():
                return self.where(node.left)
            case exp.Binary() if type(node) in COMPARISONS:
                return _compared(node, self._operand(node.left), self._operand(node.right), truth)
        raise Untranslatable(node)

    def _among(self, node: exp.In) -> str:
        query = node.args["query"].unnest()
        clauses = {key for key, value in query.args.items() if value} - {"where", "distinct"}
        if clauses != {"expressions", "from_"} or len(query.expressions) != 1:
            raise Untranslatable(node)
        source = query.args["from_"].this
        table = self.model.tables.get(source.name) if isinstance(source, exp.Table) else None
        owners = {fold(each.table) for each in query.find_all(exp.Column)}
        if (
            table is None
            or table.has_unknown_member  # SQL's subquery does not have that row.
            or query.args.get("distinct") not in (None, exp.Distinct())
            or source.alias_column_names
            or owners - {"", fold(source.alias_or_name)}
        ):
            raise Untranslatable(node)

        inner = replace(self, table=table.name, depth=self.depth + 1)
        sought, variable = self._operand(node.this), f"__Sought{inner.depth}"
        offered = inner._operand(query.expressions[0].unalias())
        tests = [_compared(node, offered, _Operand(variable, sought.kind), truth=True)]
        if where := query.args.get("where"):
            tests.append(inner.where(where.this))
        rows = f"FILTER({self.names.table(table.name)}, {' && '.join(tests)})"
        found = f"(VAR {variable} = {sought.dax} RETURN NOT ISEMPTY({rows}))"
        return _joined([*_known(sought), found], every=True)

    def _operand(self, node: Node) -> _Operand:
        match node:
            case exp.Paren():
                return self._operand(node.this)
            case exp.CurrentUser():
                return _Operand("USERPRINCIPALNAME()", "text")
            case exp.Column() if kind := _EXACT_KINDS.get(self._kind(node)):
                return _Operand(self._column(node), kind, self._column(node))
            case exp.Literal() if node.is_string:
                return _Operand(_text(node.name), "text")
            case exp.Literal() | exp.Neg() if node.is_int:
                return _Operand(str(node.to_py()), "number")
            case exp.Lower() | exp.Upper() if (text := self._operand(node.this)).kind == "text":
                return replace(text, dax=f"{node.key.upper()}({text.dax})")
        raise Untranslatable(node)

    def _column(self, column: exp.Column) -> str:
        return self.names.column(self.table, self._field(column).name)

    def _kind(self, column: exp.Column) -> str:
        type_ = self._field(column).type
        return "float" if storage(type_).data_type == "double" else type_.kind

    def _field(self, column: exp.Column) -> Field:
        for field in self.model.tables[self.table].fields:
            if fold(field.name) == fold(column.name):
                return field
        raise Untranslatable(column)


def _compared(node: Node, left: _Operand, right: _Operand, truth: bool) -> str:
    """DAX's own operators ignore letter case, and treat BLANK as 0 or as empty text."""
    sign = COMPARISONS.get(type(node), "=")
    if left.kind != right.kind or (left.kind == "text" and sign not in ("=", "<>")):
        raise Untranslatable(node)
    if left.kind == "text":
        test, truth = f"EXACT({left.dax}, {right.dax})", truth == (sign == "=")
    else:
        test = f"({left.dax} {sign} {right.dax})"
    return _joined([*_known(left), *_known(right), test if truth else f"NOT {test}"], every=True)


def _known(operand: _Operand) -> list[str]:
    return [f"NOT ISBLANK({operand.nullable})"] if operand.nullable else []


def _joined(tests: list[str], every: bool) -> str:
    return tests[0] if len(tests) == 1 else "(" + (" && " if every else " || ").join(tests) + ")"


def _text(text: str) -> str:
    quoted = '"' + text.replace('"', '""') + '"'
    return CONTROL.sub(lambda found: f'" & UNICHAR({ord(found[0])}) & "', quoted)
