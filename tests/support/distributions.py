"""Packages, as pip would leave them in a folder on the path."""

import shutil
import tomllib
from unittest import mock

from starloom.plugin import discovery


def install(package, site):
    """It takes no network, as nothing is built or fetched."""
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    shutil.copytree(package / "src", site, dirs_exist_ok=True)
    info = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    info.mkdir()
    needs = "".join(f"Requires-Dist: {each}\n" for each in project["dependencies"])
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n{needs}"
    )
    points = "".join(f"{k} = {v}\n" for k, v in project["entry-points"]["starloom"].items())
    (info / "entry_points.txt").write_text(f"[starloom]\n{points}")


def uninstalled(distribution):
    """In the `with` block, this process does not find the distribution's plugin."""
    plugins, catalog = discovery.installed()
    left = tuple(each for each in plugins if each.distribution != distribution)
    return mock.patch.object(discovery, "installed", return_value=(left, catalog))
