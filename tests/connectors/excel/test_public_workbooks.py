from datetime import date
from decimal import Decimal

import pytest

from support.loading import load_all, rejects

pytestmark = pytest.mark.extended


@pytest.fixture
def source(shared):
    return {"type": "excel", "path": str(shared / "data/excel")}


@pytest.mark.quick
def test_plain_sheets(bench, source):
    load_all(bench, source, **{s: f"datasets.xlsx/{s}" for s in ("mtcars", "chickwts", "quakes")})
    assert bench.rows("mtcars", "count(*), sum(mpg)") == [(32, Decimal("642.9"))]
    assert bench.rows("chickwts", "count(*), sum(weight)") == [(71, 18553)]
    assert bench.rows("quakes", "count(*), sum(mag), sum(depth)") == [
        (1000, Decimal("4620.4"), 311371)
    ]


@pytest.mark.quick
def test_notes_formulas_and_a_union_of_sheets(bench, source):
    columns = ["_sheet", "_row", "Age", "Has kids", "Date of birth"]
    table = {"table": "deaths.xlsx/*", "columns": columns}
    load_all(
        bench,
        source,
        T=table | {"options": {"range": "A5:F15"}},
        Auto=table | {"options": {"skip_footer": 4}},
    )
    totals = '_sheet, count(*), sum(Age), count_if("Has kids")'
    assert bench.query(f"SELECT {totals} FROM warehouse.T GROUP BY 1 ORDER BY 1") == [
        ("arts", 10, 729, 7),
        ("other", 10, 754, 8),
    ]
    assert bench.rows("T", '_sheet, _row, "Date of birth"')[0] == ("arts", 6, date(1947, 1, 8))
    assert bench.rows("Auto") == bench.rows("T")
    bench.table(source, "deaths.xlsx/*")
    assert "sheet arts: It ends with 4 rows like a note" in bench.fail("data")


def test_mixed_columns_keep_every_value(bench, source):
    kinds = {"logical": 10, "numeric": 7, "date": 7, "text": 6}
    load_all(bench, source, **{kind: f"type-me.xlsx/{kind}_coercion" for kind in kinds})
    assert {kind: len(bench.rows(kind)) for kind in kinds} == kinds
    assert {row[0] for row in bench.rows("date")} == {
        None, "2016-05-23", "2016-04-28 11:30:00", "true", "cabbage", "4.3", "39448",
    }  # fmt: skip
    assert [row[0] for row in bench.rows("numeric")].count("123456") == 2


def test_geometry_headers_dates_and_errors(bench, source):
    bare = {"options": {"header": False}}
    load_all(
        bench,
        source,
        Geometry="geometry.xlsx",
        Unnamed="unnamed-duplicated-columns.xlsx",
        From1900={"table": "date.xlsx", **bare},
        From1904={"table": "date_1904.xlsx", **bare},
        Errors={"table": "errors.xlsx/*", "on_bad_row": "reject", **bare},
    )
    assert list(bench.types("Geometry")) == ["B3", "C3", "D3"]
    assert bench.rows("Geometry") == [(f"B{n}", f"C{n}", f"D{n}") for n in (4, 5, 6)]
    assert list(bench.types("Unnamed")) == ["column_1", "var2", "column_3", "var2_2"]
    assert bench.rows("Unnamed") == [(1, "a", Decimal("1.1"), "aa"), (2, "b", Decimal("2.1"), "bb")]
    dates = [("2021-01-01", 15), ("2021-01-02", 16), ("255:10:10", 17)]
    assert bench.rows("From1900") == bench.rows("From1904") == dates
    errors = ["#DIV/0!", "#NAME?", "#VALUE!", "#NULL!", "#REF!", "#NUM!", "#N/A"]
    assert rejects(bench) == [
        (row, f"'column_1' holds {error}, not a value.") for row, error in enumerate(errors, 1)
    ]
