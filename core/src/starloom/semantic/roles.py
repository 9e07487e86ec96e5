"""Resolves what each role sees."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from starloom import names
from starloom.compile import collating
from starloom.compile.plan import WAREHOUSE
from starloom.datatypes import INTEGER
from starloom.errors import ModelError
from starloom.model.reporting import RoleOptions
from starloom.plugin.conditions import Condition
from starloom.semantic import leaks
from starloom.semantic.drafts import Draft, Drafts, Place, Recipe, places_in, with_columns
from starloom.semantic.measures import Measures
from starloom.semantic.model import Role, RowFilter
from starloom.semantic.terms import SpeltTerms, Terms
from starloom.semantic.totals import flag
from starloom.sql import trees
from starloom.sql.trees import Node

Withheld = dict[str, list[Place]]
"""Role → what it does not see because that holds what the model hides from it."""


def resolve_roles(
    drafts: Drafts, measures: Measures, kept: Withheld
) -> tuple[dict[str, Role], Withheld]:
    roles, withheld = {}, {}
    for name, options in drafts.model.settings.roles.items():
        roles[name], withheld[name] = _role(drafts, name, options, kept.get(name, []))
    return {n: _with_all_that_shows_it(r, drafts, measures) for n, r in roles.items()}, withheld


def for_targets(role: Role, drafts: Drafts) -> Role:
    """Its subqueries name the model's tables, not the warehouse's."""
    tables = {each.result.table.name: each.name for each in drafts}

    def renamed(condition: Node) -> Node:
        condition = condition.copy()
        for table in (t for t in condition.find_all(exp.Table) if t.db == WAREHOUSE):
            called = table.alias_or_name
            table.set("db", None)
            table.set("this", trees.identifier(tables[table.name]))
            if table.alias_or_name != called:
                trees.aliased(table, called)
        return condition

    rows = {
        name: RowFilter(
            renamed(each.condition), each.flag, each.by_spelling and renamed(each.by_spelling)
        )
        for name, each in role.rows.items()
    }
    return replace(role, rows=rows)


def _role(
    drafts: Drafts, name: str, options: RoleOptions, kept: list[Place]
) -> tuple[Role, list[Place]]:
    """One that cannot be resolved whole sees nothing."""
    rows: dict[str, RowFilter] = {}
    resolved = 0
    for pipeline, condition in options.rows.items():
        with drafts.catching("roles", name, "rows", pipeline):
            table = drafts.named(pipeline)
            if table.name in rows:
                raise ModelError(f"'{table.name}' has a condition already. Join the two with AND.")
            rows[table.name] = _row_filter(drafts, table, condition, name)
            resolved += 1
    listed: dict[str, set[Place]] = {"hide": set(), "show": set()}
    for option, places in listed.items():
        for position, written in enumerate(getattr(options, option)):
            with drafts.catching("roles", name, option, position):
                places.update(_places(drafts, written))
                resolved += 1
    allowed, diagnostics = listed["show"], drafts.diagnostics
    hidden = listed["hide"] - allowed
    found = leaks.find(drafts, rows.keys(), hidden, allowed)
    for place in (
        each for each in kept if each[0] in drafts.tables and each not in hidden | allowed
    ):
        found.setdefault(place, "it has not been built since it held hidden data")
    if resolved < len(options.rows) + len(options.hide) + len(options.show):
        hidden = {(table, "") for table in drafts.tables}
        if not diagnostics.errors:
            message = (
                f"The role '{name}' sees nothing until all the pipelines that it names are built."
            )
            diagnostics.warn(message, ("roles", name))
    for place, reason in found.items():
        diagnostics.warn(
            f"The role '{name}' does not see '{'.'.join(filter(None, place))}', as {reason}. List "
            "it under `hide` to confirm that, or under `show` to allow it.",
            ("roles", name),
        )
    hidden = {each for place in (*hidden, *found) for each in _with_levels(drafts, place)}
    role = Role(
        name=name,
        description=options.description,
        members=tuple(map(str, options.members)),
        rows=rows,
        hidden_tables=frozenset(table for table, field in hidden if not field),
        hidden_fields=frozenset(place for place in hidden if place[1]),
    )
    return role, sorted(found)


def _with_levels(drafts: Drafts, place: Place) -> list[Place]:
    table, name = place
    hierarchy = drafts[table].hierarchies.get(name)
    return [(table, each) for each in hierarchy.levels] if hierarchy else [place]


def _row_filter(drafts: Drafts, table: Draft, given: Condition, role: str) -> RowFilter:
    condition = Terms(drafts, [table], is_for_role=True).read_condition(given)
    reads = places_in(condition, table.name)
    if others := sorted({other for other, _ in reads} - {table.name}):
        raise ModelError(f"Give the condition on '{others[0]}' under that pipeline's own name.")
    plain = _unqualified(condition)
    if plain.find(exp.CurrentUser):
        spelt = SpeltTerms(drafts, [table], is_for_role=True).read_condition(given)
        is_narrower = spelt != condition and collating.only_widens(condition)
        return RowFilter(plain, None, _unqualified(spelt) if is_narrower else None)
    stored = {each.name for each in plain.find_all(exp.Table)}
    peeks = frozenset(each.name for each in drafts if each.result.table.name in stored)
    recipe = Recipe(lambda star: flag(star.filled(plain)), reads, peeks=peeks)
    return RowFilter(plain, table.add(f"Seen by {role}", INTEGER, recipe))


def _unqualified(condition: Node) -> Node:
    return with_columns(condition, lambda each: trees.column(each.name))


def _places(drafts: Drafts, written: str) -> Iterable[Place]:
    """A module may be named like a pipeline: then both are meant."""
    pipelines = drafts.model.pipelines
    in_module = [name for name, each in pipelines.items() if names.find(written, each.modules)]
    tables = [*map(drafts.named, in_module), *filter(None, [drafts.find(written)])]
    if tables:
        return [(table.name, "") for table in tables]
    for table, name in drafts.parted(written):
        return [(table.name, names.find(name, table.hierarchies) or table.named(name).name)]
    known = [*drafts.tables, *(module for each in pipelines.values() for module in each.modules)]
    first = written.partition(".")[0]
    raise ModelError(
        f"There is no pipeline or module '{first}'. {names.suggest(first, dict.fromkeys(known))}"
    )


def hides(role: Role, drafts: Drafts, place: Place) -> bool:
    table, name = place
    recipe = drafts[table].recipes.get(name)
    is_listed = table in role.hidden_tables or place in role.hidden_fields
    if is_listed or not recipe:
        return is_listed
    is_own_flag = table in role.rows and role.rows[table].flag == name
    peeks = () if is_own_flag else recipe.peeks
    return any(hides(role, drafts, each) for each in recipe.reads) or any(
        _is_restricted(role, drafts, each) for each in peeks
    )


def _is_restricted(role: Role, drafts: Drafts, table: str) -> bool:
    is_filtered = not role.rows.keys().isdisjoint(drafts.paths(table))
    return is_filtered or table in {*role.hidden_tables, *(t for t, _ in role.hidden_fields)}


def _with_all_that_shows_it(role: Role, drafts: Drafts, measures: Measures) -> Role:
    is_hidden = partial(hides, role, drafts)

    added = [
        (each.name, name)
        for each in drafts
        if each.name not in role.hidden_tables
        for name in each.recipes
    ]
    return replace(
        role,
        hidden_fields=role.hidden_fields | set(filter(is_hidden, added)),
        hidden_measures=frozenset(
            n for n, reads in measures.reads.items() if any(map(is_hidden, reads))
        ),
    )
