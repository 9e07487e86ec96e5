"""The semantic model while it is resolved: tables that gain fields, and what joins them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from starloom import names
from starloom.compile.compiler import Compiler
from starloom.datatypes import DataType
from starloom.errors import ModelError
from starloom.model.reporting import Shown
from starloom.plugin.relation import Column, Guard, Relation
from starloom.semantic.model import Field, Hierarchy, Relationship, Span, paths
from starloom.sql import trees
from starloom.sql.placeholders import split_path, unbracket
from starloom.sql.trees import Node

if TYPE_CHECKING:
    from starloom.semantic.star import Star

Place = tuple[str, str]
"""A table and one of its fields."""
Path = tuple[Relationship, ...]
KNOWN = "starloom known"


class Unready(ModelError):
    """It needs what has not been built, or what has an error that is reported elsewhere."""


@dataclass(frozen=True)
class Recipe:
    """How an added field is made."""

    build: Callable[[Star], Node]
    reads: frozenset[Place] = frozenset()
    """The fields whose values it can show."""
    guards: Sequence[Guard] = ()
    """What must hold for it to be right."""
    peeks: frozenset[str] = frozenset()
    """The tables whose rows it reads other than along active relationships."""


@dataclass
class Draft:
    name: str
    pipeline: str | None
    """None for a table that the layer adds."""
    result: Relation
    query: exp.Query | None = None
    """Its rows, where they are not just the result's."""
    has_unknown_member: bool = False
    """If so, `query` has the column KNOWN."""
    date: str | None = None
    balance: Span | None = None
    """For a history: the span of the measures that give its state at the end of a period."""
    fields: dict[str, Field] = field(default_factory=dict)
    recipes: dict[str, Recipe] = field(default_factory=dict)
    hierarchies: dict[str, Hierarchy] = field(default_factory=dict)
    _added: dict[object, str] = field(default_factory=dict)

    @property
    def day(self) -> str:
        assert self.date
        return self.date

    def find(self, name: str) -> Field | None:
        """By its name, or else its label."""
        by_label = {each.label: each for each in self.fields.values()}
        for known in (self.fields, by_label):
            if found := names.find(name, known):
                return known[found]
        return None

    def named(self, name: str) -> Field:
        if found := self.find(name):
            return found
        known = [each.name for each in self.fields.values() if not (each.is_added and each.hidden)]
        hint = names.suggest(name, [*known, *self.hierarchies])
        if self.pipeline not in (None, self.name):
            hint += " It has only the columns of its unified layer."
        raise ModelError(f"'{self.name}' has no column '{name}'. {hint}")

    def add(self, name: str, type_: DataType, recipe: Recipe, same: object = None) -> str:
        """A field with this name or a numbered one. For what is the `same`, only one is made."""
        if same is None or same not in self._added:
            taken = [
                n for each in self.fields.values() for n in (each.name, each.label, each.stored)
            ]
            name = self._added[same] = free_name(name, [*taken, *self.hierarchies])
            self.fields[name] = Field(
                name=name, label=name, stored=name, type=type_, hidden=True, is_added=True
            )
            self.recipes[name] = recipe
        return self._added[same]

    def column_type(self, name: str) -> DataType:
        """Unlike a field's, it may be that of a column with no value yet."""
        return (self.result.find(name) or self.fields[name]).type

    def change(self, name: str, **changes: Any) -> None:
        self.fields[name] = replace(self.fields[name], **changes)

    def source(self, alias: str) -> Node:
        return trees.aliased(self.query.copy(), alias) if self.query else self.result.source(alias)

    def relation(self) -> Relation:
        columns = tuple(Column(each.name, each.type) for each in self.fields.values())
        return replace(self.result, columns=columns)


