"""Publishing while the file is open, which Windows does not allow as Linux does."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import duckdb
import pytest
from typer.testing import CliRunner

from starloom.cli.app import build_app
from starloom_duckdb import publisher

from support.holding import held, windows_rules
from support.repository import ROOT

pytestmark = pytest.mark.extended

MODEL = """
    warehouse: {lock_timeout: 2}
    sources:
      s: {type: csv}
    pipelines:
      T: {source: s, table: "t_*.csv", key: id, load: incremental}
"""
ANN, BRUNHILDE, CARLA = (1, "Ann"), (2, "Brunhilde"), (3, "Carla")
KILLED_RUN = """
import os, sys
from pathlib import Path
import starloom
from support.holding import windows_rules

moves = []

def dying(move):
    def moved(source, target):
        move(source, target)
        if source != target and Path(source).name.startswith("starloom.duckdb"):
            moves.append(source)
            if len(moves) == int(sys.argv[1]):
                os._exit(9)
    return moved

with starloom.load().stream("select 1"), windows_rules(Path("starloom.duckdb")):
    os.rename, os.replace = dying(os.rename), dying(os.replace)
    starloom.load().run()
"""


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setattr(publisher, "sleep", (pauses := []).append)
    return pauses


@pytest.fixture
def file(bench):
    """It has Ann, and Brunhilde waits to be loaded."""
    bench.model(MODEL)
    arrive(bench, ANN)
    bench.run()
    arrive(bench, BRUNHILDE)
    return bench.folder / "starloom.duckdb"


@pytest.fixture
def kept(bench, file):
    with held(file):
        bench.fail("environment")
    [kept] = bench.folder.glob("*.kept")
    return kept


def arrive(bench, row):
    bench.write(f"t_{row[0]}.csv", "id,name\n{},{}\n".format(*row))


def read(bench):
    rows = bench.project.query("select id, name from warehouse.T order by id").to_pylist()
    return [tuple(row.values()) for row in rows]


def leftovers(bench):
    return {path.suffix for path in bench.folder.glob("starloom.duckdb.*")} - {".lock"}


@pytest.mark.quick
def test_a_run_says_before_its_work_which_file_is_held_and_publishes_once_it_is_closed(bench, file):
    heard = []
    with ExitStack() as program:
        program.enter_context(held(file))

        def hear(event):
            heard.append(event)
            if event.kind == "started":
                program.close()

        bench.run(on_event=hear)
    assert [each.kind for each in heard[:3]] == ["run_started", "problem", "started"]
    assert f"Another program has {file} open" in heard[1].message
    assert "Close it there" in heard[1].message
    assert bench.rows() == [ANN, BRUNHILDE]


@pytest.mark.quick
def test_it_waits_for_a_program_that_came_later(bench, file, monkeypatch):
    with ExitStack() as program:
        monkeypatch.setattr(publisher, "sleep", lambda _: program.close())
        result = bench.run(
            on_event=lambda e: e.kind == "started" and program.enter_context(held(file))
        )
    assert "waits up to 2 seconds" in result.warnings[0].message
    assert bench.rows() == [ANN, BRUNHILDE]
    assert not leftovers(bench)


def test_finished_work_is_kept_and_the_next_run_publishes_it_without_doing_it(bench, file, pauses):
    with held(file):
        assert "The finished work is kept" in bench.fail("environment")
    assert sum(pauses) == 2
    assert read(bench) == [ANN]
    result = bench.run()
    assert result.published_kept_work
    assert (result.pipelines["T"].rows_read, result.warnings) == (0, [])
    assert bench.rows() == [ANN, BRUNHILDE]
    assert not leftovers(bench)


@pytest.mark.quick
def test_a_run_with_nothing_to_publish_does_not_wait(bench, file, pauses):
    bench.run()
    with held(file):
        bench.run()
    assert not pauses


def test_runs_build_on_kept_work_for_as_long_as_the_file_is_held(bench, file, kept):
    with held(file):
        assert "The finished work is kept" in bench.fail("environment")
        arrive(bench, CARLA)
        assert bench.project.run().pipelines["T"].rows_read == 1
        bench.write("t_4.csv", "id,name\n4,Dan\n4,Dora\n")
        bench.fail("data")
    (bench.folder / "t_4.csv").unlink()
    assert bench.run().pipelines["T"].rows_read == 0
    assert bench.rows() == [ANN, BRUNHILDE, CARLA]


def test_kept_work_is_published_even_if_the_next_run_fails(bench, kept):
    bench.write("t_4.csv", "id,name\n4,Dan\n4,Dora\n")
    result = CliRunner().invoke(build_app("run"), ["run", "--model", str(bench.folder)])
    assert result.exit_code == 1
    assert "Published the work that an earlier run had kept." in result.stderr
    assert "unchanged" not in result.stderr
    assert bench.rows() == [ANN, BRUNHILDE]


def test_ctrl_c_during_the_wait_loses_no_work(bench, file, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(publisher, "sleep", interrupt)
    with held(file), pytest.raises(KeyboardInterrupt):
        bench.run()
    assert bench.run().pipelines["T"].rows_read == 0
    assert bench.rows() == [ANN, BRUNHILDE]


def test_a_dry_run_plans_from_kept_work_and_leaves_it(bench, kept):
    assert bench.run(dry_run=True).pipelines["T"].cost == "nothing"
    assert kept.exists()
    assert bench.rows() == [ANN]


def test_an_offline_run_starts_from_kept_work(bench, kept):
    arrive(bench, CARLA)
    assert bench.run(offline=True).pipelines["T"].rows_read == 1
    assert bench.rows() == [ANN, BRUNHILDE, CARLA]
    assert not leftovers(bench)


def test_a_program_that_only_connected_leaves_kept_work_valid(bench, file, kept):
    with duckdb.connect(file) as connection:
        connection.execute("from warehouse.T")
    assert bench.run().published_kept_work


def test_kept_work_never_overwrites_a_warehouse_that_has_changed(bench, file, kept):
    before = file.stat()
    with duckdb.connect(file) as connection:
        connection.execute("create table notes as select 'mine' as note")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = bench.run()
    assert "is dropped and done again" in result.warnings[0].message
    assert bench.query("from notes") == [("mine",)]
    assert bench.rows() == [ANN, BRUNHILDE]
    assert not leftovers(bench)


def test_kept_work_does_not_bring_back_a_warehouse_that_was_deleted(bench, file, kept):
    file.unlink()
    (bench.folder / "t_1.csv").unlink()
    bench.run()
    assert bench.rows() == [BRUNHILDE]
    assert not leftovers(bench)


def test_a_change_during_the_wait_is_not_overwritten(bench, file, monkeypatch):
    with ExitStack() as program:
        program.enter_context(held(file))

        def write(_):
            program.close()
            with duckdb.connect(file) as connection:
                connection.execute("create table notes as select 'mine' as note")

        monkeypatch.setattr(publisher, "sleep", write)
        assert "has changed" in bench.project.run().errors[0].message
    bench.run()
    assert bench.query("from notes") == [("mine",)]


@pytest.mark.parametrize("history", [False, True])
def test_an_unload_reaches_the_rows_of_kept_work(bench, kept, history):
    assert bench.project.unload("T", where="id = 2", history=history).status == "ok"
    assert bench.rows() == [ANN]
    assert not leftovers(bench)
    assert not history or b"Brunhilde" not in bench.stored_bytes()


def test_an_unload_does_not_start_while_the_file_is_held(bench, file, kept):
    with held(file):
        result = bench.project.unload("T", where="id = 1", history=True)
    assert "Close it there, and try again" in result.errors[0].message
    assert bench.run().published_kept_work
    assert bench.rows() == [ANN, BRUNHILDE]


def test_the_work_of_an_unload_is_never_kept(bench, file):
    with ExitStack() as program:
        result = bench.project.unload(
            "T",
            where="id = 1",
            history=True,
            on_event=lambda e: e.kind == "started" and program.enter_context(held(file)),
        )
    assert "Close it there, and try again" in result.errors[0].message
    assert not leftovers(bench)
    assert bench.rows() == [ANN]


def test_a_column_that_is_marked_sensitive_in_kept_work_leaves_the_file(bench, file):
    def model(**options):
        table = {"source": "s", "table": "t_*.csv", "types": {"id": "integer"}}
        pipelines = {"T": table | {"on_bad_row": "reject"} | options}
        bench.model(sources={"s": {"type": "csv"}}, pipelines=pipelines)

    model()
    bench.write("t_3.csv", "id,name\n3,Carla\nx,Xanthippe\n")
    bench.run()
    assert b"Xanthippe" in bench.stored_bytes()
    model(sensitive="name", steps={"drop": "name"})
    with held(file):
        assert "The finished work is kept" in bench.fail("environment")
    assert bench.run().published_kept_work
    assert b"Xanthippe" not in bench.stored_bytes()
    assert not leftovers(bench)


def test_an_edit_of_history_comes_after_kept_work(bench, kept):
    with bench.project.editing_durable_tables():
        pass
    assert bench.rows() == [ANN, BRUNHILDE]


def test_our_own_readers_block_no_run_and_read_on(bench, file, pauses):
    many = "select T.id from warehouse.T, range(3000000)"
    with bench.project.stream(many) as first, windows_rules(file):
        assert not bench.run().warnings
        with bench.project.stream(many) as second, windows_rules(file):
            arrive(bench, CARLA)
            assert not bench.run().warnings
            assert read(bench) == [ANN, BRUNHILDE, CARLA]
            assert second.read_all().num_rows == 6_000_000
        assert first.read_all().num_rows == 3_000_000
    assert not pauses
    assert not leftovers(bench)


def run_killed_after(bench, moves):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-c", KILLED_RUN, str(moves)]
    assert subprocess.run(command, cwd=bench.folder, env=environment).returncode == 9


@pytest.mark.parametrize(
    ("moves", "rows"), [(1, [ANN]), (2, [ANN, BRUNHILDE]), (3, [ANN, BRUNHILDE])]
)
def test_a_kill_between_the_renames_leaves_the_old_state_or_the_new(bench, file, moves, rows):
    (bench.folder / "t_1.csv").unlink()
    run_killed_after(bench, moves)
    assert read(bench) == rows
    bench.run()
    assert bench.rows() == [ANN, BRUNHILDE]
    assert not leftovers(bench)


def test_a_kill_while_kept_work_is_published_loses_none_of_it(bench, kept):
    run_killed_after(bench, 1)
    assert read(bench) == [ANN]
    assert bench.run().published_kept_work
    assert bench.rows() == [ANN, BRUNHILDE]


def test_a_file_that_another_program_made_after_such_a_kill_is_not_taken_for_ours(bench, file):
    (bench.folder / "t_1.csv").unlink()
    run_killed_after(bench, 1)
    duckdb.connect(file).close()
    assert "Move the new file away" in bench.fail("environment")
    shutil.move(file, bench.folder / "away")
    bench.run()
    assert bench.rows() == [ANN, BRUNHILDE]
