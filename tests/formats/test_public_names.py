"""A program or a plugin that follows the first release's manual still finds every name."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from pkgutil import resolve_name

import pytest

from support.distributions import install

HERE = Path(__file__).parent


def has_member(thing, name):
    """A field without a default is only an annotation."""
    bases = getattr(thing, "__mro__", ())
    return hasattr(thing, name) or any(name in vars(b).get("__annotations__", ()) for b in bases)


def test_every_name_and_member_is_still_there():
    lines = (HERE / "public-names-1.txt").read_text().splitlines()[1:]
    assert len(lines) > 100
    missing = []
    for name, *members in map(str.split, lines):
        thing = resolve_name(name)
        missing += [f"{name}.{each}" for each in members if not has_member(thing, each)]
    assert missing == []


@pytest.mark.slow
def test_the_tutorials_plugin_runs_unchanged(bench):
    zipfile.ZipFile(HERE / "tutorial-plugin-1.zip").extractall(bench.folder)
    install(bench.folder, site := bench.folder / "site")
    path = {"PYTHONPATH": str(site)}
    tests = [sys.executable, "-m", "pytest", "tests"]
    subprocess.run(tests, cwd=bench.folder, env=os.environ | path, check=True)
    assert bench.cli("run", "--model", "example", **path).returncode == 0
    total = "SELECT sum(Amount) AS total FROM warehouse.Payments"
    found = bench.cli("query", "--model", "example", "--format", "csv", total, **path)
    assert found.stdout.split() == ["total", "200.75"]
