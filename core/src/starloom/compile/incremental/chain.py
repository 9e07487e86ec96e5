"""A pipeline's CTEs in order, with the columns that each carries and the rows that it combines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from starloom import names
from starloom.compile.binder import Binder
from starloom.compile.incremental.locality import WHOLE, Locality, carried_by, locality_of
from starloom.compile.plan import StepPlan
from starloom.plugin.relation import Column, Relation
from starloom.sql import trees

_RANDOM = (exp.Rand, exp.Uuid, exp.TableSample)
_VOLATILE_NAMES = {"uuidv4", "uuidv7", "current_localtime"}
# Among rows that tie, the engine may pick or order them differently each time.
_PICKING = (
    exp.Limit, exp.Offset, exp.Fetch, exp.First, exp.Last, exp.AnyValue, exp.ArgMin, exp.ArgMax,
    exp.Mode, exp.GroupConcat, exp.ArrayAgg,
)  # fmt: skip
_PICKING_NAMES = {"arbitrary", "arg_min_nulls_last", "arg_max_nulls_last"}


@dataclass(frozen=True)
class Link:
    """One CTE of the chain, with what it does to the rows of the one before."""

    step: StepPlan
    rows: Relation
    query: exp.Query
    locality: Locality
    is_own_query: bool = False
    """Whether the step's type has made it, and not the options that all steps have."""

    @property
    def name(self) -> str:
        return self.rows.table.name

    @property
    def is_repeatable(self) -> bool:
        """Whether it gives the same rows whenever it is computed from the same rows."""
        query = self.query
        calls = {call.name.lower() for call in query.find_all(exp.Anonymous)}
        if query.find(*_RANDOM, *_PICKING) or calls & (_VOLATILE_NAMES | _PICKING_NAMES):
            return False
        if any(each.args.get("on") for each in query.find_all(exp.Distinct)):
            return False
        # The ASOF join of a lookup has a guard against ties.
        return not (self.is_own_query and any(j.method == "ASOF" for j in query.find_all(exp.Join)))


class Chain:
    """A position is the index of a CTE in `links`. The pipeline's input has 0."""

    def __init__(self, links: Sequence[Link]) -> None:
        self.links, self.last = links, len(links) - 1
        self._positions = {link.name: position for position, link in enumerate(links)}

    @classmethod
    def of(cls, steps: Sequence[StepPlan], binder: Binder) -> Chain:
        links: list[Link] = []
        for step in steps:
            for name, query in step.ctes.items():
                rows = binder.relation_of(trees.table(None, name))
                assert rows
                is_own_query = bool(step.own_query and step.own_query.cte == name)
                link = Link(step, rows, query, Locality(), is_own_query)
                if links:
                    link = replace(link, locality=_locality(link, links[-1].rows))
                links.append(link)
        return cls(links)

    def position(self, cte: str) -> int:
        return self._positions[cte]

    def first_to_combine_rows(self) -> int:
        """Return that CTE's position, or the one after the last if no CTE combines rows."""
        found = (n for n, link in enumerate(self.links) if link.locality.partition_by is not None)
        return next(found, len(self.links))

    def origins(self, column: str, position: int | None = None) -> dict[int, str]:
        """Return a column's name at each position, as far back as it is unchanged.

        `column` is its name at `position`, or else in the result.
        """
        links, position = self.links, self.last if position is None else position
        origins = {position: links[position].rows.column(column).name}
        while position and (old := links[position].locality.carried.get(names.fold(column))):
            position, column = position - 1, old
            origins[position] = links[position].rows.column(column).name
        return origins

    def names_at(self, position: int, columns: Sequence[str]) -> tuple[str, ...]:
        """Return the names that these columns of the result have there."""
        return tuple(self.origins(name)[position] for name in columns)

    def input_key_at(self, position: int) -> tuple[str, ...]:
        """Return the names that the input's key has there, or none if it has been changed."""
        key, rows = self.links[0].rows.key, self.links[position].rows
        found = {self.origins(name, position).get(0): name for name in rows.names}
        return tuple(found[name] for name in key) if found.keys() >= set(key) else ()

    def separates(self, column: str) -> bool:
        """Return whether the CTEs that carry a result's column keep its values' rows apart."""
        origins = self.origins(column)
        for position in list(origins)[:-1]:
            allowed = self.links[position].locality.partition_by
            if allowed is not None and names.fold(origins[position - 1]) not in allowed:
                return False
        return True


def _locality(link: Link, before: Relation) -> Locality:
    """What a step's type declares is trusted. The rest is read from the tree."""
    step, found = link.step, locality_of(link.query, before)
    own = step.own_query if link.is_own_query else None
    if own and own.partition_by is not None:
        declared = {names.fold(name): names.fold(name) for name in own.partition_by}
        found = Locality(declared, frozenset(declared))
    elif own and step.preparation:
        found = WHOLE
    elif own and own.is_row_by_row and _keeps_key(step, link.rows):
        key = {names.fold(name): names.fold(name) for name in before.key}
        found = Locality({**key, **found.carried})
    elif not own and not step.reads.needs_all_rows:
        found = Locality(found.carried or carried_by(link.query, before))
    carried = {
        new: old
        for new, old in found.carried.items()
        if _same_type(link.rows.find(new), before.find(old))
    }
    return replace(found, carried=carried)


def _keeps_key(step: StepPlan, output: Relation) -> bool:
    """The reach `row` speaks of the row with a key, so it says nothing where keys may repeat."""
    return bool(step.input and step.input.unique and set(step.input.key) <= set(output.key))


def _same_type(one: Column | None, other: Column | None) -> bool:
    return bool(one and other and one.type == other.type)
