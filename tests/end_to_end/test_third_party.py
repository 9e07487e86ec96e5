"""Other people's plugins, installed with pip outside the checkout, in one new environment."""

import json
import shutil
import subprocess
import sys

import pytest

from support.repository import MEMBERS, ROOT

NEEDED = ("core", "duckdb", "files", "portable", "reporting", "testing")
KINDS = {"shop": "source", "tidy": "step", "initial": "calculation", "listing": "semantic-target"}
MODEL = """
sources:
  shop: {type: shop, api_key: open-sesame}
pipelines:
  Customers:
    source: shop
    table: customers
    steps:
      - calculations: {Name: "lower(Name) || '   end '"}
      - type: tidy
        columns: Name
        calculations: {Letter: {type: initial, column: Name}}
    measures: {Buyers: count(*)}
semantic: [{type: listing}]
"""


@pytest.mark.slow
def test_generated_plugins_and_the_tutorials_wheel(tmp_path):
    def call(program, *arguments):
        command = [tmp_path / "venv/bin" / program, *arguments]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    def rows(model, query):
        call("starloom", "run", "--model", model)
        return call("starloom", "query", "--model", model, "--format", "csv", query).split("\n")

    # uv fills the environment in a fraction of pip's time; test_installing.py has pip do that.
    uv, python = [sys.executable, "-m", "uv", "-q"], ["-p", tmp_path / "venv"]
    ours = [member for member in MEMBERS if member.name in NEEDED]
    subprocess.run([*uv, "venv", "-p", sys.executable, tmp_path / "venv"], check=True)
    install = [*uv, "pip", "install", *python, "--no-sources", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, *ours, "pip", "pytest", "hatchling"], cwd=tmp_path, check=True)
    assert str(tmp_path) in call("python", "-c", "import starloom; print(starloom.__file__)")

    for name, kind in KINDS.items():
        call("starloom", "plugins", "new", name, "--kind", kind)
    shutil.copytree(ROOT / "docs/examples/fixed-width", tmp_path / "tutorial")
    offline = ["--no-index", "--no-build-isolation"]
    call("pip", "wheel", *offline, "--no-deps", "--wheel-dir", "dist", "./tutorial")
    wheel = "dist/starloom_fixed_width-1.0.0-py3-none-any.whl"
    call("pip", "install", *offline, wheel, *(f"./{name}[test]" for name in KINDS))
    assert "skipped" not in call("pytest", "-q", *KINDS)

    (tmp_path / "starloom.yaml").write_text(MODEL)
    found = rows(".", "SELECT Name, Letter FROM warehouse.Customers ORDER BY Id")
    assert found[1:5] == ["north end,N", "south end,S", "east end,E", "west end,W"]
    catalogue = json.loads((tmp_path / "out/listing/catalogue.json").read_text())
    assert catalogue["measures"] == {"Buyers": ["count", "Customers", None]}
    assert rows("tutorial/example", "SELECT sum(Amount) FROM warehouse.Payments")[1] == "200.75"
