"""A plugin is loaded only by a core that it says it is built for."""

import json
import sys
from importlib.metadata import version
from types import ModuleType

import pytest

from starloom.plugin.registry import Registry
from starloom_scaffold.scaffold import Kind, Scaffold, core_requirement

from support.distributions import install

pytestmark = pytest.mark.extended

CORE = version("starloom-core")


def install_for(folder, requirement):
    Scaffold("acme", Kind.step).write(package := folder / "acme")
    project = package / "pyproject.toml"
    project.write_text(project.read_text().replace(core_requirement(CORE), requirement))
    install(package, folder / "site")
    return folder / "site"


def test_the_commands_refuse_it_and_name_both_versions(bench):
    site = install_for(bench.folder, "starloom-core>=98.2")
    bench.write("site/starloom_acme/__init__.py", "raise SystemExit('It was imported.')")
    refusal = (
        "The plugin starloom-acme failed to load: its version 0.1.0 is built for "
        f"starloom-core>=98.2, and this is starloom-core {CORE}."
    )
    listing = json.loads(bench.cli("plugins", "--json", PYTHONPATH=str(site)).stdout)
    assert "starloom-acme" not in [each["name"] for each in listing["plugins"]]
    assert refusal in listing["problems"][0]

    bench.model(pipelines={"T": {"sql": "SELECT 1 AS n"}})
    for model, code in [("acme/example", 2), (".", 0)]:
        finished = bench.cli("run", "--model", model, PYTHONPATH=str(site))
        assert finished.returncode == code
        assert refusal in finished.stderr


@pytest.mark.quick
@pytest.mark.parametrize(
    ("requirement", "is_refused"),
    [
        ("starloom-core", False),
        (f"starloom-core~={CORE}", False),
        ("starloom-core<0.0.1", True),
        ("Starloom_Core (>=98)", True),
        ("starloom-core>=98; python_version < '3'", False),
        ("starloom-core>=98; extra == 'next'", False),
        ("starloom-core-tools>=98", False),
    ],
)
def test_only_a_requirement_of_the_core_that_applies_counts(
    tmp_path, monkeypatch, requirement, is_refused
):
    site = install_for(tmp_path, requirement)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setitem(sys.modules, "starloom_acme", ModuleType("starloom_acme"))
    assert ("starloom-acme" in Registry().failures) == is_refused
