"""A published type never becomes text by itself, and is otherwise that of a rebuild."""

from datetime import date, datetime
from decimal import Decimal as D

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.workbooks import write_xlsx

pytestmark = pytest.mark.extended

CSV = {"type": "csv"}
LOADS = {
    "full": {},
    "by files": {"load": "incremental", "key": "id"},
    "by a cursor": {"cursor": "id", "key": "id"},
}
each_load = pytest.mark.parametrize("load", LOADS.values(), ids=list(LOADS))


def rejects(bench):
    return bench.query("SELECT file, row, reason FROM _starloom.rejects ORDER BY ALL")


@pytest.mark.parametrize(
    ("good", "bad", "type_"),
    [
        ("5", "six", "integer"),
        ("5", "0041", "integer"),
        ("5", "2025-01-31", "integer"),
        ("5", "5%", "integer"),
        ("5", "-", "integer"),
        ("5%", "5", "decimal(18,2)"),
        ("$5.00", "€4.00", "decimal(18,2)"),
        ("2.50", "0." + "3" * 45, "decimal(18,2)"),
        ("2025-01-31", "2025-02-30", "date"),
        ("2025-01-31 10:00", "2025-01-31 10:00Z", "timestamp"),
        ("2025-01-31 10:00Z", "2025-01-31 10:00", "timestamptz"),
        ("true", "maybe", "boolean"),
        ("10:30", "25:00", "time"),
    ],
)
def test_a_value_that_does_not_fit_is_a_bad_row(bench, good, bad, type_):
    bench.table(CSV, "*.csv")
    bench.write("a.csv", f"id,v\n1,{good}\n")
    bench.run()
    bench.write("b.csv", f"id,v\n2,{good}\n3,{bad}\n")
    for full in (False, True):
        message = bench.fail("data", full=full)
        assert "b.csv has at least 1 bad row" in message
        assert f"row 3: '{bad}' in 'v' does not fit the type {type_}." in message


@each_load
def test_a_rejected_stray_leaves_the_type_and_others_still_widen_it(bench, load):
    bench.table(CSV, "*.csv", on_bad_row="reject", **load)
    bench.write("a_1.csv", "id,v\n1,5\n")
    bench.run()
    bench.write("a_2.csv", "id,v\n2,six\n3,2.5\n4,+7\n")
    for full in (False, True):
        bench.run(full=full)
        assert bench.rows() == [(1, 5), (3, D("2.5")), (4, 7)]
        assert [each[:2] for each in rejects(bench)] == [("a_2.csv", 2)]


@pytest.mark.quick
def test_other_marks_are_named_as_the_cause_only_where_they_are(bench):
    bench.table(CSV, "a.csv", on_bad_row="reject")
    bench.write("a.csv", "id,v\n1,$5.00\n")
    bench.run()
    bench.write("a.csv", "id,v\n1,$5.00\n2,TBC\n3,€4.00\n")
    bench.run()
    (*_, word), (*_, euros) = rejects(bench)
    assert ("`null_values`" in word, "`amount_marks`" in euros) == (True, True)


@pytest.mark.quick
def test_history_opens_no_revision_for_a_stray(bench):
    steps = [{"type": "history", "mode": "scd2"}]
    bench.table(CSV, "a.csv", key="id", on_bad_row="reject", steps=steps)
    bench.write("a.csv", "id,v\n1,5\n2,6\n")
    bench.run(as_of=datetime(2025, 1, 1))
    bench.write("a.csv", "id,v\n1,5\n2,six\n")
    bench.run(as_of=datetime(2025, 1, 2))
    assert bench.rows(columns="id, v, IsCurrent") == [(1, 5, True), (2, 6, True)]


WRITERS = {
    "json": lambda path, values: path.write_text(str([{"v": v} for v in values]).replace("'", '"')),
    "xml": lambda path, values: path.write_text(
        "<all>" + "".join(f"<row><v>{v}</v></row>" for v in values) + "</all>"
    ),
    "excel": lambda path, values: write_xlsx(path, {"S": [["v"], *([v] for v in values)]}),
    "parquet": lambda path, values: pq.write_table(
        pa.table({"v": list(map(str, values)) if "six" in values else values}), path
    ),
}


@pytest.mark.parametrize("format_", WRITERS)
def test_every_format_holds_its_types(bench, format_):
    name = "a.xlsx" if format_ == "excel" else f"a.{format_}"
    bench.table({"type": format_, "path": name}, "S" if format_ == "excel" else name)
    WRITERS[format_](bench.folder / name, [5, 7])
    bench.run()
    WRITERS[format_](bench.folder / name, [5, "six", 7])
    assert "'six' in 'v' does not fit the type integer" in bench.fail("data")


