"""Resolves the semantic layer against the columns of the results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from starloom import names
from starloom.compile.compiler import Compiler
from starloom.errors import ModelError
from starloom.model.model import Model
from starloom.model.reporting import Shown
from starloom.semantic import days
from starloom.semantic.ambiguity import refuse_second_paths
from starloom.semantic.drafts import Draft, Drafts, shown
from starloom.semantic.fields import add_fields
from starloom.semantic.hierarchies import add_hierarchies
from starloom.semantic.histories import History
from starloom.semantic.measures import Measures
from starloom.semantic.model import SemanticModel, Table
from starloom.semantic.relationships import relate
from starloom.semantic.roles import Withheld, for_targets, resolve_roles
from starloom.semantic.views import Views


class Layer:
    """Errors go to the diagnostics. What needs a pipeline with no result is left out."""

    def __init__(self, compiler: Compiler, withheld: Withheld | None = None) -> None:
        """`withheld` has what roles are not to see, whatever the model now says it is made from."""
        model, drafts = compiler.model, Drafts(compiler)
        self.drafts, self._model = drafts, model
        for name in _ready(model, set(compiler.results)):
            title = model.reported_name(name)
            drafts.tables[title] = Draft(title, name, compiler.results[name])
        self.is_whole = len(drafts.tables) == len(model.settings.pipelines)
        for name, table in drafts.of_pipelines():
            if names.find(name, [model.settings.dates or ""]):
                table.date = days.date_column(table.result)
                drafts.dates = table.date and table.name
            add_fields(drafts, table)
            add_hierarchies(drafts, table)
            if history := History.of(drafts, table):
                history.restore_cancelled_values()
        self._check_labels()
        relate(drafts)
        refuse_second_paths(drafts)
        self.measures = Measures(drafts)
        self.measures.make_all()
        self.roles, self.withheld = resolve_roles(drafts, self.measures, withheld or {})
        self.views = Views(drafts, self.roles)

    @cached_property
    def semantic_model(self) -> SemanticModel:
        model, drafts = self._model, self.drafts
        assert model.warehouse
        return SemanticModel(
            name=model.name,
            description=model.settings.description,
            language=model.settings.language,
            warehouse=model.warehouse.type,
            location=model.secrets.hide_in_harmless(model.warehouse.location),
            tables={each.name: self._table(each) for each in drafts},
            relationships=tuple(drafts.relationships),
            measures=dict(self.measures.made),
            dates=drafts.dates,
            modules=self._modules(),
            roles={name: for_targets(role, drafts) for name, role in self.roles.items()},
        )

    def _table(self, draft: Draft) -> Table:
        model, place = self._model, self.views.place_of(draft)
        dialect = model.warehouse and model.warehouse.dialect
        labelled = shown(draft.name, model.pipelines.get(draft.pipeline or "", Shown()))
        labelled["description"] = draft.pipeline and model.description_of(draft.pipeline)
        key = draft.result.key if draft.result.unique else ()
        if draft.has_unknown_member:
            key = tuple(r.to_field for r in self.drafts.relationships if r.to == draft.name)[:1]
        stored = dialect.column_name if dialect else str
        return Table(
            **labelled,
            schema=dialect.schema(place.db) if dialect else place.db,
            stored=dialect.name(place.name) if dialect else place.name,
            fields=tuple(
                replace(each, stored=stored(each.stored)) for each in draft.fields.values()
            ),
            key=key,
            hierarchies=tuple(draft.hierarchies.values()),
            date=draft.date,
            has_unknown_member=draft.has_unknown_member,
        )

    def _modules(self) -> dict[str, tuple[str, ...]]:
        modules: dict[str, set[str]] = defaultdict(set)
        for name, table in self.drafts.of_pipelines():
            for module in self._model.pipelines[name].modules:
                modules[names.find(module, modules) or module].update(self.drafts.paths(table.name))
        return {
            name: tuple(each for each in self.drafts.tables if each in tables)
            for name, tables in modules.items()
        }

    def _check_labels(self) -> None:
        owners: dict[str, str] = {}
        for name, table in self.drafts.of_pipelines():
            label = self._model.pipelines[name].label or table.name
            if (owner := owners.setdefault(names.fold(label), name)) != name:
                message = f"Reports would show both it and '{owner}' as '{label}'."
                self.drafts.diagnostics.error(message, ("pipelines", name, "label"))


def _ready(model: Model, built: set[str]) -> list[str]:
    """The pipelines that have a result, as have all that they report under."""

    def targets(name: str) -> Iterator[str | None]:
        for title, each in model.pipelines[name].relationships.items():
            if each.report:
                try:
                    yield model.pipeline_name(each.to or title)
                except ModelError:
                    yield None

    while lacking := {name for name in built if not built.issuperset(targets(name))}:
        built -= lacking
    return [name for name in model.pipelines if name in built]
