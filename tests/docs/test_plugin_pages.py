"""The tutorial is the package in docs/examples/, and the reference has all that is public."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module

import pytest

import starloom
from docs import plugin_reference
from starloom.plugin.hooks import Hooks

from support.distributions import install
from support.repository import ROOT

pytestmark = pytest.mark.extended

PACKAGE = ROOT / "docs/examples/fixed-width"
TUTORIAL = (ROOT / "docs/plugin-tutorial.md").read_text()


@pytest.mark.quick
def test_the_tutorial_shows_every_file_of_its_package():
    shown = re.findall(r"^```\w+ (\S+)\n(.*?)^```", TUTORIAL, re.DOTALL | re.MULTILINE)
    files = [p for end in ("py", "toml", "yaml", "dat") for p in PACKAGE.rglob(f"*.{end}")]
    assert dict(shown) == {p.relative_to(PACKAGE).as_posix(): p.read_text() for p in files}


def test_the_package_passes_its_tests_and_prints_what_the_tutorial_shows(bench):
    shutil.copytree(PACKAGE, bench.folder, dirs_exist_ok=True)
    install(PACKAGE, site := bench.folder / "site")
    path = {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=bench.folder, env=os.environ | path, check=True
    )
    commands = re.findall(r"^\$ starloom (.*)\n((?:[^$`].*\n)*)", TUTORIAL, re.MULTILINE)
    assert commands
    for command, shown in commands:
        finished = bench.cli(*shlex.split(command), **path)
        assert (finished.returncode, finished.stdout) == (0, shown), finished.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["source", "step", "calculation", "target"])
def test_the_plugin_of_a_how_to_page_passes_its_tests(kind, tmp_path):
    page = (ROOT / f"docs/howto-{kind}.md").read_text()
    for name, code in re.findall(r"^```python (\S+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        (tmp_path / name).write_text(code)
    subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, check=True)


def test_the_reference_is_current_and_complete():
    text = plugin_reference.PAGE.read_text()
    assert text == plugin_reference.page(), "Run `make docs`."
    hooks = [name for name in vars(Hooks) if name.startswith("starloom_")]
    assert [name for name in hooks if f"| `{name}(" not in text] == []
    modules = re.findall(r"`([\w.]+)`", starloom.__doc__)
    public = set(starloom.__all__)
    for module in modules:
        public |= {f"{module}.{name}" for name in import_module(f"starloom.{module}").__all__}
    assert set(re.findall(r"^### `([\w.]+)`", text, re.MULTILINE)) == public


@pytest.mark.quick
def test_every_name_and_member_in_the_reference_has_a_description():
    assert [entry.title for entry in plugin_reference.entries() if not entry.doc] == []
    rows = [line for line in plugin_reference.page().splitlines() if line.startswith("| `")]
    assert rows
    assert [row for row in rows if re.search(r"\| *\|$", row)] == []


@pytest.mark.quick
def test_every_name_in_the_reference_is_listed_under_a_task():
    assert f"## {plugin_reference.NO_TASK}" not in plugin_reference.page()
