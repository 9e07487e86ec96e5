"""Reads a model folder. Errors go to the diagnostics; reading goes on where it can."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from starloom import names
from starloom.errors import KeyPath, ModelError
from starloom.model import stored
from starloom.model.diagnostics import Diagnostics, InvalidModel
from starloom.model.document import LoneKey, place_in, read_document
from starloom.model.environments import placed_target
from starloom.model.files import MODEL_FILE, Files
from starloom.model.masking import DEFAULT_WAREHOUSE, OptionMasker
from starloom.model.model import Model, missing_option_error
from starloom.model.pipeline import Pipeline
from starloom.model.references import check_references
from starloom.model.secrets import Secrets
from starloom.model.settings import Environment, Settings
from starloom.model.validation import validated
from starloom.model.variables import interpolate, read_variables
from starloom.plugin.options import ParseContext, build, walk
from starloom.plugin.parameters import Parameter
from starloom.plugin.registry import Registry
from starloom.plugin.scalars import Place, Value
from starloom.plugin.source import Source
from starloom.plugin.target import SemanticTarget

_FOR_THE_WAREHOUSE = ("warehouse", "timezone")


def read_model(
    files: Files,
    registry: Registry,
    *,
    environment: str | None = None,
    parameters: Mapping[str, object] | None = None,
    warehouse_only: bool = False,
    unused: Collection[str] = (),
) -> Model:
    """A published model may lack withheld options of the `unused` kinds, such as `source`."""
    reader = _Reader(files, registry)
    model, diagnostics = reader.read(environment, warehouse_only, unused), reader.diagnostics
    if not warehouse_only:
        model = replace(model, overrides=_overrides(model, parameters or {}, diagnostics))
        model = check_references(_with_problems(model, diagnostics), diagnostics)
    return _with_problems(model, diagnostics)


def _with_problems(model: Model, diagnostics: Diagnostics) -> Model:
    return replace(
        model, problems=tuple(diagnostics.problems), error_paths=tuple(diagnostics.error_paths)
    )


def environment_of(files: Files, given: str | None) -> str | None:
    unheard = Diagnostics(lambda path: None, Secrets(files.folder))
    return given or read_variables(files, unheard).get("STARLOOM_ENV") or None


def read_target(model: Model, type_: str, options: Mapping[str, object]) -> SemanticTarget:
    """With `options` over those of the model's own entry of this type."""
    name = model.registry.get("semantic target", type_).type
    own = (model.settings.semantic[n] for n, each in model.targets.items() if each.type == name)
    given = placed_target(model, next(own, {"type": name})) | dict(options)
    reading = ParseContext(model.registry, model.folder)
    diagnostics = model.new_diagnostics()
    target: SemanticTarget | None = validated(
        partial(build, "semantic target", given, reading), (), reading, diagnostics
    )
    if target is None or model.errors or diagnostics.errors:
        raise InvalidModel([*model.problems, *diagnostics.problems])
    return target


def with_pipeline(model: Model, name: str, given: dict[str, Any]) -> Model:
    """A copy that has only this pipeline, which the files do not have."""
    reader = _Reader(model.files, model.registry)
    reader.model, reader.diagnostics = model, model.new_diagnostics()
    reader.read_pipelines({name: given})
    if reader.diagnostics.errors:
        raise InvalidModel(reader.diagnostics.problems)
    return _with_problems(replace(reader.model, uses={name: []}), reader.diagnostics)


