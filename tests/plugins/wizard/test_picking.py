import json
import os
import pty
import select
import subprocess

import pytest

from starloom import ModelError

from support.processes import STARLOOM

pytestmark = pytest.mark.extended


@pytest.fixture(autouse=True)
def tables(wizard):
    wizard.files(**dict.fromkeys(["apples", "beans", "cherries", "dates", "eggs"], "id\n1\n"))


def read_until(terminal, text):
    shown = ""
    while text not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096).decode()
    return shown


def test_on_a_terminal_the_user_picks(wizard):
    terminal, line = pty.openpty()
    command = [STARLOOM, "init", "model", "--from", "data"]
    with subprocess.Popen(command, stdin=line, stdout=line, stderr=line) as process:
        try:
            assert "3  cherries" in read_until(terminal, "[all]")
            os.write(terminal, b"bens\n")
            assert "Did you mean 'beans'?" in read_until(terminal, "[all]")
            os.write(terminal, b"1, 3-4\n")
            read_until(terminal, "Next:")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(terminal)
            os.close(line)
    assert list(wizard.pipelines) == ["apples", "cherries", "dates"]


def test_globs_pick_and_refresh_respects_the_choice(wizard):
    wizard.init("data", "--table", "*LES", "--table", "eggs.csv")
    assert list(wizard.pipelines) == ["apples", "eggs"]
    wizard.files(figs="id\n1\n")
    drift = json.loads(wizard.command("refresh", "--model", "model", "--json").out)
    assert [change["pipeline"] for change in drift["changes"]] == ["figs"]


@pytest.mark.quick
def test_a_glob_must_match(wizard):
    with pytest.raises(ModelError, match=r"no table 'aples'\. Did you mean 'apples'"):
        wizard.init("data", "--table", "eggs", "--table", "aples")
