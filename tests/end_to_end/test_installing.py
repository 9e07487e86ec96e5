"""Starloom as users get it: with pip, outside the checkout."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.repository import MEMBERS, ROOT

SALES = 'select count(*) as lines from warehouse."Sales"'


def call(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)


def succeed(*command, cwd=None):
    finished = call(*command, cwd=cwd)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture
def programs(tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin"


@pytest.fixture
def example(tmp_path):
    ignore = shutil.ignore_patterns("*.duckdb*", ".starloom")
    return Path(
        shutil.copytree(ROOT / "docs/examples/trading", tmp_path / "trading", ignore=ignore)
    )


def assert_runs(programs, example):
    succeed(programs / "starloom", "run", cwd=example)
    assert json.loads(succeed(programs / "starloom", "query", SALES, "--json", cwd=example)) == [
        {"lines": 85}
    ]


@pytest.mark.slow
def test_from_a_git_url(programs, example):
    succeed(programs / "pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
    assert_runs(programs, example)


@pytest.mark.slow
def test_from_wheels_and_then_without_plugins(programs, example, tmp_path):
    succeed("make", "dist", f"DIST={tmp_path / 'wheels'}", cwd=ROOT)
    wheels = list((tmp_path / "wheels").glob("*.whl"))
    assert len(wheels) == len(MEMBERS) + 1
    meta = next(wheel for wheel in wheels if wheel.name.startswith("starloom-"))
    succeed(programs / "pip", "install", "--no-compile", "--find-links", tmp_path / "wheels", meta)
    assert_runs(programs, example)

    others = [f"starloom-{m.name}" for m in MEMBERS if m.name not in ("core", "duckdb")]
    succeed(programs / "pip", "uninstall", "--yes", *others)
    finished = call(programs / "starloom", "run", cwd=example)
    assert finished.returncode == 2
    assert "Install starloom-csv" in finished.stderr
    assert "Install starloom-relational" in finished.stderr
    assert "starloom-duckdb" in succeed(programs / "starloom", "plugins")


def test_all_distributions_have_one_version():
    projects = [
        tomllib.loads((m / "pyproject.toml").read_text())["project"] for m in [ROOT, *MEMBERS]
    ]
    (version,) = {project["version"] for project in projects}
    for project in projects[2:]:
        assert f"starloom-core=={version}" in project["dependencies"]


def test_the_catalog_names_the_distribution_of_every_type_that_a_model_can_name(bench):
    catalog = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    offered = {
        f"{kind.replace(' ', '_')}.{name}": plugin["name"].replace("-", "_")
        for plugin in json.loads(bench.cli("plugins", "--json").stdout)["plugins"]
        for kind in ("source", "step", "calculation", "warehouse", "semantic target", "section")
        for name in plugin["offers"].get(kind, [])
        if name != "basic"
    }
    assert {
        key: value.partition(":")[0] for key, value in catalog["starloom.catalog"].items()
    } == offered
