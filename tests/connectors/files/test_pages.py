"""Printed reports and joined files."""

import pytest

from support.csv_files import split
from support.loading import load_all
from support.workbooks import write_xlsx

ROWS = [["a", "x", "10"], ["b", "y", "20"]]


@pytest.mark.parametrize("block_bytes", [1, 2**16])
@pytest.mark.parametrize(
    ("top", "between", "end", "options"),
    [
        ("Item,Kind,Amt", "Page 1 of 2\n\fItem,Kind,Amt", "Page 2 of 2", {}),
        ("Item,Kind,Amt", ",,Seite 1 von 2\n\f\nItem,Kind,Amt", ",,Seite 2 von 2", {}),
        ("Item,Kind,Amt", "Page 1\nItem,Kind,Amt", "Page 2", {}),
        ("Item,Kind,Amt", "Printed 2025-03-01 - page 1/2,,", "", {}),
        ("Stock list\n\nItem,Kind,Amt", "\fStock list\n\nItem,Kind,Amt", "", {}),
        ("Stock, Page 1\n\nItem,Kind,Amt", "Stock, Page 2\nItem,Kind,Amt", "", {}),
        ('"Item","Kind","Amt"', '\f"Item","Kind","Amt"', "", {}),
        ("Item,Amt,Amt", "Item,Amt,Amt", "", {}),
        ("Item,Kind,Amt", "Item,Kind,Amt", "", {"column_names": ["p", "q", "r"]}),
        (",Of,\nItem,Kind,Amt", ",Of,\nItem,Kind,Amt", "", {"header": [1, 2]}),
    ],
)
def test_page_breaks_are_left_out(top, between, end, options, block_bytes):
    warnings = []
    content = f"{top}\na,x,10\n{between}\nb,y,20\n{end}"
    assert split(content, block_bytes, warnings.append, **options)[1] == ROWS
    assert [each.startswith("Left out row") for each in warnings] == [True]


@pytest.mark.parametrize("row", ["Page 1,,", "Page 1 of 2,,5", "Page 1 of 2,x,", "Item,Kind,7"])
def test_rows_that_only_resemble_a_page_break_stay(row):
    assert split(f"Item,Kind,Amt\na,x,10\n{row}\nb,y,20\n")[1][1] == row.split(",")


def test_a_printed_workbook(bench):
    top = [["Stock list"], [], ["Item", 2024, 2025]]
    rows = [*top, ["a", 1, 2], ["Page 1 of 2"], *top, ["b", 3, 4], ["Page 2 of 2"]]
    write_xlsx(bench.folder / "a.xlsx", {"S": rows})
    assert "sheet S: Left out rows 5, 6, 8, 10:" in load_all(bench, {"type": "excel"}, T="a.xlsx")
    assert bench.rows() == [("a", 1, 2), ("b", 3, 4)]
