import os

import pytest

from support.loading import rejects

pytestmark = pytest.mark.extended


def model(bench, source=(), **pipeline):
    options = {"key": "id", "load": "incremental", **pipeline}
    bench.table({"type": "csv", **dict(source)}, "*.csv", **options)


def files(bench, **contents):
    """Each is rows of `id,v`, with spaces between; None removes the file."""
    for name, rows in contents.items():
        if rows is None:
            (bench.folder / f"{name}.csv").unlink()
        else:
            bench.write(f"{name}.csv", "\n".join(["id,v", *rows.split()]) + "\n")


def after(bench, **contents):
    """How many rows the next run reads, and those that it leaves."""
    files(bench, **contents)
    read = bench.run().pipelines["T"].rows_read
    return read, " ".join(f"{id_},{v}" for id_, v in bench.rows("T", "id, v"))


def test_new_changed_and_removed_files(bench):
    model(bench)
    assert after(bench, a="1,a 2,a") == (2, "1,a 2,a")
    assert after(bench, c="2,c 3,c") == (2, "1,a 2,c 3,c")
    assert after(bench) == (0, "1,a 2,c 3,c")
    assert after(bench, b="1,b 3,b") == (2, "1,b 2,c 3,c")
    assert after(bench, c="2,C 3,C 4,C") == (3, "1,b 2,C 3,C 4,C")
    assert after(bench, b=None) == (0, "1,b 2,C 3,C 4,C")
    assert after(bench, c="3,C")[1] == "1,b 2,a 3,C"


@pytest.mark.quick
def test_sync_deletes_follows_removed_files(bench):
    model(bench, sync_deletes=True)
    assert after(bench, a="1,a 2,a", b="2,b 3,b") == (4, "1,a 2,b 3,b")
    assert after(bench, b=None)[1] == "1,a 2,a"


def test_a_full_load_equals_the_files_and_reads_only_those_that_changed(bench):
    model(bench, load="full")
    assert after(bench, a="1,a 2,a", b="3,b") == (3, "1,a 2,a 3,b")
    assert after(bench, b="4,b") == (1, "1,a 2,a 4,b")
    assert after(bench, a=None) == (0, "4,b")
    files(bench, c="4,c")
    assert all(part in bench.fail("data") for part in ("id = 4", "b.csv", "c.csv"))


@pytest.mark.quick
def test_without_a_key_equal_rows_are_kept(bench):
    model(bench, load="full", key=[])
    assert after(bench, a="1,a 1,a", b="1,a") == (3, "1,a 1,a 1,a")
    assert after(bench, a="1,a") == (1, "1,a 1,a")


def test_a_key_twice_in_one_of_several_files_stops_the_run(bench):
    model(bench)
    files(bench, a="7,red 7,blue", b="7,green")
    assert "a.csv, row 3" in bench.fail("data")


def test_a_change_that_keeps_the_size_and_the_time_is_seen(bench):
    model(bench)
    after(bench, a="1,a")
    before = (bench.folder / "a.csv").stat()
    files(bench, a="1,b")
    os.utime(bench.folder / "a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert after(bench) == (1, "1,b")


@pytest.mark.parametrize("key", [[], "id"])
@pytest.mark.parametrize("order", ["one by one", "the later first", "together"])
def test_a_month_that_is_sent_again_replaces_itself(bench, key, order):
    source = {"file_pattern": r"(?P<month>\d{4}-\d\d)"}
    model(bench, source, key=key, replace_by="month")
    first = {"2025-02": "9,feb", "2025-03": "1,a 2,a 3,a"}
    again = {"2025-03_v2": "1,b 2,b"}
    batches = {"one by one": [first, again], "the later first": [again, first]}
    for arrival in batches.get(order, [first | again]):
        rows = after(bench, **arrival)[1]
    assert rows == "1,b 2,b 9,feb"


def test_a_row_that_a_later_file_takes_out_of_where_stays_out(bench):
    model(bench, where="v <> 'gone'")
    after(bench, a="1,a 2,a", c="1,gone")
    assert after(bench, b="1,b")[1] == "2,a"


def test_a_source_that_suddenly_has_no_rows(bench):
    model(bench, load="full")
    after(bench, a="1,a 2,a 3,a")
    for emptied in ("", None):
        files(bench, a=emptied)
        assert "suddenly has no rows, where it had 3" in bench.fail("source")
    model(bench, load="full", allow_empty=True)
    assert after(bench, a="") == (0, "")
    assert after(bench, a="4,a") == (1, "4,a")


def test_an_empty_new_file_is_no_loss(bench):
    model(bench)
    after(bench, a="1,a")
    assert after(bench, b="") == (0, "1,a")


def test_a_number_that_is_declared_text_gets_its_spelling_back(bench):
    model(bench)
    after(bench, a="1,1.50 2,2.125")
    model(bench, types={"v": "text"})
    assert after(bench, b="3,XL") == (3, "1,1.50 2,2.125 3,XL")


def test_a_type_widens_without_reading_the_old_files(bench):
    model(bench)
    after(bench, a="1,5")
    files(bench, b="2,2.5")
    result = bench.run()
    assert "from integer to decimal" in str(result.warnings[0])
    assert (result.pipelines["T"].rows_read, after(bench)[1]) == (1, "1,5.0 2,2.5")


def test_schema_drift(bench):
    bench.table({"type": "json"}, "*.json", key="id", load="incremental")
    bench.write("a.json", '[{"id": 1, "size": 5}]')
    bench.run()
    bench.write("b.json", '[{"id": 2, "size": 5.5, "note": "n"}]')
    warnings = "\n".join(map(str, bench.run().warnings))
    assert "new column 'note'" in warnings
    assert "'size' changed from integer to decimal(18,1)" in warnings
    assert bench.rows() == [(1, 5, None), (2, 5.5, "n")]


def test_rejects_follow_their_file(bench):
    model(bench, types={"v": "integer"}, on_bad_row="reject")
    after(bench, a="1,1 2,x", b="3,y 4,4")
    assert rejects(bench, 'file, "row"') == [("a.csv", 3), ("b.csv", 2)]
    assert after(bench, a="1,1 2,2") == (2, "1,1 2,2 4,4")
    assert rejects(bench, 'file, "row"') == [("b.csv", 2)]


def test_where_a_row_came_from_stays_right_when_it_only_moves(bench):
    model(bench)
    after(bench, a="1,a 2,a")
    after(bench, a="2,a 1,a")
    model(bench, steps=[{"calculations": {"line": "_row"}}])
    bench.run()
    assert bench.rows("T", "id, line") == [(1, 3), (2, 2)]
    after(bench, a="1,a 2,a")
    assert bench.rows("T", "id, line") == [(1, 2), (2, 3)]
