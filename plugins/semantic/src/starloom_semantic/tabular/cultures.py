"""Builds the translations of names."""

from __future__ import annotations

import locale
from collections.abc import Iterable, Mapping

from starloom.semantic import Hierarchy, Labelled, Measure, SemanticModel, Table
from starloom_semantic.tabular.naming import Names
from starloom_semantic.tabular.objects import Object, one_line, present

MODEL = "Model"

_FIRST_REGIONS = range(0x400, 0x500)
_USUAL_CULTURES = {
    name.partition("_")[0]: name.replace("_", "-")
    for code, name in locale.windows_locale.items()
    if code in _FIRST_REGIONS
} | {"zh": "zh-CN"}


def culture(language: str) -> str:
    """Return a culture name. Power BI needs a region with each language, so `de` is `de-DE`."""
    first, *rest = language.lower().split("-")
    if not rest:
        return _USUAL_CULTURES.get(first, first)
    return "-".join([first, *(part.upper() if len(part) == 2 else part.title() for part in rest)])


def cultures(model: SemanticModel, names: Names, measures: list[Measure]) -> list[Object]:
    things: list[Labelled] = [*measures]
    for table in model.tables.values():
        things += [table, *table.fields, *table.hierarchies]
    found = []
    for name in sorted({culture(language) for each in things for language in each.labels}):
        translator = _Translator(name, names)
        tables = _translated(translator.table(each, measures) for each in model.tables.values())
        found.append({"name": name, "translations": {"model": {"name": MODEL, "tables": tables}}})
    return found


class _Translator:
    def __init__(self, culture: str, names: Names) -> None:
        self._culture, self._names = culture, names

    def table(self, table: Table, measures: list[Measure]) -> Object:
        own = [each for each in measures if each.table == table.name]
        return self._one(table, self._names.tables) | present(
            columns=self._all(table.fields, self._names.columns[table.name]),
            measures=self._all(own, self._names.measures),
            hierarchies=_translated(self._hierarchy(table, each) for each in table.hierarchies),
        )

    def _hierarchy(self, table: Table, hierarchy: Hierarchy) -> Object:
        levels = self._all(map(table.field, hierarchy.levels), self._names.columns[table.name])
        return self._one(hierarchy, self._names.hierarchies[table.name]) | present(levels=levels)

    def _all(self, things: Iterable[Labelled], names: Mapping[str, str]) -> list[Object]:
        return _translated(self._one(each, names) for each in things)

    def _one(self, thing: Labelled, names: Mapping[str, str]) -> Object:
        labels = {culture(language): thing.labels[language] for language in sorted(thing.labels)}
        caption = one_line(labels.get(self._culture))
        return present(name=names[thing.name], translatedCaption=caption)


def _translated(objects: Iterable[Object]) -> list[Object]:
    return [each for each in objects if each.keys() != {"name"}]
