"""A model folder to write files into, run and query."""

import json
import shutil
import textwrap
import threading
from collections import Counter
from contextlib import contextmanager
from functools import lru_cache

import duckdb
from sqlglot import exp

import starloom

from support.databases import copy_database
from support.mirrors import mirror, stored_state
from support.processes import run_starloom


class Bench:
    def __init__(self, folder, warehouse=None):
        """`warehouse` has the options of one that is to stand in for the default."""
        self.warehouse = warehouse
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
        if self.warehouse and text:
            text = f"{textwrap.dedent(text)}\nwarehouse: {json.dumps(self.warehouse)}\n"
        elif self.warehouse:
            sections["warehouse"] = self.warehouse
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
        """Rows as tuples, read by DuckDB itself: from its file, or from a copy of the tables."""
        with self._reading(sql) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            return connection.execute(sql).fetchall()

    def connect(self, sql=None):
        """With `sql`, only the tables that it names need be there."""
        if self.warehouse:
            return mirror(self.warehouse, sql)
        return duckdb.connect(self.folder / "starloom.duckdb", read_only=True)

    def _reading(self, sql=None):
        if self.warehouse:
            return mirror(self.warehouse, sql)
        return _attached(self.folder / "starloom.duckdb")

    def rows(self, pipeline="T", columns="*"):
        """A result's rows, sorted by all its columns."""
        return self.query(f"SELECT {columns} FROM warehouse.{_quoted(pipeline)} ORDER BY ALL")

    def contents(self):
        """Each result's columns, types and rows."""
        names = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'warehouse'"
        with self._reading() as connection:
            found = connection.execute(names).fetchall()
            tables = {name: connection.table(f"warehouse.{_quoted(name)}") for (name,) in found}
            return {n: (t.columns, t.types, Counter(t.fetchall())) for n, t in tables.items()}

    def copy(self):
        """A bench with no model, and a copy of this one's warehouse."""
        (folder := self.folder / "copy").mkdir(exist_ok=True)
        if self.warehouse:
            return Bench(folder, {"type": "postgres", "url": copy_database(self.warehouse["url"])})
        shutil.copy(self.folder / "starloom.duckdb", folder)
        return Bench(folder)

    def types(self, pipeline="T"):
        """Column → DuckDB's name for its type."""
        return dict(row[:2] for row in self.query(f"DESCRIBE warehouse.{_quoted(pipeline)}"))

    def cli(self, *arguments, **env):
        return run_starloom(arguments, self.folder, env)

    def stored_bytes(self):
        if self.warehouse:
            return stored_state(self.warehouse)
        path = self.folder / "starloom.duckdb"
        return path.read_bytes() if path.exists() else None


@contextmanager
def _attached(file):
    """Attaching a file to a running DuckDB is several times quicker than starting a new one."""
    engine = _engine_of(threading.current_thread())
    engine.execute(f"ATTACH {exp.Literal.string(file).sql('duckdb')} AS starloom (READ_ONLY)")
    try:
        with engine.cursor() as connection:
            connection.execute("USE starloom")
            yield connection
    finally:
        engine.execute("DETACH starloom")


@lru_cache(maxsize=2)
def _engine_of(thread):
    return duckdb.connect(config={"threads": 1})


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'
