"""What reaches a pipe, and the shell, on any system."""

import json
import os
import subprocess
import sys

import pytest

from starloom import EnvironmentFailure, names
from starloom.cli.output import redirected

from support.holding import held
from support.processes import STARLOOM

pytestmark = pytest.mark.extended

CITY = "東京"
# What a pipe gets by default on a Western Windows.
CODE_PAGE = {} if os.name == "nt" else {"PYTHONIOENCODING": "cp1252"}


def piped(bench, *arguments):
    command, environment = [STARLOOM, *arguments], os.environ | CODE_PAGE
    finished = subprocess.run(command, cwd=bench.folder, env=environment, capture_output=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.decode(), finished.stderr.decode()


@pytest.fixture
def cities(bench):
    bench.folder /= f"{CITY} & Zoë"
    bench.write(f"{CITY}.csv", f'city\n"{CITY}\nJapan"\n')
    table = {"source": "s", "table": f"{CITY}.csv"}
    bench.model(sources={"s": {"type": "csv"}}, pipelines={CITY: table})
    return bench


def test_piped_output_is_utf8_with_its_line_ends_unchanged(cities):
    assert f"load      {CITY}: loaded" in piped(cities, "run")[1]
    query = ["query", f"from warehouse.{CITY} select city"]
    assert piped(cities, *query, "--format", "csv")[0] == f'city\n"{CITY}\nJapan"\n'
    assert json.loads(piped(cities, *query, "--json")[0]) == [{"city": f"{CITY}\nJapan"}]
    assert CITY in piped(cities, *query)[0]


def test_a_pipe_that_is_closed_early_gives_no_traceback(cities):
    cities.run()
    command = [STARLOOM, "query", "from range(1000000)", "--format", "csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cities.folder, **pipes) as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_file_that_is_open_in_excel_stays_and_is_named(tmp_path):
    (file := tmp_path / "sales.csv").write_text("old")
    refused = pytest.raises(EnvironmentFailure, match=r"sales\.csv: .* close it there")
    with held(file), refused, redirected(file):
        print("new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.quick
def test_a_command_in_a_message_can_be_typed_into_the_shell():
    words = ["Sales Lines", "it's", 'a "b"', "R&D", r"C:\my models\shop", r"docs\examples", ""]
    program = [sys.executable, "-c", "import sys; print(ascii(sys.argv[1:]))"]
    printed = subprocess.check_output(names.command(*program, *words), shell=True, text=True)
    assert printed.strip() == ascii(words)