class _Reader:
    def __init__(self, files: Files, registry: Registry) -> None:
        self.files, folder = files, files.folder
        self.document: dict[str, Any] = {}
        self.reading = ParseContext(registry, folder)
        secrets = Secrets(folder)
        whole = Place("the published model", 0) if files.stored else Place(MODEL_FILE, 1)
        self.diagnostics = Diagnostics(lambda path: place_in(self.document, path) or whole, secrets)
        self.model = Model(
            files, registry, secrets, self.diagnostics.place_of, Settings.model_construct()
        )
        """What has been read so far."""

    def read(self, environment: str | None, warehouse_only: bool, unused: Collection[str]) -> Model:
        registry, secrets = self.model.registry, self.model.secrets
        if self.files.stored:
            only = (*_FOR_THE_WAREHOUSE, "environments") if warehouse_only else ()
            self.document = stored.restore(self.files.stored, self._design(), secrets, only)
        elif not self._read_files(warehouse_only):
            return replace(self.model, environment=environment_of(self.files, environment))
        variables = read_variables(self.files, self.diagnostics)
        environment = environment or variables.get("STARLOOM_ENV") or None
        self.model = replace(self.model, written=self.document, environment=environment)
        self._choose_environment(environment, warehouse_only)
        if warehouse_only:
            self.document = {k: v for k, v in self.document.items() if k in _FOR_THE_WAREHOUSE}
        masker = OptionMasker(self.document, registry, secrets)
        self._refuse_lone_keys(masker)
        masker.note_for_messages()
        self.diagnostics.hide_again()
        self._refuse_lacking(masker, unused)
        self.document = {
            key: value
            if key == "environments"
            else interpolate(value, variables, secrets, self.diagnostics, (key,))
            for key, value in self.document.items()
        }
        self._read_settings()
        self._read_warehouse()
        self._read_sources()
        self.read_pipelines(self.model.settings.pipelines)
        self._read_targets()
        return self.model

    def _read_warehouse(self) -> None:
        given = _merged({"type": DEFAULT_WAREHOUSE}, self.model.settings.warehouse or {})
        self.model = replace(self.model, warehouse=self._plugin("warehouse", given, ("warehouse",)))

    def _read_sources(self) -> None:
        sources = {}
        for name, given in self.model.settings.sources.items():
            if source := self._plugin("source", given, ("sources", name)):
                sources[name] = source
                self._with_children(given, source, {}, ("sources", name))
        self.model = replace(self.model, sources=sources)

    def _read_targets(self) -> None:
        targets = {}
        for position, given in enumerate(self.model.settings.semantic):
            placed = placed_target(self.model, given)
            if target := self._plugin("semantic target", placed, ("semantic", position)):
                targets[position] = target
        self.model = replace(self.model, targets=targets)

    def _refuse_lone_keys(self, masker: OptionMasker) -> None:
        """Keys are stored and shown, and such a key may be a secret or a part of one."""
        mappings = [(at, each) for at, each in walk(self.document) if isinstance(each, dict)]
        for at, mapping in mappings:
            for key in [key for key in mapping if isinstance(key, LoneKey)]:
                option = masker.option((*at, key))
                is_named_part = not (option and option.path) or at[-1:] == ("children",)
                if option and not is_named_part and option.shown(key) != key:
                    del mapping[key]
                    self.diagnostics.error(
                        "YAML reads a part of this line as a key without a value. Put a space "
                        "after each colon, and quotes around a value that has a comma.",
                        at,
                        key.place,
                    )

    def _refuse_lacking(self, masker: OptionMasker, unused: Collection[str]) -> None:
        if not self.files.stored:
            return
        lacking = tuple(
            at
            for at, value in walk(self.document)
            if isinstance(value, stored.MissingValue) and at[0] != "environments"
        )
        for at in lacking:
            option = masker.option(at)
            if not (option and option.kind in unused):
                self.diagnostics.add(missing_option_error(at))
        self.model = replace(self.model, missing_options=lacking)

    def _read_files(self, warehouse_only: bool = False) -> bool:
        document = read_document(
            self.files.model_file(), MODEL_FILE, self.diagnostics, shows_values=not warehouse_only
        )
        if document is None:
            return False
        self.document = document
        if not warehouse_only:
            self._add_pipeline_files()
            self._add_layer_files()
        return True

    def _design(self) -> dict[str, Any]:
        """Whatever can be read of the files, where a published model withholds an option."""
        reader = _Reader(replace(self.files, stored=None), self.model.registry)
        if stored.withholds(self.files.stored or "") and self.files.get(MODEL_FILE):
            reader._read_files()
        return reader.document

    def _choose_environment(self, name: str | None, warehouse_only: bool) -> None:
        if not name:
            return
        environments = self.document.get("environments")
        environments = environments if isinstance(environments, dict) else {}
        with self.diagnostics.catching("environments"):
            name = names.resolve(name, environments, "environment")
            chosen = environments[name] if isinstance(environments[name], dict) else {}
            if warehouse_only:
                chosen = {k: v for k, v in chosen.items() if k == "warehouse"}
            for source in chosen.get("sources") or {}:
                with self.diagnostics.catching("environments", name, "sources", source):
                    names.resolve(source, self.document.get("sources") or {}, "source")
            sections = [] if warehouse_only else self._sections()
            overrides = {
                k: v for k, v in chosen.items() if k in (*Environment.model_fields, *sections)
            }
            self.document = _merged(self.document, overrides)
            for key in overrides.keys() & {"scripts", *sections}:  # Here, null takes away.
                if (value := self.document[key]) is None:
                    del self.document[key]
                elif isinstance(value, dict):
                    self.document[key] = {k: v for k, v in value.items() if v is not None}

    def _sections(self) -> list[str]:
        offered = self.model.registry.known_names("section")
        return [name for name in offered if name not in Settings.model_fields]

    def _add_pipeline_files(self) -> None:
        pipelines = self.document.get("pipelines") or {}
        if not isinstance(pipelines, dict):
            return
        for file in self._pipeline_files():
            if (found := self.files.get(file)) is None:
                self.diagnostics.error("This is not a file that can be read.", place=Place(file, 1))
                continue
            more = read_document(found, file, self.diagnostics) or {}
            if list(more) == ["pipelines"] and isinstance(more["pipelines"], dict | None):
                more = more["pipelines"] or {}
            for name, pipeline in more.items():
                if first := names.find(name, pipelines):
                    place = place_in(pipelines, (first,))
                    assert place
                    message = (
                        f"The pipeline '{name}' is already defined at {place.file}:{place.line}."
                    )
                    self.diagnostics.error(message, place=getattr(name, "place", None))
                else:
                    pipelines[name] = pipeline
        self.document["pipelines"] = pipelines

    def _pipeline_files(self) -> list[str]:
        """The file of a unified layer may lie among them."""
        layers = self.document.get("unified_layers")
        named = layers.values() if isinstance(layers, dict) else ()
        others = {Path(each) for each in named if isinstance(each, str)}
        with self.diagnostics.catching():
            return [file for file in self.files.pipeline_files() if Path(file) not in others]
        return []

    def _add_layer_files(self) -> None:
        layers = self.document.get("unified_layers")
        if not isinstance(layers, dict):
            return
        for name, file in [each for each in layers.items() if isinstance(each[1], str)]:
            found = self.files.get(file)
            read = None if found is None else read_document(found, str(file), self.diagnostics)
            if read is None:
                message = (
                    f"The file {file} {'does not exist' if found is None else 'cannot be read'}."
                )
                self.diagnostics.error(message, ("unified_layers",), getattr(name, "place", None))
                del layers[name]
            else:
                layers[name] = read

    def _read_settings(self) -> None:
        model, given = self.model, dict(self.document)
        sections, read_sections = self._sections(), {}
        for name in [name for name in sections if name in given]:
            options = given.pop(name)
            with self.diagnostics.catching(name):
                section = model.registry.get("section", name)
                options = {section.whole: options} if section.whole else options
                if read := self._options(section, options, (name,)):
                    read_sections[name] = read
        if isinstance(environments := given.get("environments"), dict):
            given["environments"] = {n: _without(e, sections) for n, e in environments.items()}
        settings = self._options(Settings, given, ())
        if settings is None:
            sound = {
                k: v
                for k, v in given.items()
                if not self.diagnostics.has_error_in(k) or k == "sources"
            }
            settings = self._options(Settings, sound, ()) or model.settings
        self.model = replace(model, settings=settings, sections=read_sections)

    def read_pipelines(self, written: Mapping[str, Any]) -> None:
        pipelines, origins = {}, {}
        for name, given in written.items():
            if pipeline := self._options(Pipeline, given, ("pipelines", name)):
                pipelines[name] = pipeline
                if pipeline.source and (found := self._origins(name, pipeline)):
                    origins[name] = found
        self.model = replace(self.model, pipelines=pipelines, origins=origins)

    def _origins(self, name: str, pipeline: Pipeline) -> dict[str, Source] | None:
        model, at = self.model, ("pipelines", name)
        with self.diagnostics.catching(*at, "source"):
            source = names.resolve(pipeline.source or "", model.settings.sources, "source")
            if not self.diagnostics.has_error_in("sources", source):
                given, parent = model.settings.sources[source], model.sources[source]
                return self._with_children(given, parent, pipeline.options, (*at, "options"))
        return None

    def _with_children(
        self, given: dict[str, Any], parent: Source, options: dict[str, Any], at: KeyPath
    ) -> dict[str, Source] | None:
        """Code → source, for the source and each of its children, with `options` over them."""
        origins = {
            parent.code or "": self._plugin("source", _merged(given, options), at)
            if options
            else parent
        }
        inherited = {key: value for key, value in given.items() if key != "children"}
        for code, overrides in parent.children.items():
            child = _merged(_merged(inherited, overrides or {}), options | {"code": code})
            origins[code] = self._plugin("source", child, (*at, "children", code))
        return origins if all(origins.values()) else None

    def _options(self, form: Any, given: Any, at: KeyPath) -> Any:
        make = partial(form.model_validate, given, context=self.reading)
        return self._noting_secrets(validated(make, at, self.reading, self.diagnostics))

    def _plugin(self, kind: str, given: Any, at: KeyPath) -> Any:
        make = partial(build, kind, given, self.reading)
        return self._noting_secrets(validated(make, at, self.reading, self.diagnostics))

    def _noting_secrets(self, options: Any) -> Any:
        for path, value in walk(options) if not isinstance(options, Settings) else ():
            if isinstance(value, SecretStr):
                self.model.secrets.add_credential(path, value.get_secret_value())
            elif isinstance(value, str):
                self.model.secrets.add_option(path, value)
        return options


