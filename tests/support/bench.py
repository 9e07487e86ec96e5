"""A model folder to write files into, run and query."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb

import starloom

STARLOOM = str(Path(sys.executable).with_name("starloom"))


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.plugins = []

    def write(self, name, content):
        """Text is dedented, and written with the line ends that it has."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
        return path

    def model(self, text=None, **sections):
        """Write starloom.yaml from YAML text, or from Python values."""
        self.write("starloom.yaml", text or json.dumps(sections, indent=1, ensure_ascii=False))

    def table(self, source, table, **pipeline):
        """A model with one source, and one pipeline named T."""
        self.model(
            sources={"s": source}, pipelines={"T": {"source": "s", "table": table, **pipeline}}
        )

    @property
    def project(self):
        return starloom.load(self.folder, plugins=self.plugins)

    def run(self, *pipelines, **options):
        """A run that must succeed."""
        result = self.project.run(*pipelines, **options)
        assert result.status == "ok", "\n".join(map(str, result.errors))
        return result

    def fail(self, category, *pipelines, **options):
        """The text of the one error of a run that must fail, and leave the warehouse as it was."""
        before = self.stored_bytes()
        result = self.project.run(*pipelines, **options)
        assert result.status == "failed", "The run succeeded."
        assert [error.category for error in result.errors] == [category], result.errors
        assert self.stored_bytes() == before
        return str(result.errors[0])

    def errors(self):
        return [str(each) for each in self.project.validate() if each.severity == "error"]

    def query(self, sql):
        """Rows as tuples, read by DuckDB itself and not through Starloom."""
        with duckdb.connect(self.folder / "starloom.duckdb", read_only=True) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            return connection.execute(sql).fetchall()

    def rows(self, pipeline="T", columns="*"):
        """A result's rows, sorted by all its columns."""
        return self.query(f"SELECT {columns} FROM warehouse.{_quoted(pipeline)} ORDER BY ALL")

    def types(self, pipeline="T"):
        """Column → DuckDB's name for its type."""
        return dict(row[:2] for row in self.query(f"DESCRIBE warehouse.{_quoted(pipeline)}"))

    def cli(self, *arguments, **env):
        return subprocess.run(
            [STARLOOM, *arguments],
            cwd=self.folder,
            env=os.environ | env,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def stored_bytes(self):
        path = self.folder / "starloom.duckdb"
        return path.read_bytes() if path.exists() else None


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'
