"""Folders to work in, and a virtual environment for each peer, below .bench/."""

import shutil
import subprocess
import sys
from pathlib import Path

WORK = Path(__file__).parents[2] / ".bench"
RELEASE = "dcaff7ea677d60a79e53f17eb1cd46a21ff5a149"
BIN = Path(sys.executable).parent


def fresh(name):
    folder = WORK / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def released_starloom():
    """The program of the released commit, which is installed from this repository's history."""
    folder = WORK / "release"
    if not folder.exists():
        git = ["git", "-c", "advice.detachedHead=false"]
        subprocess.run([*git, "clone", "-q", "--no-checkout", WORK.parent, folder], check=True)
        subprocess.run([*git, "checkout", "-q", RELEASE], cwd=folder, check=True)
    subprocess.run(["make", "-s", ".venv/installed"], cwd=folder, stdout=sys.stderr, check=True)
    return folder / ".venv/bin/starloom"


def python_with(requirements):
    """The Python of an environment named as the folder of this requirements file."""
    folder = WORK / "venvs" / requirements.parent.name
    installed = folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        uv = [BIN / "uv", "-q", "--no-config"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        install = ["pip", "install", "--compile-bytecode", "--python", folder, "-r", requirements]
        subprocess.run([*uv, *install], check=True)
        installed.write_text(requirements.read_text())
    return folder / "bin/python"