class Drafts:
    def __init__(self, compiler: Compiler) -> None:
        self.diagnostics = compiler.diagnostics
        self.compiler, self.model = compiler, compiler.model
        self.tables: dict[str, Draft] = {}
        self.relationships: list[Relationship] = []
        self.equal: dict[Relationship, list[tuple[str, str]]] = {}
        """The columns that are equal on both sides, where that is all that it asks."""
        self.direct: set[Relationship] = set()
        """Those that can be joined on these columns, without their added keys."""
        self.join_guards: dict[Relationship, list[Guard]] = {}
        """What must hold for a relationship to a table without a key to find one row."""
        self.guards: list[Guard] = []
        """What a run checks."""
        self.dates: str | None = None
        self.has_all_relationships = True
        self.reads_clock = False

    def __iter__(self) -> Iterator[Draft]:
        return iter(list(self.tables.values()))

    def __getitem__(self, name: str) -> Draft:
        return self.tables[name]

    def of_pipelines(self) -> Iterator[tuple[str, Draft]]:
        return ((each.pipeline, each) for each in self if each.pipeline)

    def find(self, name: str) -> Draft | None:
        """By its name or its pipeline's; else by its label, or that of a relationship to it."""
        model = self.model
        if found := names.find(name, self.tables):
            return self.tables[found]
        titles = {model.reported_name(each): each for each in model.pipelines}
        titles |= {each: each for each in model.settings.pipelines}
        labels = {each.label: n for n, each in model.pipelines.items() if each.label}
        for known in (titles, labels):
            if found := names.find(name, known):
                for pipeline, draft in self.of_pipelines():
                    if pipeline == known[found]:
                        return draft
                raise Unready(f"'{found}' has not been built, or leads to a pipeline that has not.")
        led_to = {r.to for r in self.relationships if r.active and names.find(name, [r.name])}
        return self.tables[led_to.pop()] if len(led_to) == 1 else None

    def named(self, name: str) -> Draft:
        if found := self.find(name):
            return found
        inactive = [r for r in self.relationships if names.find(name, [r.name])]
        hint = names.suggest(name, self.tables)
        if inactive:
            hint = f"Write '{inactive[0].to}'; a measure follows that relationship with `using`."
        raise ModelError(f"There is no pipeline '{name}'. {hint}")

    def parted(self, written: str) -> Iterator[tuple[Draft, str]]:
        """Each way to read `Pipeline.Name`, as names may hold dots."""
        parts = split_path(written.strip())
        for length in range(len(parts) - 1, 0, -1):
            if table := self.find(unbracket(".".join(parts[:length]).strip())):
                yield table, unbracket(".".join(parts[length:]).strip())

    def paths(self, table: str, using: Path = ()) -> dict[str, Path]:
        return paths(tuple(self.relationships), table, using)

    def path(self, table: str, to: str, using: Path = ()) -> Path:
        found = self.paths(table, using).get(to)
        if found is None:
            raise (ModelError if self.has_all_relationships else Unready)(
                f"No active relationships with `report: true` lead from '{table}' to '{to}'."
            )
        return found

    @contextmanager
    def catching(self, *at: str | int) -> Iterator[None]:
        with self.diagnostics.catching(*at), suppress(Unready):
            yield


def shown(name: str, options: Shown) -> dict[str, Any]:
    """The parts of `Labelled` that these options give."""
    given = options.model_dump(include={"labels", "description", "folder"})
    return given | {"name": name, "label": options.label or name, "hidden": bool(options.hidden)}


def free_name(name: str, taken: Iterable[str]) -> str:
    folded = set(map(names.fold, taken))
    candidates = chain([name], (f"{name} {number}" for number in count(2)))
    return next(each for each in candidates if names.fold(each) not in folded)


def places_in(tree: Node, table: str) -> frozenset[Place]:
    return frozenset((each.table or table, each.name) for each in outer_columns(tree))


def outer_columns(tree: Node) -> list[exp.Column]:
    nodes = tree.walk(bfs=False, prune=lambda node: isinstance(node, exp.Query))
    return [node for node in nodes if isinstance(node, exp.Column)]


def with_columns(tree: Node, new: Callable[[exp.Column], Node]) -> Node:
    """A copy, with something else for each column outside its subqueries."""
    root = exp.Paren(this=tree.copy())
    for column in outer_columns(root):
        column.replace(new(column))
    filled: Node = root.this.pop()
    return filled
