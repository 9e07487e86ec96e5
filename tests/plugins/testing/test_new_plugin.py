"""`starloom plugins new`. That its packages work is in end_to_end/test_third_party.py."""

import subprocess
import sys
import tomllib

import pytest

from starloom import ModelError
from starloom_scaffold.scaffold import Kind, Scaffold, core_requirement

pytestmark = pytest.mark.extended


def test_it_writes_a_package_and_says_what_comes_next(bench):
    finished = bench.cli("plugins", "new", "fixed-width", "--kind", "source")
    assert finished.stdout.splitlines()[:2] == ["cd fixed-width", "pip install -e '.[test]'"]
    folder = bench.folder / "fixed-width"
    assert sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()) == [
        ".gitignore",
        "README.md",
        "example/starloom.yaml",
        "pyproject.toml",
        "src/starloom_fixed_width/__init__.py",
        "src/starloom_fixed_width/source.py",
        "tests/test_fixed_width.py",
    ]
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["name"] == "starloom-fixed-width"


def test_it_never_overwrites(bench):
    mine = bench.write("my work/README.md", "Mine")
    for taken in ("my work", "my work/README.md"):
        finished = bench.cli("plugins", "new", "acme", "--kind", "step", "--to", taken)
        assert finished.returncode == 2
        assert "exists already" in finished.stderr
    assert [p.read_text() for p in mine.parent.iterdir()] == ["Mine"]
    mine.unlink()
    finished = bench.cli("plugins", "new", "acme", "--kind", "step", "--to", "my work")
    assert finished.stdout.startswith("cd 'my work'\n")


@pytest.mark.quick
@pytest.mark.parametrize("name", ["", "Acme", "1c", "a b", "../a", "a__b", "a-", "zoë", "a" * 31])
def test_a_bad_name_is_refused(name):
    with pytest.raises(ModelError, match="cannot name a plugin"):
        Scaffold.named(name, Kind.step)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("csv", "a source of starloom-csv"),
        ("row-number", "a calculation of starloom-calculations"),
        ("starloom-unnest", "a step of starloom-relational"),
        ("core", "a plugin starloom-core"),
    ],
)
def test_a_taken_name_is_refused(name, owner):
    with pytest.raises(ModelError, match=owner):
        Scaffold.named(name, Kind.step)


@pytest.mark.quick
def test_every_kind_is_ruff_clean_with_the_longest_name(tmp_path):
    for kind in Kind:
        Scaffold("a" * 30, kind).write(tmp_path / kind)
    for command in (["check", "--select", "B,E,F,I,PT,RUF,SIM,UP,W"], ["format", "--diff"]):
        ruff = subprocess.run([sys.executable, "-m", "ruff", *command], cwd=tmp_path)
        assert ruff.returncode == 0


@pytest.mark.quick
@pytest.mark.parametrize(
    ("core", "wanted"),
    [("0.1.0", ">=0.1.0,<0.2"), ("0.9.3+local", ">=0.9.3,<0.10"), ("1.4.2", ">=1.4.2,<2")],
)
def test_it_needs_a_compatible_core(core, wanted):
    assert core_requirement(core) == f"starloom-core{wanted}"
