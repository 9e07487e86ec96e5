"""Lists the constraints and indexes of each result, so that a warehouse can declare them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from starloom.compile.checks import index_columns
from starloom.compile.pairing import collation_between, match_pairs
from starloom.errors import ModelError
from starloom.model import paths
from starloom.model.model import Model
from starloom.plugin.relation import Relation
from starloom.plugin.warehouse import Outline, Reference


def outlines_of(
    model: Model, results: Mapping[str, Relation], tables: Collection[str]
) -> list[Outline]:
    """`tables` names the results that are stored as tables, and not as views.

    A faulty index or relationship is left out here, since the checks report it.
    """
    stored = {name: result for name, result in results.items() if name in tables}
    return [_outline(model, name, result, stored) for name, result in results.items()]


def _outline(model: Model, name: str, result: Relation, tables: Mapping[str, Relation]) -> Outline:
    pipeline = model.pipelines[name]
    descriptions = {column: model.description_of(name, column) for column in result.names}
    described = {column: text for column, text in descriptions.items() if text}
    outline = Outline(
        result.table, result.columns, model.description_of(name), column_descriptions=described
    )
    if name not in tables:
        return outline
    unique = [result.key] if result.key and result.unique and result.nullable_key else []
    indexes: list[tuple[str, ...]] = []
    for index in pipeline.indexes:
        with suppress(ModelError):
            columns = tuple(index_columns(index, result))
            if index.unique:
                unique.append(columns)
            else:
                indexes.append(columns)
    references = tuple(_references(model, name, tables))
    return replace(
        outline,
        primary_key=_key(result),
        unique=tuple(unique),
        indexes=tuple(indexes),
        references=references,
    )


def _key(rows: Relation) -> tuple[str, ...]:
    return rows.key if rows.unique and not rows.nullable_key else ()


def _references(model: Model, name: str, results: Mapping[str, Relation]) -> Iterator[Reference]:
    """Yield a foreign key for each relationship that is a plain equality and must find its row."""
    for title, each in model.pipelines[name].relationships.items():
        is_plain = not (each.when or each.as_of or each.ignore_case)
        if not (each.report and each.on_unmatched == "fail" and is_plain):
            continue
        with suppress(ModelError, KeyError):
            hop = paths.hop(model, name, title)
            related = results[hop.target]
            pairs = match_pairs(hop, results[name], related, list(related.key))
            own = {
                theirs.name: mine.name
                for mine, theirs in pairs
                if mine.type.kind == theirs.type.kind and not collation_between(mine, theirs)
            }
            key = _key(related)
            if len(own) == len(pairs) and own.keys() == set(key):
                yield Reference(tuple(own[column] for column in key), related.table, key)
