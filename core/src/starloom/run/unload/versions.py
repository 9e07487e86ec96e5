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

_ERASED, _TESTED, TEXT_COLUMN = "starloom erased", "starloom tested", "starloom word"
ERASED, TESTED = trees.column(_ERASED), trees.column(_TESTED)
"""A version is tested if the condition could be applied to it."""
OTHER = negated(ERASED)
SHORTEST_TEXT = 3


def encode_values(values: Iterable[Node]) -> Node:
    """Encode several values as one text, which every engine can look up with IN.

    The text is never NULL, and two NULL values are encoded alike.
    """
    part = "coalesce(CAST(length(:text) AS TEXT) || ' ' || :text, '-')"
    parts = [template(part, text=trees.cast(each.copy(), TEXT)) for each in values]
    return exp.Concat(expressions=parts, coalesce=True)


def encode_columns(columns: Iterable[str]) -> Node:
    return encode_values(map(trees.column, columns))


def is_in(value: Node, values: exp.Query) -> Node:
    return exp.In(this=value, query=exp.Subquery(this=values))


def is_made_from(
    rows: Relation, values: Mapping[str, Node], others: Node, where: Node | None
) -> Node:
    """Return a test of whether a row could have been made from one of the `others`.

    `values` maps columns of `rows` to the expressions that compute them from such a row.
    """
    if not values:
        return exp.false()
    made = encode_values(trees.cast(each.copy(), rows.column(n).type) for n, each in values.items())
    return is_in(
        encode_columns(values), trees.select([made], others.copy(), where and where.copy())
    )


def has_value(columns: Iterable[str]) -> Node:
    return either(template(":value IS NOT NULL", value=trees.column(each)) for each in columns)


def is_true(condition: Node) -> Node:
    return template("coalesce(:condition, FALSE)", condition=condition)


def version(
    subject: Relation, values: Mapping[str, Node], erased: Node, is_tested: bool
) -> list[Node]:
    """Return the select list for a version. A column that `values` lacks is NULL."""
    items = [
        trees.named(trees.cast(values.get(each.name, exp.Null()).copy(), each.type), each.name)
        for each in subject.columns
    ]
    flags = {_ERASED: erased.copy(), _TESTED: trees.literal(is_tested)}
    return [*items, *(trees.named(each, name) for name, each in flags.items())]


class Versions:
    """Holds the versions in a temporary table, and the texts that identify the erased ones."""

    def __init__(
        self, store: Store, subject: Relation, parts: list[exp.Query], literals: Iterable[str]
    ) -> None:
        self.table, _ = store.hold(union(parts))
        texts = [c for c in subject.columns if is_text(c) and c.name not in BOOKKEEPING]
        self.others_texts, _ = store.hold(self._texts(texts, OTHER))
        given = [exp.select(_text_item(trees.literal(each))) for each in literals]
        word = trees.column(TEXT_COLUMN)
        is_identifying = both(
            template("length(:word) >= :least", word=word, least=SHORTEST_TEXT),
            negated(is_in(word.copy(), trees.select([TEXT_COLUMN], self.others_texts.copy()))),
        )
        erased = union([self._texts(texts, ERASED), *given])
        self.erased_texts, _ = store.hold(
            trees.select([TEXT_COLUMN], erased, is_identifying).distinct()
        )
        """The texts, in lower case, that only the erased rows or the condition have."""

    def is_erased_text(self, column: str) -> Node:
        return is_in(
            folded(trees.column(column)), trees.select([TEXT_COLUMN], self.erased_texts.copy())
        )

    def is_others_text(self, column: str) -> Node:
        return is_in(
            folded(trees.column(column)), trees.select([TEXT_COLUMN], self.others_texts.copy())
        )

    def _texts(self, columns: list[Column], where: Node) -> exp.Query:
        values: list[Node] = [column.ref() for column in columns]
        parts: list[exp.Query] = [
            trees.select([_text_item(each)], self.table.copy(), where.copy()).distinct()
            for each in values or [exp.Null()]
        ]
        return trees.select([TEXT_COLUMN], union(parts))


def is_text(column: Column) -> bool:
    return column.type.kind in ("text", "json")


def folded(value: Node) -> Node:
    return template("coalesce(lower(trim(:text)), '')", text=trees.cast(value, TEXT))


def _text_item(value: Node) -> Node:
    return trees.named(folded(value), TEXT_COLUMN)
