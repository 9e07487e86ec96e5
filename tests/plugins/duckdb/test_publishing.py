"""All or nothing, beside other programs that have the file open."""

import subprocess
import sys
from contextlib import contextmanager

import duckdb
import pytest

from starloom import EnvironmentFailure

pytestmark = pytest.mark.extended

CSV = {"type": "csv"}
CLIENT = """
import duckdb, sys
connection = duckdb.connect("starloom.duckdb", read_only=sys.argv[1] == "read")
print("ready", flush=True)
for line in sys.stdin:
    print(connection.execute(line).fetchall(), flush=True)
"""


@pytest.fixture
def published(bench):
    bench.write("t.csv", "id\n1\n")
    bench.table(CSV, "t.csv", key="id", steps={"calculations": {"x": "id * 2"}})
    bench.run()
    bench.write("t.csv", "id\n1\n2\n")
    return bench


@contextmanager
def client(bench, mode):
    """Another process with the warehouse open. It is killed, as if it had crashed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", CLIENT, mode], cwd=bench.folder, **pipes
    ) as process:

        def ask(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        process.stdout.readline()
        try:
            yield ask
        finally:
            process.kill()


def leftovers(bench):
    return {path.name for path in bench.folder.glob("starloom.duckdb.*")} - {"starloom.duckdb.lock"}


@pytest.mark.parametrize("mode", ["read", pytest.param("write", marks=pytest.mark.posix)])
def test_a_connected_program_neither_blocks_a_run_nor_sees_half_of_it(published, mode):
    with client(published, mode) as ask:
        published.run()
        assert ask("select count(*) from warehouse.T") == "[(1,)]"
    assert published.rows() == [(1, 2), (2, 4)]
    assert not leftovers(published)


@pytest.mark.quick
def test_another_programs_commits_are_never_lost(published):
    before = published.stored_bytes()
    with client(published, "write") as ask:
        ask("create table notes as select 'mine' as note")
        [error] = published.project.run().errors
        assert (error.category, "open for writing" in error.message) == ("environment", True)
    assert published.stored_bytes() == before
    assert leftovers(published) == {"starloom.duckdb.wal"}
    published.run()
    assert published.query("select * from notes") == [("mine",)]
    assert len(published.rows()) == 2


def test_a_query_names_the_file_that_a_writer_holds(published):
    with client(published, "write"), pytest.raises(EnvironmentFailure, match="open for writing"):
        published.project.query("select 1")


def test_a_second_run_is_told_so(published):
    second = []

    def meanwhile(event):
        if event.kind == "started" and not second:
            second.append(published.cli("run"))

    published.run(on_event=meanwhile)
    assert second[0].returncode == 1
    assert "Another run is working on" in second[0].stderr


@pytest.mark.quick
def test_a_failure_in_the_last_pipeline_publishes_none_of_the_first(published):
    broken = {"from": "T", "steps": {"calculations": {"x": "cast('x' || id as integer)"}}}
    published.model(
        sources={"s": CSV}, pipelines={"T": {"source": "s", "table": "t.csv"}, "U": broken}
    )
    published.fail("data")
    assert not leftovers(published)


def test_what_is_no_longer_in_the_model_is_dropped_but_nothing_of_the_users(published):
    with duckdb.connect(published.folder / "starloom.duckdb") as connection:
        connection.execute("create table warehouse.mine as select 1 as one")
    published.model(pipelines={"Mine": {"sql": "select 2 as two"}})
    assert "Starloom did not create it" in published.fail("environment")
    published.model(pipelines={"U": {"sql": "select 2 as two", "physical_name": "dim_u"}})
    published.run()
    names = "select table_name from information_schema.tables where table_schema <> '_starloom'"
    assert sorted(published.query(names)) == [("U (sql)",), ("dim_u",), ("mine",)]


def test_the_file_is_in_the_format_that_old_clients_open(published):
    tags = published.query("select tags from duckdb_databases() where database_name = 'starloom'")
    assert tags[0][0]["storage_version"].startswith("v1.0.0")


def test_a_file_named_like_a_schema_in_a_new_folder(bench):
    bench.model(
        warehouse={"path": "it's new/warehouse.duckdb"}, pipelines={"T": {"sql": "select 1 as one"}}
    )
    bench.run()
    assert bench.project.query("select * from warehouse.T").to_pylist() == [{"one": 1}]


@pytest.mark.quick
def test_a_file_that_is_no_database_is_left_alone(bench):
    bench.write("starloom.duckdb", "a,b\n" * 5000)
    bench.model(pipelines={"T": {"sql": "select 1 as one"}})
    assert "not a valid DuckDB database" in bench.fail("environment")


def test_a_newer_format_is_refused(published):
    with duckdb.connect(published.folder / "starloom.duckdb") as connection:
        connection.execute("""update _starloom.state set document = '{"format": 999}'""")
    assert "newer Starloom" in published.fail("environment")
