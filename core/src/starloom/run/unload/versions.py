"""Collects every known version of the unloaded pipeline's rows, and compares other rows with them.

A version is a row's values at some time, as staging or a history has them. Each is flagged as
erased or not.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from sqlglot import exp

from starloom.compile.inputs import BOOKKEEPING
from starloom.datatypes import TEXT
from starloom.plugin.relation import Column, Relation
from starloom.run.changes import union
from starloom.run.load.conditions import both, either, negated
from starloom.run.store import Store
from starloom.sql import trees
from starloom.sql.trees import Node, template

_ERASED, _TESTED, WORD = "starloom erased", "starloom tested", "starloom word"
ERASED, TESTED = trees.column(_ERASED), trees.column(_TESTED)
"""A version is tested if the condition could be applied to it."""
OTHER = negated(ERASED)
SHORTEST_WORD = 3


def encode_values(values: Iterable[Node]) -> Node:
    """It is never NULL, and NULL is a value like any other in it."""
    part = "coalesce(CAST(length(:text) AS TEXT) || ' ' || :text, '-')"
    parts = [template(part, text=trees.cast(each.copy(), TEXT)) for each in values]
    return exp.Concat(expressions=parts, coalesce=True)


def encode_columns(columns: Iterable[str]) -> Node:
    return encode_values(map(trees.column, columns))


def is_in(value: Node, values: exp.Query) -> Node:
    return exp.In(this=value, query=exp.Subquery(this=values))


def is_like(rows: Relation, values: Mapping[str, Node], others: Node, where: Node | None) -> Node:
    """Whether a row has in each column what its expression gives for one of the `others`."""
    if not values:
        return exp.false()
    theirs = encode_values(
        trees.cast(each.copy(), rows.column(n).type) for n, each in values.items()
    )
    return is_in(
        encode_columns(values), trees.select([theirs], others.copy(), where and where.copy())
    )


def has_value(columns: Iterable[str]) -> Node:
    return either(template(":value IS NOT NULL", value=trees.column(each)) for each in columns)


def is_true(condition: Node) -> Node:
    return template("coalesce(:condition, FALSE)", condition=condition)


def version(
    subject: Relation, values: Mapping[str, Node], erased: Node, is_tested: bool
) -> list[Node]:
    """The items of a query for versions, which has `values` for some of the subject's columns."""
    items = [
        trees.named(trees.cast(values.get(each.name, exp.Null()).copy(), each.type), each.name)
        for each in subject.columns
    ]
    flags = {_ERASED: erased.copy(), _TESTED: trees.literal(is_tested)}
    return [*items, *(trees.named(each, name) for name, each in flags.items())]


class Versions:
    def __init__(
        self, store: Store, subject: Relation, parts: list[exp.Query], literals: Iterable[str]
    ) -> None:
        self.table, _ = store.hold(union(parts))
        texts = [c for c in subject.columns if is_text(c) and c.name not in BOOKKEEPING]
        self.others_texts, _ = store.hold(self._texts(texts, OTHER))
        given = [exp.select(_word(trees.literal(each))) for each in literals]
        word = trees.column(WORD)
        is_telling = both(
            template("length(:word) >= :least", word=word, least=SHORTEST_WORD),
            negated(is_in(word.copy(), trees.select([WORD], self.others_texts.copy()))),
        )
        erased = union([self._texts(texts, ERASED), *given])
        self.words, _ = store.hold(trees.select([WORD], erased, is_telling).distinct())
        """The texts, in lower case, that only the erased rows or the condition have."""

    def is_word(self, column: str) -> Node:
        return is_in(folded(trees.column(column)), trees.select([WORD], self.words.copy()))

    def is_others_text(self, column: str) -> Node:
        return is_in(folded(trees.column(column)), trees.select([WORD], self.others_texts.copy()))

    def _texts(self, columns: list[Column], where: Node) -> exp.Query:
        values: list[Node] = [column.ref() for column in columns]
        parts: list[exp.Query] = [
            trees.select([_word(each)], self.table.copy(), where.copy()).distinct()
            for each in values or [exp.Null()]
        ]
        return trees.select([WORD], union(parts))


def is_text(column: Column) -> bool:
    return column.type.kind in ("text", "json")


def folded(value: Node) -> Node:
    return template("coalesce(lower(trim(:text)), '')", text=trees.cast(value, TEXT))


def _word(value: Node) -> Node:
    return trees.named(folded(value), WORD)
