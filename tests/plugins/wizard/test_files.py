"""Models of folders, files and workbooks."""

import gzip
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from starloom import ModelError, SourceError

from support.workbooks import write_xlsx

pytestmark = pytest.mark.extended


def test_a_folder_of_mixed_formats(wizard):
    wizard.data.write("customers.json", '{"data": [{"id": 1, "name": "Kea"}], "total": 1}')
    wizard.data.write("regions.xml", "<all><region><id>7</id><name>South</name></region></all>")
    wizard.data.write("orders.csv.gz", gzip.compress(b"id,customer_id,region_id,net\n5,1,7,2.50\n"))
    wizard.data.write("README.txt", "Exports, made nightly")
    wizard.data.write("todo.txt", "ask about\nthe rates")
    pq.write_table(pa.table({"sku": ["a"], "stock": [3]}), wizard.data.folder / "items.parquet")
    write_xlsx(wizard.data.folder / "rates.xlsx", {"Sheet1": [["Code", "Rate"], ["NZD", 1.5]]})
    wizard.sqlite("CREATE TABLE notes (id INTEGER PRIMARY KEY)", "data/notes.bin")
    wizard.init()
    assert set(wizard.pipelines) == {"customers", "regions", "orders", "items", "rates", "notes"}
    assert wizard.report("Total net", ["customers.name", "regions.name"]) == [
        ("Kea", "South", Decimal("2.50"))
    ]
    assert wizard.written["sources"]["csv"]["path"] == "../data"
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


@pytest.mark.parametrize("name", ["sales [final] #2.csv", "sales_2025.tsv"])
@pytest.mark.slow
def test_a_single_file(wizard, name):
    wizard.data.write(name, "id\tnet\n1\t2\n")
    wizard.files(other="a\n1\n")
    wizard.init(f"data/{name}")
    assert list(wizard.pipelines) == [name[:-4]]
    assert wizard.report("Total net") == [(2,)]


def test_a_workbook_has_a_pipeline_for_each_sheet(wizard):
    sheets = {
        "Shops": [["Shop No", "Name"], [1, "Quay"]],
        "Takings": [["Takings by day"], [], ["Day", "Shop No", "Cash"], [date(2024, 5, 1), 1, 9.5]],
        "Empty": [],
    }
    write_xlsx(wizard.data.folder / "book.xlsx", sheets)
    wizard.init("data/book.xlsx")
    assert list(wizard.pipelines) == ["Shops", "Takings"]
    assert wizard.report("Total Cash", ["Shops.Name", "Date.Year"]) == [("Quay", 2024, 9.5)]
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


@pytest.mark.parametrize(
    "pattern",
    [
        "sales_{}.csv",
        "sales 2025-0{}-01.csv",
        pytest.param("202{}/sales.csv", marks=pytest.mark.slow),
        pytest.param("sales/part-{}.csv", marks=pytest.mark.slow),
    ],
)
def test_a_series_is_one_pipeline_that_takes_in_later_files(wizard, pattern):
    for number in (1, 2):
        wizard.data.write(pattern.format(number), f"id,net\n{number},{number}0\n")
    wizard.files(sales_targets="team,goal\nA,5\n")
    wizard.init()
    assert set(wizard.pipelines) == {"sales", "sales_targets"}
    wizard.data.write(pattern.format(3), "id,net\n3,30\n")
    wizard.run()
    assert wizard.rows("sales") == [(1, 10), (2, 20), (3, 30)]


@pytest.mark.slow
def test_partitions_are_one_pipeline(wizard):
    rows = pa.table({"id": [1, 2], "area": ["north", "south"]})
    pq.write_to_dataset(rows, wizard.data.folder / "visits", ["area"])
    wizard.init()
    assert wizard.rows("visits") == [(1, "north"), (2, "south")]
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


@pytest.mark.quick
def test_numbered_files_of_other_shapes_stay_apart(wizard):
    wizard.files(t1="a\n1\n", t2="a\n2\n", t3="b\n3\n")
    assert "t: A glob would also match 't3.csv'" in wizard.init()
    assert (wizard.rows("t", "a, _file"), wizard.rows("t3")) == (
        [(1, "t1.csv"), (2, "t2.csv")],
        [(3,)],
    )


@pytest.mark.slow
def test_files_of_one_stem_get_names_of_their_own(wizard):
    wizard.files(**{"nz/stock": "a\n1\n", "au/stock": "a\n2\n", "date": "day\n2025-01-01\n"})
    wizard.init()
    assert (wizard.rows("nz_stock_csv"), wizard.rows("au_stock_csv")) == ([(1,)], [(2,)])
    assert wizard.report("date count", "Calendar.Year") == [(2025, 1)]


def test_the_text_null_is_no_value_but_na_is_one(wizard):
    wizard.files(fees="id,price\n1,5 DR\n")
    wizard.files(sites="id,country,staff,visits\n1,NA,NULL,n/a\n" + "2,NULL,4,7\n" * 5)
    said = wizard.init()
    assert wizard.rows("sites")[:2] == [(1, "NA", None, "n/a"), (2, None, 4, "7")]
    assert "'visits' holds numbers, but is text because of 'n/a'" in said
    assert "'price' holds numbers, but is text because of '5 DR'" in said


def test_the_order_of_day_and_month_is_never_guessed(wizard):
    wizard.files(visits="id,seen,paid\n1,01/02/2025,2025-02-25\n")
    said = wizard.init()
    assert wizard.rows("visits") == [(1, "01/02/2025", date(2025, 2, 25))]
    assert "'seen' has dates such as 01/02/2025" in said
    assert "date_format" in wizard.text


