import json
import os
import subprocess

import duckdb
import pytest
from typer.testing import CliRunner

from starloom import StarloomError
from starloom_history.commands import history

from support.history import day, history_model, load, revisions
from support.inline import inline
from support.processes import STARLOOM

pytestmark = pytest.mark.extended

BOTH = [(1, "a", 1, 2), (1, "b", 2, None)]


@pytest.fixture
def command(bench, monkeypatch):
    """Gives what a command printed, or its error."""
    monkeypatch.chdir(bench.folder)

    def command(*arguments):
        try:
            result = CliRunner().invoke(history, arguments, catch_exceptions=False)
        except StarloomError as error:
            return f"{error.category} error: {error.message}"
        assert result.exit_code == 0, result.output
        return result.output

    return command


@pytest.fixture
def recorded(bench):
    history_model(bench)
    load(bench, 1, "id,v 1,a")
    load(bench, 2, "id,v 1,b")


@pytest.mark.duckdb
def test_a_backup_lets_a_new_warehouse_go_on(bench, recorded, command):
    listed = {"pipeline": "T", "mode": "scd2", "key": ["id"], "revisions": 2}
    listed["last_revision"] = "2025-03-02T00:00:00Z"
    assert json.loads(command("list", "--json")) == [listed]
    assert "Wrote 2 revisions of 'T'" in command("backup", "--to", "b")
    assert "Choose another folder" in command("backup", "--to", "b")
    (bench.folder / "starloom.duckdb").unlink()
    assert "no history yet" in command("list")
    assert "Restored 2 revisions" in command("restore", "--from", "b")
    assert "is before the history's last revision" in bench.fail("model", as_of=day(1))
    load(bench, 3, "id,v 1,c")
    assert revisions(bench, "id, v") == [(1, "a", 1, 2), (1, "b", 2, 3), (1, "c", 3, None)]


def test_restoring_over_history_needs_its_name_and_a_sound_file(bench, recorded, command):
    command("backup", "t", "--to", "b")
    load(bench, 3, "id,v 1,c")
    before, sound = bench.stored_bytes(), (bench.folder / "b/T.parquet").read_bytes()
    bench.write("cut.parquet", sound[:-20])
    bench.write("bent.parquet", sound[:40] + bytes([sound[40] ^ 1]) + sound[41:])
    bench.write("twice/1.parquet", sound)
    bench.write("twice/2.parquet", sound)
    for arguments, complaint in [
        (["b"], "add --confirm 'T'"),
        (["b", "--confirm", "U"], "add --confirm 'T'"),
        (["b", "U"], "There is no backup of 'U'"),
        (["c"], "There is no folder or file c"),
        (["twice"], "Give --from the one"),
        (["cut.parquet", "--confirm", "T"], "cannot be read as a backup"),
        (["bent.parquet", "--confirm", "T"], "cannot be read as a backup"),
    ]:
        assert complaint in command("restore", "--from", *arguments)
    assert bench.stored_bytes() == before
    command("restore", "--from", "b/T.parquet", "--confirm", "T")
    bench.run(as_of=day(4))
    assert revisions(bench, "id, v") == [(1, "a", 1, 2), (1, "b", 2, 4), (1, "c", 4, None)]


@pytest.mark.quick
def test_every_type_and_any_name_survive_a_backup(bench, command):
    columns = (
        "id bigint; d decimal(38,9); f double; j json; b blob; t time; s timestamp; o boolean; "
        "z timestamptz; day date; none null"
    )
    row = [1, "12345678901234567890.123456789", "inf", '{"a": 1.10}', r"\xFF", "01:02:03.000004"]
    row += ["2025-01-01 00:00:00.000001", "true", "2025-01-01 10:00:00+02", "0001-01-01", None]
    name = "../Zoë: a/b"
    pipelines = {name: inline(columns, [row], key="id", steps={"type": "history"})}
    bench.model(timezone="Pacific/Auckland", pipelines=pipelines)
    bench.run(as_of=day(1))
    before = bench.rows(name, "COLUMNS(*)::varchar"), bench.types(name)
    command("backup", "--to", "b")
    assert [file.name for file in (bench.folder / "b").iterdir()] == ["..%2FZoë%3A a%2Fb.parquet"]
    command("clear", name, "--confirm", name)
    assert "Restored 1 revision " in command("restore", "--from", "b")
    bench.run(as_of=day(2))
    assert (bench.rows(name, "COLUMNS(*)::varchar"), bench.types(name)) == before


@pytest.mark.posix
def test_clearing_needs_the_name_and_lets_the_history_start_anew(bench, recorded, command):
    assert "add --confirm 'T'" in command("clear", "T")
    assert "add --confirm 'T'" in command("clear", "T", "--confirm", "yes")
    assert "There is no history 'U'" in command("clear", "U", "--confirm", "U")
    assert revisions(bench, "id, v", "history.T") == BOTH
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"T\n")
    subprocess.run([STARLOOM, "history", "clear", "T"], stdin=terminal, check=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    bench.run(as_of=day(1))
    assert revisions(bench, "id, v") == [(1, "b", 1, None)]


@pytest.mark.duckdb
def test_a_table_that_was_dropped_by_hand_is_not_started_anew(bench, recorded, command):
    command("backup", "--to", "b")
    with duckdb.connect(bench.folder / "starloom.duckdb") as connection:
        connection.execute("DROP TABLE history.T")
    assert "gone" in command("list")
    assert "is gone" in command("backup", "--to", "c")
    assert "Restore a backup" in bench.fail("environment", as_of=day(3), full=True)
    command("restore", "--from", "b", "--confirm", "T")
    bench.run(as_of=day(3))
    assert revisions(bench, "id, v") == BOTH


def test_revisions_that_a_mistyped_clock_has_dated_are_brought_back(bench, command, monkeypatch):
    history_model(bench)
    with monkeypatch.context() as first_release:
        first_release.setattr("starloom.run.context.RunContext.is_clock_ahead", False)
        for number, value in ((1, "a"), (300_000, "b"), (300_001, "c")):
            load(bench, number, f"id,v 1,{value}")
    bench.write("t.csv", "id,v\n1,d\n")
    assert "`starloom history redate`" in bench.fail("model")
    assert "Redated 'T'" in command("redate")
    assert "No revision" in command("redate")
    bench.run()
    found = bench.query(
        "SELECT v, RevisionStart <= now(), RevisionEnd = lead(RevisionStart) OVER "
        "(ORDER BY RevisionStart) FROM warehouse.T ORDER BY RevisionStart"
    )
    assert found == [("a", True, True), ("b", True, True), ("c", True, True), ("d", True, None)]
