"""Reads `functions.toml`, and finds the signatures that a call may have."""

from __future__ import annotations

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import count
from typing import Any

import sqlglot
from sqlglot import exp

from starloom import sql
from starloom.sql import Node

PARAMETER = re.compile(r"\{([a-z]+)\}")
GROUPS = ("scalars", "aggregates", "windows", "lists")


@dataclass(frozen=True)
class Signature:
    text: str
    group: str
    sql_template: str
    """The default template, for engines that give none of their own."""
    definition: str
    """The function's meaning, written with other signatures or with its own template."""

    @cached_property
    def parameters(self) -> list[str]:
        return PARAMETER.findall(self.text)

    @cached_property
    def tree(self) -> Node:
        numbers = count()
        return _parsed(PARAMETER.sub(lambda _: f"h{next(numbers)}", self.text))

    @cached_property
    def operands(self) -> list[int | str]:
        """List each operand in the order of the tree, as a parameter's number or as a literal."""
        return [
            int(each.name[1:]) if isinstance(each, exp.Placeholder) else sql.render(each)
            for each in operands_of(self.tree)
        ]

    def defined(self, type_name: str) -> Node:
        """Return the definition as a tree. The tree is cached, so callers must not change it."""
        text = re.sub(r"\{(\d|zone)\}", r"h\1", self.definition)
        return _parsed(text.replace("{type}", type_name))


@cache
def function_list() -> dict[str, Any]:
    """Return `functions.toml`, which lists the signatures that can be translated, by group."""
    return tomllib.loads(files(__package__).joinpath("functions.toml").read_text("utf-8"))


@cache
def signatures() -> list[Signature]:
    return [
        Signature(text, group, entry.get("as", ""), entry.get("is", ""))
        for group in (*GROUPS, "casts")
        for text, entry in function_list()[group].items()
    ]


def candidates(shape: str) -> list[Signature]:
    return _by_shape().get(shape, [])


def cast_signature(source: str, target: str, is_safe: bool) -> Signature | None:
    """Return the signature of the cast between two kinds of type, if there is one."""
    return _casts().get((source, target, is_safe))


def operands_of(node: Node) -> Iterator[Node]:
    if isinstance(node, exp.IgnoreNulls):
        node = node.this
    for name in node.arg_types:
        given = node.args.get(name)
        for each in given if isinstance(given, list) else [given]:
            if isinstance(each, exp.Expr) and not _is_fixed(each):
                yield each


def with_operands(node: Node, texts: list[str]) -> str:
    """Write a call in DuckDB's SQL, with `texts` in place of its operands."""
    given = iter(texts)

    def bare(each: Node) -> Node:
        if isinstance(each, exp.IgnoreNulls):
            return exp.IgnoreNulls(this=bare(each.this))
        return type(each)(**{name: replaced(each.args.get(name)) for name in each.arg_types})

    def replaced(part: Any) -> Any:
        if isinstance(part, list):
            return [replaced(each) for each in part]
        if not isinstance(part, exp.Expr):
            return part
        return part.copy() if _is_fixed(part) else exp.Var(this=next(given))

    return bare(node).sql(sql.DIALECT, unsupported_level=sqlglot.ErrorLevel.IGNORE)


def shape_of(node: Node) -> str:
    return with_operands(node, [f"a{n}" for n, _ in enumerate(operands_of(node))]).upper()


@cache
def _by_shape() -> dict[str, list[Signature]]:
    found = defaultdict(list)
    for each in signatures():
        if each.group != "casts":
            found[shape_of(each.tree)].append(each)
    return found


@cache
def _casts() -> dict[tuple[str, str, bool], Signature]:
    """Index the casts by kind. The target type in a signature stands for all types of its kind."""
    kinds = {"bigint": "integer", "double": "float", "blob": "binary"}
    found = {}
    for each in signatures():
        if match := re.fullmatch(r"(TRY_)?CAST\(\{(\w+)\} AS (\w+).*", each.text):
            found[match[2], kinds.get(match[3], match[3]), bool(match[1])] = each
    return found


def _is_fixed(part: Node) -> bool:
    """Return whether a node is a fixed part of the call, such as a unit, and not an operand."""
    is_word = isinstance(part, exp.Var | exp.DataType | exp.Identifier | exp.Star)
    is_option = part.arg_key in ("unit", "modifiers", "charset") or isinstance(
        part.parent, exp.SHA2
    )
    return is_word or (is_option and part.arg_key != "this" and isinstance(part, exp.Literal))


@cache
def _parsed(text: str) -> Node:
    """Parse a signature or a definition, and turn its column names into placeholders."""
    tree = sqlglot.parse_one(text, dialect=sql.DIALECT)
    for column in list(tree.find_all(exp.Column)):
        column.replace(exp.Placeholder(this=column.name))
    return tree
