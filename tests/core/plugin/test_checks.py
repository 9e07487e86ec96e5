"""A mistake in a plugin is named as one, and leaves other models working."""

import sys
import warnings
from types import SimpleNamespace
from typing import Literal

import pytest
import typer
from pydantic import Field

import starloom
from starloom import Calculation, Section, SemanticTarget, Solution, Source, Step, Warehouse
from starloom.plugin import discovery
from starloom.plugin.registry import KINDS, Registry
from starloom_csv import starloom_sources

pytestmark = pytest.mark.extended

(Csv,) = starloom_sources()
READS = {"tables": lambda self: [], "read": lambda self, request: []}


def made(base, annotations=(), **members):
    with warnings.catch_warnings(action="ignore"):  # pydantic has its own word on some of these.
        body = {"__module__": __name__, "__annotations__": dict(annotations), "type": "mine"}
        body = {name: value for name, value in (body | members).items() if value is not ...}
        return type(base)("Mine", (base,), body)


def acme(marker=starloom.hookimpl, **returned):
    def hook(value):
        return marker(lambda: value)

    return SimpleNamespace(__name__="acme", **{name: hook(each) for name, each in returned.items()})


def problems(plugin):
    registry = Registry([plugin])
    return [*registry.clashes(), *registry.failure_messages()]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("kind", "offered", "fault"),
    [
        ("step", made(Source, **READS), "It is not a subclass of starloom.Step."),
        ("step", made(Step)(), "It is not a class."),
        ("step", made(Step, type=...), "no `type` of its own"),
        ("step", made(Step, {"type": str}), "no `type` of its own"),
        ("source", made(Csv, type=...), "no `type` of its own"),
        ("section", made(Section, type=...), "no `type` of its own"),
        ("step", made(Step, {"key": str}), "`key` has another meaning"),
        ("step", made(Step, {"filter": str}), "`filter` has another meaning"),
        ("step", made(Step, {"by": list[str]}, by=Field(alias="key")), "`key` has another meaning"),
        ("source", made(Csv, {"path": list[str]}), "`path` has another meaning"),
        ("source", made(Source, {"folder": str}, **READS), "`folder` hides Source.folder"),
        ("step", made(Step, {"uses": str}), "`uses` hides Step.uses"),
        ("step", made(Step, reach="rows"), "`reach` cannot be 'rows'. Did you mean 'row'?"),
        ("step", made(Step, {"reach": str}, reach="rows"), "`reach` cannot be 'rows'"),
        ("calculation", made(Calculation, reach=True), "`reach` is True, but must be a string"),
        ("source", made(Csv, pushes_down={"filters"}), "Did you mean 'filter'?"),
        ("source", made(Csv, suffixes=".dat"), "must be a tuple of strings"),
        ("source", made(Csv, sparse="no"), "must be True or False"),
        ("section", made(Section, whole="teams"), "`whole` cannot be 'teams'"),
        ("warehouse", made(Warehouse, capabilities={}), "must be a Capabilities"),
        ("solution", made(Solution, modules=["a"]), "must be a mapping"),
        ("source", made(Source), "It does not implement 'read', 'tables'."),
        ("step", made(starloom.ExternalLookup), "It does not implement 'adds', 'service'."),
        ("calculation", made(Calculation), "It does not implement 'build'."),
        ("warehouse", made(Warehouse), "It does not implement 'begin', 'connect', 'location'."),
        ("semantic target", made(SemanticTarget), "It does not implement 'export'."),
        ("solution", made(Solution), "It does not implement 'files'."),
    ],
)
def test_a_faulty_class_is_named_with_its_package(kind, offered, fault):
    (message,) = problems(acme(**{f"starloom_{kind.replace(' ', '_')}s": [offered]}))
    assert message.startswith(f"The {kind} Mine of the plugin acme cannot be used. ")
    assert fault in message