def test_the_advice_works_and_no_other_edit_lets_a_stray_in(bench):
    bench.table(CSV, "a.csv")
    bench.write("a.csv", "id,v\n1,5\n")
    bench.run()
    bench.write("a.csv", "id,v\n1,5\n2,n/a\n3,six\n")
    assert "`null_values`" in bench.fail("data")
    bench.table(CSV | {"null_values": "n/a"}, "a.csv", columns=["id", "v"])
    assert "row 4: 'six'" in bench.fail("data")
    bench.table(CSV | {"null_values": "n/a"}, "*.csv")
    assert "row 4: 'six'" in bench.fail("data")
    bench.table(CSV | {"null_values": "n/a"}, "a.csv", types={"v": "text"})
    bench.run()
    assert bench.rows() == [(1, "5"), (2, None), (3, "six")]


def test_an_edit_may_explain_another_type(bench):
    bench.table(CSV, "a.csv")
    bench.write("a.csv", "v\n20250305\n")
    bench.run()
    bench.table(CSV | {"date_format": "%Y%m%d"}, "a.csv")
    bench.run()
    assert bench.rows() == [(date(2025, 3, 5),)]
    bench.write("other.csv", "v\nwords\n")
    bench.table(CSV | {"date_format": "%Y%m%d"}, "other.csv")
    bench.run()
    assert bench.rows() == [("words",)]


def test_a_column_without_values_keeps_its_type(bench):
    bench.table(CSV, "a.csv")
    bench.write("a.csv", "id,v\n1,5\n")
    bench.run()
    bench.write("a.csv", "id,v\n1,\n")
    for full in (False, True):
        bench.run(full=full)
        assert bench.types()["v"] == "BIGINT"


@each_load
@pytest.mark.parametrize(
    ("first", "wrong", "mended", "type_", "rows"),
    [
        ("9", "n/a", "100", "BIGINT", [9, 100]),
        ("2025-01-31", "2025-02-30", "2025-02-28", "DATE", [date(2025, 1, 31), date(2025, 2, 28)]),
        ("$1.00", "€2.00", "$2.00", "DECIMAL(18,2)", [1, 2]),
        ("true", "maybe", "false", "BOOLEAN", [True, False]),
    ],
)
def test_a_mended_file_gives_the_type_of_a_rebuild(bench, load, first, wrong, mended, type_, rows):
    bench.table(CSV, "*.csv", **load)
    bench.write("a_1.csv", f"id,v\n1,{first}\n")
    bench.write("a_2.csv", f"id,v\n2,{wrong}\n")
    bench.run()
    assert bench.rows(columns="id, v") == [(1, first), (2, wrong)]
    bench.write("a_2.csv", f"id,v\n2,{mended}\n")
    bench.run()
    assert (bench.types()["v"], bench.rows()) == (type_, list(enumerate(rows, 1)))


def test_only_the_last_stray_to_go_ends_the_text_and_reads_other_files(bench):
    bench.table(CSV, "*.csv")
    for name, value in {"a": "1", "b": "n/a", "c": "tbc"}.items():
        bench.write(f"{name}.csv", f"v\n{value}\n")
    bench.run()
    bench.write("b.csv", "v\n2\n")
    assert (bench.run().pipelines["T"].rows_read, bench.types()["v"]) == (1, "VARCHAR")
    (bench.folder / "c.csv").unlink()
    bench.run()
    assert bench.rows() == [(1,), (2,)]


@pytest.mark.parametrize("load", ["full", "incremental"])
def test_a_type_narrows_again_only_when_no_row_needs_it(bench, load):
    bench.table(CSV, "*.csv", load=load, key="id")
    for number, value in enumerate(["1.5", "2.125", "3.25"]):
        bench.write(f"a_{number}.csv", f"id,v\n{number},{value}\n")
    bench.run()
    bench.write("a_2.csv", "id,v\n2,3\n")
    assert (bench.run().pipelines["T"].rows_read, bench.types()["v"]) == (1, "DECIMAL(18,3)")
    bench.write("a_1.csv", "id,v\n1,2\n")
    bench.run()
    assert (bench.types()["v"], bench.rows(columns="v")) == ("DECIMAL(18,1)", [(1.5,), (2,), (3,)])


def test_a_last_good_row_and_an_archived_one_keep_their_places(bench):
    bench.table(CSV, "*.csv", load="incremental", key="id", on_bad_row="reject")
    archived = bench.write("a_1.csv", "id,v,w\n1,1,1.25\n")
    bench.write("a_2.csv", "id,v,w\n2,2.125,2\n")
    bench.run()
    archived.unlink()
    for number in (3, 4):
        bench.write("a_2.csv", f"id,v,w\n2,six,2\n3,{number},3\n")
        bench.run()
        assert bench.rows() == [(1, 1, D("1.25")), (2, D("2.125"), 2), (3, number, 3)]


def test_a_stray_beyond_the_sample_is_found_and_missed_when_it_goes(bench):
    bench.table(CSV, "*.csv")
    numbers = "v\n" + "".join(f"{n}\n" for n in range(3000))
    bench.write("a.csv", numbers + "n/a\n")
    bench.write("b.csv", "v\n1\n")
    assert "because of 'n/a'" in str(bench.run().warnings[0])
    bench.write("b.csv", "v\n2\n")
    assert bench.run().pipelines["T"].rows_read == 1
    bench.write("a.csv", numbers)
    bench.run()
    assert bench.rows(columns="max(v)") == [(2999,)]
