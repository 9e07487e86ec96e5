"""Chooses the names in the tabular model, where a label is the name, and quotes them for DAX."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain, count

from starloom.names import fold
from starloom.semantic import Labelled, SemanticModel
from starloom_semantic.tabular.objects import one_line

_LONGEST_NAME = 500
_LONGEST_STEM = 50
_DEVICES = ["con", "prn", "aux", "nul", *(f"{p}{n}" for p in ("com", "lpt") for n in range(10))]


class Namespace:
    """Gives out names that differ by more than letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(fold, taken))

    def claim(self, wanted: str) -> str:
        stem = one_line(wanted[:_LONGEST_NAME]) or "_"
        choices = chain([stem], (f"{stem} {number}" for number in count(2)))
        name = next(choice for choice in choices if fold(choice) not in self._taken)
        self._taken.add(fold(name))
        return name


def file_stems(names: Iterable[str]) -> list[str]:
    """Return distinct file names that are valid on every file system."""
    files = Namespace(_DEVICES)
    return [files.claim(re.sub(r"[^\w -]", "_", name)[:_LONGEST_STEM]) for name in names]


class Names:
    """Maps names in the semantic model to names in the tabular model."""

    def __init__(self, model: SemanticModel, parameters: Iterable[str], warnings: list[str]):
        self._warnings = warnings
        self.tables = self._label("table", model.tables.values(), ["Measures", *parameters])
        self.columns: dict[str, dict[str, str]] = {}
        self.hierarchies: dict[str, dict[str, str]] = {}
        self.measures: dict[str, str] = {}
        for name, table in model.tables.items():
            self.columns[name] = self._label("column", table.fields, [])
            taken = [*self.columns[name].values()]
            self.hierarchies[name] = self._label("hierarchy", table.hierarchies, taken)
            taken += [*self.hierarchies[name].values(), *self.measures.values()]
            own = [each for each in model.measures.values() if each.table == name]
            self.measures |= self._label("measure", own, taken)
        roles, modules = Namespace(), Namespace()
        self.roles = {n: self._claim("role", n, n.replace(",", ""), roles) for n in model.roles}
        self.modules = {n: self._claim("module", n, n, modules) for n in model.modules}

    def table(self, table: str) -> str:
        return "'" + self.tables[table].replace("'", "''") + "'"

    def column(self, table: str, field: str) -> str:
        return self.table(table) + _bracketed(self.columns[table][field])

    def measure(self, measure: str) -> str:
        return _bracketed(self.measures[measure])

    def _label(self, kind: str, things: Iterable[Labelled], taken: list[str]) -> dict[str, str]:
        space = Namespace(taken)
        shown_first = sorted(things, key=lambda each: each.hidden)
        return {each.name: self._claim(kind, each.label, each.label, space) for each in shown_first}

    def _claim(self, kind: str, label: str, wanted: str, space: Namespace) -> str:
        name = space.claim(wanted)
        if name != label:
            self._warnings.append(
                f"The {kind} {label!r} is called {name!r}, as its name is taken or not allowed."
            )
        return name


def _bracketed(name: str) -> str:
    return "[" + name.replace("]", "]]") + "]"