@pytest.mark.quick
@pytest.mark.parametrize(
    ("plugin", "fault"),
    [
        (acme(starloom_steps=None), "its hook starloom_steps returns None, but must return a list"),
        (acme(starloom_steps=made(Step)), "but must return a list"),
        (acme(starloom_step=[]), "no hook 'starloom_step'. Did you mean 'starloom_steps'?"),
        (acme(lambda hook: hook, starloom_steps=[]), "not marked with @starloom.hookimpl"),
        (acme(starloom_commands=[typer.Typer()]), "a Typer group that has a name"),
        (acme(starloom_commands=["hello"]), "A command is a function"),
        (acme(starloom_steps=[made(Step), made(Step)]), "offers the step 'mine' twice"),
    ],
)
def test_a_faulty_hook_is_named_with_its_package(plugin, fault):
    (message,) = problems(plugin)
    assert "plugin acme" in message
    assert fault in message


@pytest.mark.quick
def test_a_wrapper_is_refused():
    @starloom.hookimpl(wrapper=True)
    def starloom_steps():
        return (yield)

    (message,) = problems(SimpleNamespace(starloom_steps=starloom_steps))
    assert "is a wrapper" in message


@pytest.mark.quick
@pytest.mark.parametrize(
    "step",
    [
        made(Step, {"name": str, "drop": list[str]}, drop=["tmp"]),
        made(Step, {"name": Literal["a", "b"], "schema": str, "copy": bool}),
        made(Step, reach=property(lambda self: "row")),
        made(made(Step), type=...),
    ],
)
def test_what_keeps_the_meaning_passes(step):
    assert problems(acme(starloom_steps=iter([step]))) == []


@pytest.mark.quick
def test_our_own_types_pass():
    registry = Registry()
    assert all(registry.offers(kind) for kind in KINDS)
    assert registry.failure_messages() == []


def test_a_fault_stops_only_the_model_that_uses_the_type(bench):
    faulty = [made(Step, type=...), made(Step, reach="rows"), made(Source, type="union", **READS)]
    bench.plugins.append(acme(starloom_steps=faulty, starloom_sections=[made(Section, whole="x")]))
    pipeline = {"sql": "SELECT 1 AS n", "steps": {"rename": {"n": "m"}}}
    bench.model(pipelines={"T": pipeline})
    bench.run()
    assert bench.rows() == [(1,)]
    assert Registry(bench.plugins).get("step", "union").__module__.startswith("starloom_relational")
    bench.model(pipelines={"T": pipeline | {"steps": {"type": "mine"}}})
    assert "The step Mine of the plugin acme cannot be used. Its `reach`" in bench.errors()[0]
    bench.model(pipelines={"T": pipeline}, mine={})
    assert "The section Mine of the plugin acme cannot be used." in bench.errors()[0]


@pytest.fixture
def uninstall(monkeypatch):
    def without(distribution, keep_catalog):
        plugins, catalog = discovery.installed()
        left = tuple(each for each in plugins if each.distribution != distribution)
        monkeypatch.setattr(discovery, "installed", lambda: (left, catalog if keep_catalog else ()))

    return without


STEP = {"calculations": {"r": {"type": "row_number"}}}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("distribution", "model", "without_catalog"),
    [
        ("starloom-csv", {"sources": {"s": {"type": "csv"}}}, "Install the plugin that does"),
        ("starloom-scheduler", {"schedules": {}}, "If a plugin adds it, install that"),
        (
            "starloom-calculations",
            {"pipelines": {"T": {"sql": "SELECT 1 AS n", "steps": STEP}}},
            "Install the plugin that does",
        ),
    ],
)
def test_a_missing_package_is_named(bench, uninstall, distribution, model, without_catalog):
    bench.model(**{"pipelines": {"T": {"sql": "SELECT 1 AS n"}}} | model)
    uninstall(distribution, keep_catalog=True)
    assert f"Install {distribution}." in bench.errors()[0]
    uninstall(distribution, keep_catalog=False)
    assert without_catalog in bench.errors()[0]


def test_plugins_are_searched_for_once_until_the_path_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_modified", lambda folder: 0)  # Other tests write bytecode.
    first = discovery.installed()
    assert discovery.installed() is first
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[starloom]\nacme = acme\n")
    monkeypatch.setitem(sys.modules, "acme", acme(starloom_steps=[made(Step)]))
    monkeypatch.syspath_prepend(tmp_path)
    assert "mine" in starloom.offered("step")


@pytest.mark.quick
def test_a_kind_may_be_spelt_as_in_its_hook():
    assert "tabular" in starloom.offered("semantic_target")
