"""Runs the `starloom` program in a process of its own, without paying for its imports each time.

A server process imports the program once, and each command is a fork of that server.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import starloom.__main__

STARLOOM = str(Path(sys.executable).with_name("starloom"))

_TIMEOUT_SECONDS = 120
# Python reads these variables as it starts, so a fork would not notice them.
_START_UP_VARIABLES = ("PYTHON", "LANG", "LC_", "TZ")


@cache
def fork_server():
    """The `multiprocessing` context whose processes start with the program imported."""
    from multiprocessing import forkserver  # Windows has none.

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.preloaded"])
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()
    return context


def run_starloom(arguments, folder, env):
    """Returns a `CompletedProcess`. The variables in `env` are added to those of the test."""
    if os.name != "posix" or any(name.startswith(_START_UP_VARIABLES) for name in env):
        return start_starloom(arguments, folder, env)
    command = [STARLOOM, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as name:
        out, err = Path(name, "out"), Path(name, "err")
        given = (command, folder, os.environ | env, out, err)
        process = fork_server().Process(target=_main, args=given)
        process.start()
        try:
            process.join(_TIMEOUT_SECONDS)
            if process.is_alive():
                raise subprocess.TimeoutExpired(command, _TIMEOUT_SECONDS)
        finally:
            process.kill()
            process.join()
        printed = [file.read_text(encoding="utf-8") for file in (out, err)]
    return subprocess.CompletedProcess(command, process.exitcode, *printed)


def start_starloom(arguments, folder, env):
    """Does the same in a new interpreter, for tests that are about how the program starts."""
    return subprocess.run(
        [STARLOOM, *arguments],
        cwd=folder,
        env=os.environ | env,
        capture_output=True,
        encoding="utf-8",
        timeout=_TIMEOUT_SECONDS,
    )


def _main(command, folder, env, out, err):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for stream, path in ((sys.stdout, out), (sys.stderr, err)):
        with path.open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = command
    starloom.__main__.main()
