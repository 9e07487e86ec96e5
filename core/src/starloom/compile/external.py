"""Compiles an external lookup to a join with a table of answers, which the run fills."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from sqlglot import exp

from starloom import names
from starloom.compile.ctes import CteChain
from starloom.compile.plan import DIGEST, FETCHED, STAGING, Asking
from starloom.compile.scope import Scope
from starloom.datatypes import INTEGER, TEXT
from starloom.errors import KeyPath, ModelError
from starloom.plugin.external import HOW_TO_ASK, ExternalLookup
from starloom.plugin.relation import Column, Relation
from starloom.plugin.step import Step
from starloom.sql import trees
from starloom.sql.trees import Node, template


def join_answers(step: ExternalLookup, chain: CteChain, scope: Scope, at: KeyPath) -> None:
    before = chain.rows
    inputs = step.inputs(before)
    if binary := [column.name for column in inputs if column.type.kind == "binary"]:
        raise ModelError(f"'{binary[0]}' is binary, and the step needs text.")
    added = [Column(name, type_) for name, type_ in step.adds().items()]
    _check_names(step, before, inputs, added)
    answers = Relation(
        _table(step, scope.name, inputs, chain),
        (Column(DIGEST, TEXT), Column(FETCHED, INTEGER), *added),
    )
    chain.add("rows", before.select(), before.columns)
    rows = chain.rows
    distinct = _distinct_inputs(rows, inputs, chain, scope)
    asking = Asking(step, step.service(), at, rows, chain.carried, inputs, distinct, answers)
    chain.step.asking = asking
    made = {names.fold(column.name): (column, "own") for column in before.columns}
    made |= {names.fold(column.name): (column, "answers") for column in added}
    same_digest = template(
        ":a = :b", a=trees.column(DIGEST, "inputs"), b=trees.column(DIGEST, "answers")
    )
    query = rows_with_inputs(asking, [column.ref(side) for column, side in made.values()])
    join = exp.Join(this=scope.binder.know(answers).source("answers"), side="LEFT", on=same_digest)
    chain.add(step.type, query.join(join, copy=False), [column for column, _ in made.values()])


def rows_with_inputs(
    asking: Asking, items: Iterable[Node], where: Node | None = None
) -> exp.Select:
    """A query on the step's rows, as `own`, each beside its distinct input, as `inputs`."""
    pairs = zip(asking.inputs, asking.distinct.columns[1:], strict=True)
    same = trees.all_of(
        exp.EQ(this=_as_text(column.ref("own")), expression=value.ref("inputs"))
        for column, value in pairs
    )
    join = exp.Join(this=asking.distinct.source("inputs"), side="LEFT", on=same)
    return trees.select(items, asking.rows.source("own"), where).join(join, copy=False)


def _distinct_inputs(
    rows: Relation, inputs: list[Column], chain: CteChain, scope: Scope
) -> Relation:
    """The digest stands for an input, so that the table of answers holds none of its text."""
    texts = {f"starloom value {n}": _as_text(column.ref()) for n, column in enumerate(inputs, 1)}
    distinct = rows.select(trees.named(text, name) for name, text in texts.items()).distinct()
    digests = [template("sha256(:text)", text=trees.column(name)) for name in texts]
    digest = template("sha256(:all)", all=exp.Concat(expressions=digests, coalesce=True))
    name = f"{rows.table.name} inputs"
    chain.step.layers[name] = trees.select([trees.named(digest, DIGEST), *texts], distinct)
    columns = tuple(Column(each, TEXT) for each in (DIGEST, *texts))
    return scope.binder.know(Relation(trees.table(None, name), columns))


def _as_text(value: Node) -> Node:
    return template("coalesce(:text, '')", text=trees.cast(value, TEXT))


def _table(step: ExternalLookup, pipeline: str, inputs: list[Column], chain: CteChain) -> exp.Table:
    """Named after all that its values depend on, so that it is good for as long as its name is."""
    options = [pair for pair in step if pair[0] not in {*Step.model_fields, *HOW_TO_ASK}]
    twins = sum(each.asking.step.adds() == step.adds() for each in chain.steps if each.asking)
    definition = repr([step.type, twins, [column.name for column in inputs], options])
    mark = hashlib.sha256(definition.encode()).hexdigest()[:12]
    return trees.table(STAGING, f"{pipeline} (answers {mark})")


def _check_names(
    step: ExternalLookup, rows: Relation, inputs: list[Column], added: list[Column]
) -> None:
    """`into` may name an input, which is then replaced."""
    for column in added:
        taken = rows.find(column.name)
        if taken and not (taken in inputs and names.find(step.into or "", [column.name])):
            raise ModelError(
                f"The step adds '{column.name}', and there is such a column already. Choose "
                "another name with `into`.",
                at=("into",),
            )
        if taken and taken.name in rows.key:
            raise ModelError(
                f"'{taken.name}' is part of the key, and cannot be replaced.", at=("into",)
            )
