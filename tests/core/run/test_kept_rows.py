"""Rows that the source no longer has stay through every reload, or the run stops."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support.archives import archive, model, numbered, shown, write
from support.history import day, revisions
from support.loading import rejects
from support.memory import records

pytestmark = pytest.mark.extended


@pytest.fixture
def orders(bench):
    """Two files were loaded, and the first is gone."""
    model(bench)
    write(bench, "id,Amount", o_01="1,100.00", o_02="2,10.00")
    bench.run()
    archive(bench, "o_01")
    return bench


def total(bench, column="Amount"):
    return bench.query(f"SELECT sum(CAST({column} AS decimal(18, 2))) FROM warehouse.T")[0][0]


@pytest.mark.parametrize(("name", "other"), [("Amount", "Total"), ("Total", "Amount")])
def test_the_alias_that_the_error_advises(orders, name, other):
    write(orders, "id,Total", o_03="3,3.00")
    assert "`aliases`" in orders.fail("source")
    model(orders, aliases={name: other})
    orders.run()
    assert total(orders, name) == Decimal("113.00")
    write(orders, "id,Total", o_04="4,1.00")
    orders.run()
    assert total(orders, name) == Decimal("114.00")


@pytest.mark.parametrize("publishes", [False, True])
def test_history_follows_an_alias(bench, publishes):
    def with_history(**options):
        own = {"source": "s", "table": "t.csv", "key": "id", **options}
        history = {"from": "T", "steps": {"type": "history", "deleted": "keep"}}
        bench.model(sources={"s": {"type": "csv"}}, pipelines={"T": own, "H": history})

    with_history()
    for number, rows in enumerate(["1,5 2,5", "2,6"], 1):
        write(bench, t=rows)
        bench.run(as_of=day(number))
    with_history(aliases={"Total": "v", "No": "id"}, key="No")
    if publishes:
        assert bench.project.publish().errors == []
    write(bench, "No,Total", t="2,7")
    bench.run(as_of=day(3))
    assert revisions(bench, '"No", Total', "warehouse.H") == [
        (1, 5, 1, None), (2, 5, 1, 2), (2, 6, 2, 3), (2, 7, 3, None)
    ]  # fmt: skip


@pytest.mark.quick
def test_a_child_whose_rows_are_given_up_is_forgotten(bench):
    source = {"path": "a", "code": "A"}
    write(bench, **{"a/t": "1,a", "b/t": "1,b", "c/t": "1,c"})
    model(bench, source | {"children": {"B": {"path": "b"}, "C": {"path": "c"}}})
    bench.run()
    model(bench, source | {"children": {"B": {"path": "b"}}})
    assert "_source = 'C'" in bench.fail("data")
    model(bench, source | {"children": {"B": {"path": "b"}}}, types={"v": "text(9)"})
    assert "_source = 'C'" in str(bench.project.publish().errors[0])
    bench.project.unload("T", where="_source = 'C'")
    bench.run()
    assert (bench.run().pipelines["T"].rows_read, shown(bench, "v")) == (0, "a b")


@pytest.mark.duckdb
def test_full_says_how_many_it_kept_and_drop_missing_drops_them(orders):
    finished = orders.cli("run", "--full")
    assert "kept 1 row that the source no longer has" in finished.stderr
    assert total(orders) == Decimal("110.00")
    assert orders.cli("run", "--drop-missing").returncode == 2
    assert orders.cli("run", "--full", "--drop-missing").returncode == 0
    assert total(orders) == Decimal("10.00")


@pytest.mark.parametrize("gone", [[], ["o_02"]])
@pytest.mark.parametrize(
    ("source", "edit", "rows"),
    [
        ({}, {"types": {"Amount": "decimal(20,3)"}}, "1,100.000 2,10.000"),
        ({}, {"types": {"Amount": "integer"}}, "1,100 2,10"),
        ({}, {"types": {"Amount": "text", "id": "text"}}, "1,100.00 2,10.00"),
        ({}, {"key": ["id", "Amount"]}, "1,100.00 2,10.00"),
        ({}, {"columns": ["Amount", "id"]}, "100.00,1 10.00,2"),
        ({}, {"table": "o_*.csv", "on_bad_row": "reject"}, "1,100.00 2,10.00"),
        ({"trim": True, "encoding": "cp1252"}, {}, "1,100.00 2,10.00"),
    ],
)
def test_edits(orders, gone, source, edit, rows):
    archive(orders, *gone)
    model(orders, source, **edit)
    assert orders.errors() == []
    assert orders.run().pipelines["T"].rows_kept == 1 + len(gone)
    assert sorted(shown(orders).split()) == sorted(rows.split())


def test_a_kept_value_that_does_not_fit_stops_the_run(bench):
    model(bench)
    write(bench, a="1,1.5 2,2.5 3,3", b="4,4")
    bench.run()
    archive(bench, "a")
    model(bench, types={"v": "integer"}, on_bad_row="reject")
    message = bench.fail("data")
    assert all(part in message for part in ("2 cases", "a.csv", "'1.5'", "unload", "drop-missing"))
    bench.run(full=True, drop_missing=True)
    assert shown(bench) == "4,4"


@pytest.mark.parametrize("types", [{}, {"v": "decimal(18,2)"}])
def test_kept_text_is_read_as_the_source_is(bench, types):
    source = {"delimiter": ";", "decimal_separator": ","}
    model(bench, source)
    write(bench, "id;v", a="1;1.200,50 2;n/a", b="3;7")
    bench.run()
    archive(bench, "a")
    model(bench, source | {"null_values": "n/a"}, types=types)
    bench.run()
    assert (shown(bench), bench.types()["v"]) == ("1,1200.50 2,None 3,7.00", "DECIMAL(18,2)")


def test_a_number_survives_being_text_for_a_while(bench):
    source = {"delimiter": ";", "decimal_separator": ","}
    write(bench, "id;v", a="1;1,500", b="2;7")
    for types in ({}, {"v": "text"}, {}):
        model(bench, source, types=types)
        bench.run()
        (bench.folder / "a.csv").unlink(missing_ok=True)
    assert shown(bench) == "1,1.500 2,7.000"


def test_kept_rows_have_their_say_in_types_and_readings(bench):
    model(bench)
    write(bench, "id,v,day,code", a="1,1.25,25/03/2025,0041", b="2,2,05/06/2025,7")
    bench.run()
    before = bench.contents()
    archive(bench, "a")
    bench.run(full=True)
    assert bench.contents() == before


def test_a_column_that_is_left_out_for_a_while_keeps_its_values(orders):
    for columns, rows in ((["id"], "1 2"), (None, "1,100.00 2,10.00")):
        model(orders, columns=columns)
        orders.run()
        orders.run(full=True)
        assert shown(orders) == rows


def test_a_sensitive_column_that_is_left_out_is_not_kept(orders):
    model(orders, columns=["id"], sensitive="Amount")
    assert "its values are gone from 1 kept row" in str(orders.run().warnings[0])
    assert orders.query("SELECT * EXCLUDE (_file, _row) FROM staging.T ORDER BY 1") == [(1,), (2,)]


def test_a_column_that_was_never_loaded(bench):
    model(bench, columns=["id"])
    write(bench, a="1,a", b="2,b")
    bench.run()
    archive(bench, "a")
    model(bench, columns=["id"], where="v = 'b'")
    assert "`where` cannot judge them" in bench.fail("data")
    model(bench, columns=["id", "v"], key="v")
    assert "NULL in rows that the source no longer has" in bench.fail("data")
    model(bench)
    assert "'v' is NULL in 1 row" in str(bench.run().warnings[0])
    assert shown(bench) == "1,None 2,b"


def test_two_stored_columns_become_one(bench):
    model(bench)
    write(bench, "id,Amt", a="1,5")
    write(bench, "id,Amount", b="2,7")
    assert "b.csv has 'Amount' instead" in bench.fail("source")
    model(bench, columns=["id", "Amt", "Amount"])
    bench.run()
    archive(bench, "a")
    bench.run(full=True)
    assert shown(bench) == "1,5,None 2,None,7"
    model(bench, aliases={"Amount": "Amt"})
    bench.run()
    assert shown(bench) == "1,5 2,7"


def test_a_narrower_where_hides_kept_rows_and_a_wider_brings_them_back(orders):
    for where, rows in (("Amount < 50", "2"), ("Amount > 50", "1"), (None, "1 2")):
        model(orders, where=where)
        orders.run()
        assert shown(orders, "id") == rows


def test_column_names_are_followed_by_their_position(orders):
    model(orders, {"column_names": {2: "Net"}})
    orders.run()
    assert shown(orders, "id, Net") == "1,100.00 2,10.00"


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("load", ["full", "incremental"])
def test_a_wrong_header_is_corrected(bench, load, full):
    bench.write("a.csv", "Region,Sales,Sales\nName,2024,2025\nCode,EUR,EUR\nN,1,2\n")
    model(bench, {"header": 1}, key="_row", load=load)
    bench.run()
    model(bench, {"header": [1, 2, 3]}, key="_row", load=load)
    bench.run(full=full)
    assert list(bench.types())[:3] == ["Region Name Code", "Sales 2024 EUR", "Sales 2025 EUR"]
    assert shown(bench) == "N,1,2,4"


def test_another_header_needs_an_alias_for_kept_rows(bench):
    model(bench)
    write(bench, a="1,a")
    bench.run()
    archive(bench, "a")
    write(bench, "id,value", b="2,b")
    model(bench, {"header": 1})
    assert "values there in 1 row" in bench.fail("data")
    model(bench, {"header": 1}, aliases={"value": "v"})
    bench.run()
    assert shown(bench, "id, value") == "1,a 2,b"


@pytest.mark.parametrize(("path", "table"), [("new", "*.csv"), (".", "new/*.csv"), (".", "new")])
def test_a_moved_folder_and_a_renamed_source(bench, path, table):
    model(bench, {"path": "old"})
    write(bench, **{"old/o_1": "1,a 2,a", "old/o_2": "2,b 3,b"})
    bench.run()
    archive(bench, "old/o_1")
    shutil.copytree(bench.folder / "old", bench.folder / "new")
    shutil.rmtree(bench.folder / "old")
    pipeline = {"source": "other", "table": table, "key": "id", "load": "incremental"}
    bench.model(sources={"other": {"type": "csv", "path": path}}, pipelines={"T": pipeline})
    bench.run()
    write(bench, **{"new/o_2": "3,c"})
    bench.run()
    assert shown(bench) == "1,a 2,a 3,c"


@pytest.mark.parametrize(("old", "new"), [([1], [2]), (range(50), range(49, 99))])
def test_another_folder_with_the_same_names_replaces_nothing(bench, old, new):
    model(bench, {"path": "north"})
    write(bench, **{"north/jan": numbered(old), "south/jan": numbered(new)})
    bench.run()
    archive(bench, "north/jan")
    model(bench, {"path": "south"})
    assert "list both folders" in bench.fail("data")
    model(bench, table=["north/*.csv", "south/*.csv"])
    bench.run()
    assert bench.rows("T", "id") == [(id_,) for id_ in sorted({*old, *new})]


@pytest.mark.parametrize("in_path", [False, True])
def test_a_new_years_folder_is_no_move(bench, in_path):
    for year, files in ((2024, {"12": "1,a 2,a"}), (2025, {"01": "3,b"}), (2025, {"12": "4,c"})):
        source, table = (str(year), "*.csv") if in_path else (".", f"{year}/*.csv")
        model(bench, {"path": source}, table=table)
        write(bench, **{f"{year}/o_{month}": rows for month, rows in files.items()})
        bench.run()
        (bench.folder / "2024/o_12.csv").unlink(missing_ok=True)
    bench.run(full=True)
    assert shown(bench) == "1,a 2,a 3,b 4,c"


def test_a_file_that_moves_within_its_glob(bench):
    model(bench, table="**/*.csv")
    for name, rows in (("o_1", "1,a"), ("done/o_1", "1,a")):
        write(bench, **{name: rows})
        bench.run()
        archive(bench, name)
    write(bench, **{"done/o_1": "1,b"})
    assert "`starloom unload --file` its former name" in bench.fail("data")
    bench.project.unload("T", file="o_1.csv")
    bench.run()
    assert shown(bench) == "1,b"


def test_the_name_of_a_file_that_is_gone_fills_a_new_pattern(bench):
    model(bench)
    write(bench, **{"o_2025-01": "1,a", "o_2025-02": "2,b"})
    bench.run()
    archive(bench, "o_2025-01")
    model(bench, {"file_pattern": r"(?P<month>\d{4}-\d\d)"})
    bench.run()
    assert shown(bench) == "1,a,2025-01 2,b,2025-02"


def test_corrected_column_names_hold_for_kept_rows(bench):
    for file, names in (("a", ["id", "price", "count"]), ("b", ["id", "count", "price"])):
        model(bench, {"header": False, "column_names": names})
        bench.write(f"{file}.csv", f"{ord(file)},5,100\n")
        bench.run()
        archive(bench, file)
    assert shown(bench, "count, price") == "5,100 5,100"


def test_a_key_does_not_become_text_without_its_spelling(bench):
    model(bench)
    write(bench, a="25/03/2025,10", b="25/03/2025,11")
    bench.run()
    archive(bench, "a")
    model(bench, types={"id": "text"})
    assert "spells it like '25/03/2025'" in bench.fail("data")


@pytest.mark.parametrize(
    "options",
    [
        {"key": "id", "replace_by": "month"},
        {"key": [], "replace_by": "month"},
        {"key": "month", "unique_key": False},
    ],
)
def test_a_group_is_replaced_by_news_of_it_and_not_by_a_purge(bench, memory, options):
    bench.table({"type": "memory"}, "t", cursor="at", **options)
    memory["t"] = records("id month at", (1, 1, 1), (2, 1, 2), (3, 2, 3), (4, 2, 3))
    bench.run()
    memory["t"] = records("id month at", (2, 1, 2), (4, 2, 4))
    assert bench.run(full=True).pipelines["T"].rows_kept == 1
    assert shown(bench, "id") == "1 2 4"


def test_the_sources_own_key_changes(bench):
    with closing(sqlite3.connect(bench.folder / "s.db")) as database:
        bench.table({"type": "sql", "url": "sqlite:///s.db"}, "t", cursor="o")
        database.executescript("CREATE TABLE t (o int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
        bench.run()
        database.executescript(
            "DROP TABLE t; CREATE TABLE t (o int, l int, PRIMARY KEY (o, l));"
            "INSERT INTO t VALUES (1, 1), (2, 1), (2, 2)"
        )
    bench.run()
    assert shown(bench) == "1,1 2,1 2,2"


def test_a_file_that_is_only_left_out_takes_its_rows_along(orders):
    write(orders, "id,Amount", o_03="3,1.00")
    orders.run()
    model(orders, {"exclude": "o_02.csv"})
    orders.run()
    assert shown(orders, "id") == "1 3"


def test_a_key_that_does_not_fit_the_kept_rows(bench):
    model(bench)
    write(bench, a="1,x 2,x", b="3,y", c="4,y")
    bench.run()
    archive(bench, "a", "b")
    model(bench, key="v")
    assert "repeats or is NULL in rows that the source no longer has" in bench.fail("data")
    write(bench, a="1,x")
    assert "take the place of 1 row" in bench.fail("data")
    bench.run(allow_shrink=True)
    assert shown(bench) == "1,x 4,y"
    model(bench)
    bench.run()
    assert shown(bench) == "1,x 3,y 4,y"


def test_a_finer_key_revives_no_row_that_a_later_file_took_out(bench):
    write(bench, "id,part,v", a="1,p,open", b="1,p,void")
    model(bench, where="v <> 'void'")
    bench.run()
    archive(bench, "b")
    model(bench, where="v <> 'void'", key=["id", "part"])
    assert "'part' is not known" in bench.fail("data")


def test_a_full_load_does_not_take_the_place_of_kept_rows(orders):
    model(orders, load="full")
    assert "no longer has 1 stored row" in orders.fail("data")
    model(orders, sync_deletes=True, types={"Amount": "integer"})
    orders.run()
    assert shown(orders) == "2,10"


def test_rejects_of_a_file_that_is_gone_stay(bench):
    model(bench, types={"v": "integer"}, on_bad_row="reject")
    write(bench, a="1,x 2,2", b="3,3")
    bench.run()
    archive(bench, "a")
    bench.run(full=True)
    assert rejects(bench, "file") == [("a.csv",)]


def test_what_was_loaded_once_is_not_loaded_over(bench):
    model(bench, load="once")
    write(bench, a="1,5")
    bench.run()
    model(bench, load="once", types={"v": "text"})
    bench.run()
    write(bench, a="1,6")
    model(bench, load="once")
    assert "no longer has 1 stored row" in bench.fail("data")


@pytest.mark.parametrize(
    ("edit", "rows"),
    [
        ({"types": {"v": "decimal(9,1)", "id": "text"}}, "1,1,5.0 2,3,7.0"),
        ({"aliases": {"no": "id"}, "key": "no"}, "1,1,5 2,3,7"),
        ({"key": "v"}, "1,1,5 2,3,7"),
        ({"where": "v <> 7"}, "1,1,5"),
        ({"cursor": "id"}, "1,1,5 2,3,7"),
        ({"cursor": {"column": "at", "start": 2}}, "2,3,7"),
    ],
)
def test_purged_rows_of_a_table(bench, memory, edit, rows):
    pipeline = {"key": "id", "cursor": "at"}
    bench.table({"type": "memory"}, "t", **pipeline)
    memory["t"] = records("id at v", (1, 1, 5), (2, 2, 6))
    bench.run()
    memory["t"] = records("id at v", (2, 3, 7))
    bench.table({"type": "memory"}, "t", **pipeline | edit)
    bench.run()
    assert shown(bench) == rows
    memory["t"] = []
    bench.table({"type": "memory"}, "t", **pipeline, allow_empty=True)
    bench.run()
    assert shown(bench, "v::int").split()[0] == "5"


def test_every_type_is_carried_exactly(bench, memory):
    values = [2**62, Decimal("1234567890123456789.01"), 0.1, True, date(2025, 1, 1), "", b"\0\xff"]
    values += [datetime(2025, 1, 1, 1, 1, 1, 5), datetime(2025, 10, 26, 1, tzinfo=UTC), {"a": 1}]
    names = " ".join(f"c{n}" for n in range(len(values)))
    memory["t"] = records(f"id {names} nothing", (1, *values, None), (2, *values, None))
    bench.table({"type": "memory"}, "t", key="id", cursor="id")
    bench.run()
    before = bench.contents()
    del memory["t"][0]
    assert bench.run(full=True).pipelines["T"].rows_kept == 1
    assert bench.contents() == before


def test_a_key_that_gets_its_zeros_back_is_the_same_key(bench, memory):
    memory["t"] = records("id at", ("0041", 1), ("0042", 2))
    bench.table({"type": "memory"}, "t", key="id", cursor="at", types={"id": "integer"})
    bench.run()
    bench.table({"type": "memory"}, "t", key="id", cursor="at")
    bench.run()
    assert shown(bench, "id") == "0041 0042"


def test_a_rolling_export_keeps_its_rows_when_it_loses_its_cursor(bench):
    model(bench, cursor="id")
    for rows in ("1,a 2,a", "2,a 3,a"):
        write(bench, export=rows)
        bench.run()
    model(bench)
    bench.run()
    write(bench, export="3,b")
    bench.run()
    assert shown(bench) == "1,a 3,b"


def test_children(bench, memory):
    def with_source(**options):
        source = {"type": "memory", "retries": 0, **options}
        pipeline = {"source": "s", "table": "t", "key": "id", "cursor": "id"}
        bench.model(sources={"s": source}, pipelines={"T": pipeline}, skip_offline_sources=True)

    memory["t"], memory.places["b"] = records("id", (1,), (2,)), {"t": records("id", (1,), (2,))}
    with_source()
    bench.run()
    del memory["t"][0]
    with_source(code="A", children={"B": {"place": "b"}})
    bench.run()
    del memory.places["b"]["t"][0]
    memory.offline.add("b")
    bench.run(full=True)
    bench.write(
        "starloom.yaml",
        (text := (bench.folder / "starloom.yaml").read_text()).replace(
            '"cursor": "id"', '"load": "full"'
        ),
    )
    assert "once it is back" in bench.fail("source")
    bench.write("starloom.yaml", text)
    memory.offline.clear()
    bench.run()
    assert shown(bench, "_source, id") == "A,1 A,2 B,1 B,2"
    with_source(code="A", children={"C": {"place": "b"}})
    assert "rows of a code that its source no longer has" in bench.fail("data")


@pytest.mark.parametrize(
    "edit",
    [
        {"aliases": {"Total": "Amount"}},
        {"key": ["id", "Amount"]},
        {"columns": ["id"]},
        {"types": {"Amount": "text"}},
    ],
)
def test_publish_loses_nothing(orders, edit):
    model(orders, **edit)
    assert orders.project.publish().errors == []
    assert shown(orders, "id") == "1 2"
    model(orders, aliases={"Total": "Amount"})
    orders.run()
    assert shown(orders) == "1,100.00 2,10.00"