def test_an_option_of_the_source_settles_it(wizard):
    wizard.data.write("visits.csv", "id,seen,café\n1,01/02/2025,é\n".encode("cp1252"))
    wizard.init("data", "--option", "date_format=%m/%d/%Y", "--option", "encoding=cp1252")
    assert wizard.rows("visits") == [(1, date(2025, 1, 2), "é")]


@pytest.mark.slow
def test_what_cannot_be_read_is_named_and_the_rest_runs(wizard):
    wizard.files(good="id\n1\n", bare="id,name\n", blank="")
    wizard.data.write("broken.json", '{"a": ')
    wizard.data.write("damaged.xlsx", b"PK\x03\x04 and no more")
    write_xlsx(wizard.data.folder / "sound.xlsx", {"S": [["id"], [1]]})
    said = wizard.init()
    assert set(wizard.pipelines) == {"good", "bare", "sound"}
    for told in (
        "'blank' is left out",
        "'broken' is left out",
        "'damaged.xlsx' is left",
    ):
        assert told in said
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


def test_bad_rows_are_left_out_only_if_the_user_says_so(wizard):
    wizard.files(ragged="id,n\n1,2\n3,4,5\n6,7\n")
    assert "ragged: Some rows" in wizard.command("init", "model", "--from", "data").err
    assert "`on_bad_row: reject`" in wizard.fail("data")
    wizard.write("starloom.yaml", wizard.text.replace("# on_bad_row:", "on_bad_row:"))
    wizard.run()
    assert wizard.rows("ragged") == [(1, 2), (6, 7)]


def test_names_and_data_stay_text(wizard, monkeypatch):
    monkeypatch.setenv("NET", "leaked")
    columns = ["${NET}", "a #b# fee", "[x], 'fee'", 'say "hi": fee', "@FEE", "null", "010"]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in ["id", *columns, "at: #1]"])
    name = "${NET} #1: {it's}"
    wizard.data.write(f"{name}.csv", f"{header}\n1,2,3,4,5,6,7,8,2025-01-01 10:00\n".encode())
    wizard.init()
    assert list(wizard.types(name))[1:8] == columns
    totals = [f"Total {column}" for column in columns[:5]]
    assert wizard.report(totals, "Date.Year") == [(2025, *range(2, 7))]
    assert wizard.command("refresh", "--model", "model").out == "No drift was found.\n"


@pytest.mark.parametrize(
    ("files", "source", "error", "message"),
    [
        ({"a.pdf": "x"}, "data", ModelError, "has no SQLite database, and its files end in none"),
        ({"a.pdf": "x"}, "data/a.pdf", ModelError, "is not an SQLite database"),
        ({}, "dta", ModelError, "There is no file or folder 'dta'"),
        ({"a.json": "{"}, "data", SourceError, "'a' cannot be read"),
    ],
)
def test_a_source_without_tables_leaves_nothing_behind(wizard, files, source, error, message):
    for name, text in files.items():
        wizard.data.write(name, text)
    with pytest.raises(error, match=message):
        wizard.command("init", "deep/model", "--from", source)
    assert not (wizard.home / "deep").exists()


def test_a_dot_is_the_current_folder_and_not_its_parent(wizard, monkeypatch):
    wizard.files(beside="id\n1\n")
    wizard.write("own.csv", "id\n1\n")
    monkeypatch.chdir(wizard.folder)
    wizard.command("init", "--from", ".")
    assert list(wizard.pipelines) == ["own"]


@pytest.mark.parametrize(
    ("first", "later", "other"),
    [
        (["q1", "q2"], "Q3", "quotes"),
        (["jan", "feb"], "September", "customers"),
        (["sales_jan_2025", "sales_feb_2025"], "sales_mar_2026", "sales_targets_2025"),
    ],
)
def test_a_series_of_periods_takes_in_later_ones_and_nothing_else(wizard, first, later, other):
    wizard.files(**dict.fromkeys(first, "net\n1\n"), regions="name\nSouth\n")
    wizard.init()
    wizard.files(**{later: "net\n20\n", other: "net\n300\n"})
    wizard.run()
    assert wizard.report("Total net") == [(22,)]


def test_a_series_may_gain_a_column(wizard):
    wizard.files(s_2023="id,net\n1,1\n", s_2024="id,net,channel\n2,20,web\n")
    assert "s_2023.csv has no column 'channel'" in wizard.init()
    assert wizard.rows("s") == [(1, 1, None), (2, 20, "web")]


def test_null_after_the_sample_is_no_value_and_other_text_is_explained(wizard):
    wizard.files(sales="id,net\n1,1\n2,20\n3,300\n4,NULL\n")
    wizard.init("data", "--rows", "2")
    assert wizard.report("Total net") == [(321,)]
    wizard.files(sales="id,net\n1,1\n2,tbc\n")
    assert "row 3: 'tbc' in 'net' does not fit" in wizard.fail("data")


def test_an_empty_file_stays_in_its_series(wizard):
    wizard.files(o_1="id\n1\n", o_2="id\n2\n", o_3="")
    for number in (1, 2):
        write_xlsx(wizard.data.folder / f"w_{number}.xlsx", {"S": [["no"], [number]]})
    wizard.data.write("w_3.xlsx", b"")
    said = wizard.command("init", "model", "--from", "data").err
    assert "o_3.csv: A run will stop" in said
    assert "w_3.xlsx: A run will stop" in said
    assert wizard.project.tables("excel") == ["w_1.xlsx/S", "w_2.xlsx/S", "w_3.xlsx"]
    wizard.files(o_3="id\n3\n")
    write_xlsx(wizard.data.folder / "w_3.xlsx", {"S": [["no"], [3]]})
    wizard.run()
    assert wizard.rows("o") == wizard.rows("w") == [(1,), (2,), (3,)]
