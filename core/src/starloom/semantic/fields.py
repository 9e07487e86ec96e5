"""Gives each column of a result its field, from the model's options and sensible defaults."""

from __future__ import annotations

from sqlglot import exp

from starloom import names
from starloom.compile import strays
from starloom.datatypes import TEXT
from starloom.errors import KeyPath, ModelError, located
from starloom.model import paths
from starloom.model.pipeline import Pipeline
from starloom.model.reporting import FieldOptions
from starloom.plugin.relation import Guard
from starloom.semantic.drafts import Draft, Drafts, shown
from starloom.semantic.model import Field
from starloom.sql import trees
from starloom.sql.trees import template

_CALENDAR_ORDERS = {"Month Name": "Month", "Month Short Name": "Month", "Day Name": "Day of Week"}


def add_fields(drafts: Drafts, table: Draft) -> None:
    assert table.pipeline
    pipeline, result = drafts.model.pipelines[table.pipeline], table.result
    matched, reported = _matched(drafts, table.pipeline, pipeline)
    hidden = {*reported, *(() if result.nullable_key else map(names.fold, result.key))}
    hidden -= {
        names.fold(table.date or ""),
        names.fold(result.revisions.start if result.revisions else ""),
    }
    for column in result.columns:
        folded = names.fold(column.name)
        is_amount = column.type.is_number and column.name not in result.key
        table.fields[column.name] = Field(
            name=column.name,
            label=column.name,
            stored=column.name,
            type=TEXT if column.type.kind == "null" else column.type,
            description=drafts.model.description_of(table.pipeline, column.name),
            hidden=folded in hidden,
            summarize="sum" if is_amount and folded not in matched and not table.date else None,
        )
    for name, order in _CALENDAR_ORDERS.items() if table.date else ():
        if {name, order} <= table.fields.keys():
            table.change(name, sort_by=order)
    for name, options in pipeline.fields.items():
        with drafts.catching(*(at := ("pipelines", table.pipeline, "fields", name))):
            _apply(drafts, table, result.column(name).name, options, at)
    for option, what in (("label", "shown"), ("stored", "stored")):
        if again := names.repeated(getattr(each, option) for each in table.fields.values()):
            message = f"Two columns would be {what} as '{again[0]}'. Rename one."
            drafts.diagnostics.error(message, ("pipelines", table.pipeline, "fields"))


def is_chosen(drafts: Drafts, table: Draft, column: str, option: str) -> bool:
    """Whether the model gives this option of a field, and so no default applies."""
    given = drafts.model.pipelines[table.pipeline].fields if table.pipeline else {}
    name = names.find(column, given)
    return bool(name and getattr(given[name], option) is not None)


def _matched(drafts: Drafts, name: str, pipeline: Pipeline) -> tuple[set[str], set[str]]:
    """The columns that its relationships match on, and those of them that reports follow."""
    matched, reported = set[str](), set[str]()
    for title in pipeline.relationships:
        with drafts.catching():
            each = paths.hop(drafts.model, name, title).relationship
            matched.update(map(names.fold, each.match))
            reported.update(map(names.fold, each.match if each.report else ()))
    return matched, reported


def _apply(drafts: Drafts, table: Draft, name: str, options: FieldOptions, at: KeyPath) -> None:
    field, changes = table.fields[name], shown(name, options)
    del changes["name"], changes["description"]
    if options.hidden is None:
        changes["hidden"] = field.hidden
    for option in ("sort_by", "property_of"):
        if other := getattr(options, option):
            with located(option):
                changes[option] = table.result.column(other).name
                if changes[option] == name:
                    raise ModelError(f"`{option}` names another column.")
    if options.summarize:
        if options.summarize in ("sum", "avg") and not (
            field.type.is_number or table.result.column(name).type.kind == "null"
        ):
            message = f"'{name}' is {field.type}, and only numbers have a {options.summarize}."
            raise ModelError(message + field.type.note, at=("summarize",))
        if options.summarize in ("min", "max"):
            with located("summarize"):
                strays.refuse(field.type)
        changes["summarize"] = None if options.summarize == "none" else options.summarize
    table.change(name, format=options.format, stored=options.physical_name or name, **changes)
    if order := changes.get("sort_by"):
        drafts.guards.append(_one_each(table, name, order, (*at, "sort_by")))
    if owner := changes.get("property_of"):
        drafts.guards.append(_one_each(table, owner, name, (*at, "property_of")))


def _one_each(table: Draft, member: str, value: str, at: KeyPath) -> Guard:
    pairs = table.result.select([member, value]).distinct()
    query = trees.select([member], pairs).group_by(trees.column(member))
    return Guard(
        f"BI tools need one '{value}' for each '{member}', but some have several",
        query.having(template(":n > 1", n=exp.Count(this=exp.Star()))),
        severity="warning",
        at=at,
    )