def _merged(base: Any, overrides: Any) -> Any:
    """Mappings merge key by key, unless they name different types; anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    if overrides.get("type", base.get("type")) != base.get("type", overrides.get("type")):
        return overrides
    merged = dict(base)
    for key, value in overrides.items():
        same = key if key in base else names.find(key, base)
        if same and isinstance(value, dict):
            merged[same] = _merged(base[same], value)
        else:  # The override's own key stays, as it has the line that messages should name.
            merged.pop(same, None)
            merged[key] = value
    return merged


def _without(given: Any, keys: list[str]) -> Any:
    return {k: v for k, v in given.items() if k not in keys} if isinstance(given, dict) else given


def _overrides(
    model: Model, given: Mapping[str, object], diagnostics: Diagnostics
) -> dict[str, Parameter]:
    declared = {n: p for source in model.sources.values() for n, p in source.parameters.items()}
    declared |= model.parameters
    overrides = {}
    for name, value in given.items():
        with diagnostics.catching():
            name = names.resolve(name, declared, "parameter")
            old, text = declared[name], Value.of(value).text
            new = Value(text, quoted=old.data_type.kind == "text")
            try:
                if not old.data_type.compares_with(new.type):
                    old.data_type.value(text)
                overrides[name] = Parameter(value=new, type=old.type)
            except ValueError:
                expected = old.type or ("number" if old.data_type.is_number else old.data_type)
                raise ModelError(
                    f"The parameter '{name}' takes a {expected}, not '{text}'."
                ) from None
    return overrides
