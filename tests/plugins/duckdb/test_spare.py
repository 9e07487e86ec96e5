"""The replaced file becomes the next working copy, unless it is in any doubt."""

import filecmp
import os
import random
import shutil
import subprocess
import sys
from contextlib import nullcontext

import duckdb
import pytest

from starloom import DataError, EnvironmentFailure
from starloom_duckdb import changes, disk, spare
from starloom_duckdb.changes import Changes
from starloom_duckdb.files import WarehouseFiles
from starloom_duckdb.warehouse import DuckDBWarehouse

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a spare."),
    pytest.mark.extended,
]

READER = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1], read_only=True)
print(flush=True)
input()
print(connection.execute("select sum(n) from t").fetchone()[0])
"""


@pytest.fixture(autouse=True)
def copies(monkeypatch):
    """Lists the full copies. Each working copy, however it is made, must equal its original."""
    copies, copy_file, make_copy = [], shutil.copy, WarehouseFiles.copy

    def counted(source, target):
        if str(target).endswith(".work"):
            copies.append(source)
        return copy_file(source, target)

    def checked(files):
        is_tracked = make_copy(files)
        filecmp.clear_cache()
        assert not files.latest.exists() or filecmp.cmp(files.latest, files.work, shallow=False)
        return is_tracked

    monkeypatch.setattr(spare, "_WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(shutil, "copy", counted)
    monkeypatch.setattr(WarehouseFiles, "copy", checked)
    return copies


class House:
    def __init__(self, bench, name="starloom.duckdb"):
        self.warehouse = DuckDBWarehouse(path=str(bench.folder / name))
        self.file = bench.folder / name
        self.spare = bench.folder / f"{name}.spare"
        self.record = bench.folder / f"{name}.spare.json"

    def run(self, *statements, publish=True):
        with self.warehouse.begin("UTC") as session:
            for each in statements:
                session.run_script(each)
            if publish:
                session.publish(None)

    def add(self):
        self.run("insert into t values (1)")

    def total(self):
        with duckdb.connect(self.file, read_only=True) as connection:
            return connection.execute("select sum(n) from t").fetchone()[0]


@pytest.fixture
def house(bench, copies):
    """Its total is 2, and it has a spare."""
    house = House(bench)
    house.run("create table t as select 1 as n")
    house.add()
    assert house.spare.exists()
    copies.clear()
    return house


def statement(chance, tables):
    name = chance.choice("abc")
    rows = f"select range as id, hash(range + {chance.random()}) as v"
    rows += f" from range({chance.choice([1, 3000, 130_000, 300_000])})"
    if name not in tables:
        tables.add(name)
        return f"create table {name} as {rows}"
    chosen = chance.choice(
        [
            f"insert into {name} {rows}",
            f"delete from {name} where id % {chance.choice([1, 2, 1000])} = 0",
            f"update {name} set v = v // 2 where id < {chance.choice([10, 200_000])}",
            f"drop table {name}",
            "checkpoint",
            "checkpoint",
        ]
    )
    if chosen.startswith("drop"):
        tables.remove(name)
    return chosen


@pytest.mark.extended
@pytest.mark.parametrize("seed", range(4))
def test_the_working_copy_equals_the_published_file_through_random_runs(house, copies, seed):
    chance, tables, sizes = random.Random(seed), set(), []
    for _ in range(15):
        publish, after = chance.random() < 0.7, set(tables)
        house.run(*[statement(chance, after) for _ in range(chance.randint(1, 6))], publish=publish)
        tables = after if publish else tables
        sizes.append(house.file.stat().st_size)
    house.add()
    assert len(set(sizes)) > 1
    assert not copies


@pytest.mark.quick
@pytest.mark.parametrize("publish", [True, False])
def test_a_file_that_shrinks_and_grows_again_in_one_run(house, copies, publish):
    big = "create table big as select hash(range + {}) as v from range(400000)"
    house.run(big.format(0))
    with house.warehouse.begin("UTC") as session:
        for each in ("drop table big", "checkpoint", "insert into t values (1)", "checkpoint"):
            session.run_script(each)
        assert house.file.with_suffix(".duckdb.work").stat().st_size < house.file.stat().st_size / 2
        session.run_script(big.format(1))
        if publish:
            session.publish(None)
    house.add()
    assert not copies


@pytest.mark.quick
def test_all_after_the_smallest_size_counts_as_changed():
    changed = Changes(50, [(0, 10), (10, 20), (12, 15), (30, 40), (45, 55), (90, 120)])
    assert changed.ranges(100) == [(0, 20), (30, 40), (45, 100)]
    assert changed.ranges(35) == [(0, 20), (30, 35)]


@pytest.mark.extended
def test_a_small_change_copies_little_of_a_large_file(house, monkeypatch):
    house.run("create table big as select hash(range) as v from range(3000000)")
    house.add()
    asked, copy_ranges = [], disk.copy_ranges
    monkeypatch.setattr(disk, "copy_ranges", lambda *a: (asked.extend(a[2]), copy_ranges(*a)))
    house.add()
    assert 0 < sum(end - start for start, end in asked) < 2e6 < 20e6 < house.file.stat().st_size


def test_a_small_file_has_no_spare(house, monkeypatch):
    monkeypatch.undo()
    house.add()
    assert {each.suffix for each in house.file.parent.glob("*.duckdb.*")} == {".lock"}


def test_a_path_with_quotes(bench, copies):
    house = House(bench, 'it\'s "é"/a.duckdb')
    house.run("create table t as select 1 as n")
    for _ in range(3):
        house.add()
    assert (house.total(), len(copies)) == (4, 1)


@pytest.mark.extended
@pytest.mark.parametrize("runs", [2, 3])
def test_a_reader_in_another_process_keeps_its_state(house, copies, runs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", READER, house.file], **pipes) as reader:
        reader.stdout.readline()
        for _ in range(runs):
            house.add()
        assert reader.communicate("\n")[0] == "2\n"
    assert (house.total(), len(copies)) == (2 + runs, 1)


@pytest.mark.parametrize("runs", [2, 3])
def test_a_reader_in_this_process_keeps_its_state(house, copies, runs):
    with house.warehouse.connect("UTC") as reader:
        for _ in range(runs):
            house.add()
        assert reader.fetch("select sum(n) as n from t").read_all().to_pylist() == [{"n": 2}]
    assert (house.total(), len(copies)) == (2 + runs, 1)


def test_a_reader_that_has_left_costs_no_copy(house, copies):
    with house.warehouse.connect("UTC"):
        house.add()
    house.add()
    assert not copies


def test_a_program_that_is_copying_the_file_gets_it_whole(house):
    before = house.file.read_bytes()
    with house.file.open("rb") as copying:
        for _ in range(3):
            house.add()
        assert copying.read() == before


@pytest.mark.parametrize("during_a_run", [False, True])
def test_a_hard_link_keeps_its_content(house, during_a_run):
    before, backup = house.file.read_bytes(), house.file.with_name("backup")
    with house.warehouse.begin("UTC") as session:
        if during_a_run:
            session.run_script("insert into t values (1)")
        os.link(house.file, backup)
        session.publish(None)
    for _ in range(3):
        house.add()
    assert backup.read_bytes() == before


def write_by_hand(house):
    before = house.file.stat()
    with duckdb.connect(house.file) as connection:
        connection.execute("insert into t values (10)")
    os.utime(house.file, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_offline(house):
    with house.warehouse.begin_in_place("UTC") as session:
        session.run_script("insert into t values (10)")
        session.publish(None)
    assert not house.spare.exists()


def damage_the_spare(house):
    before = house.spare.stat()
    with house.spare.open("r+b") as file:
        file.seek(20_000)
        file.write(b"damage")
    os.utime(house.spare, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("doubt", "total"),
    [
        (write_by_hand, 12),
        (write_offline, 12),
        (damage_the_spare, 2),
        (lambda house: shutil.copy2(house.spare, house.file), 1),
        (lambda house: house.spare.replace(house.file), 1),
        (lambda house: house.spare.unlink(), 2),
        (lambda house: house.record.unlink(), 2),
        (lambda house: house.record.write_text(house.record.read_text()[:-3]), 2),
    ],
)
def test_a_spare_in_doubt_costs_one_copy(house, copies, doubt, total):
    doubt(house)
    house.add()
    house.add()
    assert (house.total(), len(copies)) == (total + 2, 1)


def test_a_writer_that_stayed_connected_to_the_replaced_file_does_not_reach_the_next(house):
    with house.file.open("r+b", buffering=0) as writer:
        house.add()
        writer.seek(20_000)
        writer.write(b"late")
    house.add()
    assert house.total() == 4


def test_a_deleted_warehouse_does_not_come_back(house):
    house.file.unlink()
    house.run("create table t as select 7 as n")
    assert not house.spare.exists()
    assert house.total() == 7


@pytest.mark.parametrize(
    "statements",
    [
        ["call disable_logging()", "checkpoint", "call enable_logging('FileSystem')"],
        ["checkpoint", "call truncate_duckdb_logs()"],
        ["set logging_level = 'error'"],
    ],
)
def test_a_script_that_disturbs_the_log_leaves_no_spare(house, statements):
    house.run("insert into t values (1)", *statements)
    assert not house.spare.exists()


def test_an_unknown_release_of_duckdb_leaves_no_spare(house, monkeypatch):
    monkeypatch.setattr(changes, "_KNOWN_RELEASES", ("1.9.",))
    house.add()
    assert not house.spare.exists()


def test_an_unknown_format_leaves_no_spare(house, monkeypatch):
    monkeypatch.setattr(changes, "_KNOWN_FORMAT", "v0.9.0")
    house.add()
    assert not house.spare.exists()


def test_a_file_system_whose_readers_may_be_elsewhere_has_no_spare(house, copies, monkeypatch):
    monkeypatch.setattr(disk, "_LOCAL", set())
    house.add()
    assert (house.spare.exists(), len(copies)) == (False, 1)


def test_a_copy_that_met_a_disk_error_is_not_kept(house):
    with pytest.raises(EnvironmentFailure):
        house.run(f"copy t to '{house.file.parent}/missing/t.csv'")
    assert not house.spare.exists()


@pytest.mark.parametrize("is_caught", [False, True])
def test_a_failed_run_leaves_a_spare_without_its_rows(house, copies, is_caught):
    failing = pytest.raises(DataError)
    outside, inside = (nullcontext(), failing) if is_caught else (failing, nullcontext())
    with outside, house.warehouse.begin("UTC") as session, inside:
        session.run_script("create table lost as select hash(range) as v from range(300000)")
        session.run_script("insert into t select 'x' || n from t")
    assert house.spare.read_bytes() == house.file.read_bytes()
    house.add()
    assert (house.total(), copies) == (3, [])


def test_the_spare_has_the_permissions_of_the_file(house):
    house.file.chmod(0o640)
    for _ in range(3):
        house.add()
        assert {each.stat().st_mode & 0o777 for each in (house.file, house.spare)} == {0o640}


@pytest.fixture
def people(bench, copies):
    bench.table({"type": "csv"}, "t_*.csv", key="id", load="incremental")
    for number, name in enumerate(["Brunhilde", "Ann", "Carla"]):
        bench.write(f"t_{number}.csv", f"id,name\n{number},{name}\n")
        bench.run()
    assert b"Brunhilde" in (bench.folder / "starloom.duckdb.spare").read_bytes()
    assert len(copies) == 1
    return bench


def test_erased_rows_do_not_survive_in_the_spare(people):
    assert people.project.unload("T", where="id = 0", history=True).status == "ok"
    files = people.folder.glob("starloom.duckdb*")
    assert [each.name for each in files if b"Brunhilde" in each.read_bytes()] == []


def test_runs_that_fail_or_publish_nothing_cost_no_copy(people, copies):
    people.run()
    people.write("t_3.csv", "id,name\n3,Dan\n3,Dora\n")
    people.fail("data")
    people.write("t_3.csv", "id,name\n3,Dan\n")
    people.run(dry_run=True)
    people.run()
    assert (len(people.rows()), len(copies)) == (4, 1)
