"""Totals and subtotals. Here `/` ends a line and `*` marks a row that is not data."""

import random
from decimal import Decimal
from unittest.mock import patch

import pytest

from starloom import DataError
from starloom_csv import text
from starloom_csv.source import CsvSource

from support.csv_files import read
from support.loading import load_all
from support.workbooks import write_xlsx

pytestmark = pytest.mark.extended


def file_and_rows(table):
    lines = table.split(" / ")
    content = "".join(line.lstrip("*") + "\n" for line in lines)
    return content, [line for line in lines[1:] if line[0] != "*"]


@pytest.mark.parametrize(
    "table",
    [
        "Item,Amt / a,10 / b,20 / *Total,30",
        "Item,Amt / a,10 / *Total,10",
        "Item,Amt / a,0.1 / b,0.2 / c,(0.05) / *合計,0.25",
        "Item,Amt,Share / a,$10.50,40% / b,($2.00),60% / c,-,- / *Total,$8.50,100%",
        "Id,Amt / 1,10 / 2,20 / *Total,30",
        "Id,Amt / 1,10 / 2,20 / ,7",
        "Amt,Item / 10,a / 20,b / *30,Total",
        "R,Item,Amt / N,a,10 / N,b,20 / *Subtotal,,30 / S,a,5 / S,b,6",
        "R,Item,Amt / N,a,10 / N,b,20 / *N Total,,30 / S,a,5 / *S Total,,5 / *Grand Total,,35",
        "R,Item,Amt / N,a,10 / N,b,20 / *N,Total,30 / S,a,5 / S,b,6 / *S,Total,11 / *Total,All,41",
        "R,Item,Amt / N,a,10 / N,b,20 / *Jumla,,30 / S,a,5 / S,b,6 / *Jumla,,11",
        "R,Item,Qty,Amt / N,a,1,10 / N,b,2,20 / N,c,1,5 / N,d,1,5 / N,e,2,7 / *Jumla,,7,47",
        "R,Item,Amt / N,a,10 / N,b,20 / *,,30",
        "Day,Text,Amt,Balance / 2025-01-01,a,10,110 / 2025-01-02,b,20,130 / *Total,,30,130",
        "Day,Text,Amt / 2025-01-01,a,10 / 2025-01-01,b,-10 / *Total,,0",
        "Supplier,City,Amt / Shell,Hague,10 / Total,Paris,20 / *Total,,30",
        "Supplier,Amt / Shell,10 / Total,7 / BP,20 / *Total,37",
        "Supplier,City,Amt / Shell,Hague,10 / BP,London,20 / Total,Paris,30",
        "Supplier,Amt / Shell,10 / Total,7 / BP,20",
        "Supplier,Amt / Shell,10 / BP,20 / Total Energies,7",
        "Id,Supplier,Amt / 1,Shell,10 / 2,BP,20 / 3,Total,7",
        "Item,Amt / a,10 / b,20 / c,30",
        "Supplier,Amt / Total,5",
        "Item,Amt / Rent,10 / Fee,20 / Lump sum,30 / Fuel,5",
        "Supplier,Amt / a,1.50 / b,1.50 / Total,1.50 / c,12345678901234567.89",
        "Y,R,Amt / 2020,N,110 / 2020,S,220 / *2020,All,330 / 2021,N,1 / 2021,S,2 / *2021,All,3",
        "C,Sex,N / CH,M,41 / CH,F,52 / *CH,Both sexes,93 / DE,M,4 / DE,F,2 / *DE,Both sexes,6",
        "R,I,A / N,a,10 / N,b,20 / *N,Result,30 / S,a,5 / S,b,6 / *S,Result,11 / "
        "*Overall Result,,41",
        "Shop,City,Amt / Zara,Vigo,10 / Gap,Reno,20 / All Saints,,7",
        "Team,Won / red,1 / blue,0 / All,1 / red,1 / All,0",
        "Size,Amt / S,10 / M,20 / All,7",
        "Item,Amt / a,10 / ,10",
        "Id,Note,Amt / 1,x,10 / 2,y,20 / 3,,30",
        "Item,Note,Amt / a,x,10 / b,y,20 / c,,30 / d,z,1 / e,,2",
        "Item,Note,Amt / a,x,10 / b,,10",
        "Item,City,Amt / a,x,120.50 / b,y,20.25 / c,z,140.75",
        "Item,Qty,Amt / a,1,120.50 / b,2,20.25 / c,7,140.75",
    ],
)
def test_only_proven_totals_are_left_out(tmp_path, table):
    content, expected = file_and_rows(table)
    rows, said = read(tmp_path, content)
    assert (rows, "Left out row" in said) == (expected, "*" in table)


@pytest.mark.parametrize(
    "table",
    [
        "Item,Amt / a,10 / b,20 / *Total,31",
        "Item,Amt / a,10 / b,20 / *Total,30 / c,5",
        "Id,Amt / 1,10 / 2,20 / *,30",
        "Id,Amt / 1,100 / 2,200 / *,301",
        "Item,Amt / *Total,30 / a,10 / b,20",
        "Item,Amt / a,120.50 / b,20.25 / *Jumla,140.75",
        "Item,Amt / a,$120.50 / b,($20.25) / *Jumla,$100.25",
        "Item,Qty,Amt / a,1,10 / b,2,25 / *Jumla,3,35",
        "Item,Amt / a,10 / b,20 / c,10 / d,20 / e,10 / *Jumla,70",
        "Item,Amt / a,120 / b,25 / *Jumla,145 / c,7 / d,310 / *Jumla,317",
        "Item,Qty,Price / a,1,10 / b,2,20 / *Total,3,15",
        "R,Item,Amt / N,a,10 / N,b,20 / *Subtotal,,31 / S,a,5",
        "R,Item,Amt / N,a,10 / N,b,20 / *Total for March,,31",
        "R,Item,Amt / N,a,10 / N,b,20 / *,,31",
        "R,Item,Amt / N,a,10 / N,b,20 / *,,30 / S,a,5 / S,b,6 / *,,12",
        "R,Item,Amt / N,a,10 / N,b,20 / *Jumla,,30",
        "R,Item,Qty,Amt / N,a,1,10 / N,b,2,20 / *Jumla,,3,30",
        "Product,Colour,Qty,Amt / Pipe,red,1,9.99 / Nut,blue,2,19.98 / *Hose,,3,29.97",
        "Item,Amt / a,10.4 / b,20.4 / *Total sales,31",
        "Region,Amt / N,10 / S,20 / *All regions,30",
        "C,Sex,N / *CH,All,93 / CH,M,41 / CH,F,52 / *DE,All,6 / DE,M,4 / DE,F,2",
        "Name,City,No / a,x,1 / b,y,2 / *,,3 / d,z,4",
        "Region,Amt / *Total,331 / N,110 / S,220",
        "R,I,Amt / N,a,10.4 / N,b,20.4 / *N,Total,31 / S,a,5.4 / S,b,6.4 / *S,Total,12",
        "Day,Text,Amt / 2025-01-01,a,10 / 2025-01-02,b,20 / *2025-01-31,Total,30",
        "Year,Sex,N / *2020,Total,30 / 2020,F,10 / 2020,M,20 / *2021,Total,8 / 2021,F,3 / 2021,M,4",
    ],
)
def test_a_doubt_stops_and_an_option_settles_it_either_way(tmp_path, table):
    content, expected = file_and_rows(table)
    with pytest.raises(DataError, match=r"Rows? \d.*`totals: drop`.*`totals: keep`"):
        read(tmp_path, content)
    assert read(tmp_path, content, totals="drop")[0] == expected
    assert read(tmp_path, content, totals="keep")[0] == content.splitlines()[1:]


@pytest.mark.quick
def test_the_subtotals_of_a_compact_pivot_table_are_named_as_the_cause(tmp_path):
    content, _ = file_and_rows("Row Labels,Sum / N,30 / a,10 / b,20 / S,5 / a,5 / Grand Total,35")
    with pytest.raises(DataError, match="subtotals without a label"):
        read(tmp_path, content)


@pytest.mark.quick
def test_debit_and_credit_marks_count_in_the_sums(tmp_path):
    content, expected = file_and_rows("Item,Amt / a,30.00 DR / b,10.00 CR / *Total,20.00 DR")
    assert read(tmp_path, content, amount_marks={"DR": 1, "CR": -1})[0] == expected


@pytest.mark.quick
def test_a_run_leaves_totals_out_of_files_and_sheets_and_says_so(bench):
    rows = [
        ["R", "Item", "Amt"],
        ["N", "a", 10.1],
        ["N", "b", 20.2],
        ["Subtotal", None, 10.1 + 20.2],
    ]
    write_xlsx(bench.folder / "a.xlsx", {"A": [*rows, ["S", "a", 5]], "B": rows})
    said = load_all(bench, {"type": "excel"}, T="a.xlsx/*")
    assert bench.rows(columns="sum(Amt)") == [(Decimal("65.6"),)]
    assert "sheet A: Left out row 4" in said
    bench.write("t.csv", "Item;Amt\na;1.000,50\nb;20,25\nSumme;1.020,75\n")
    load_all(
        bench, {"type": "csv"}, T="t.csv", Kept={"table": "t.csv", "options": {"skip_footer": 0}}
    )
    assert bench.rows() == [("a", Decimal("1000.50")), ("b", Decimal("20.25"))]
    assert len(bench.rows("Kept")) == 3


@pytest.mark.parametrize(
    ("middle", "end", "reads"),
    [
        ([], [], 1),
        (["Subtotal,,5000"], [], 2),
        (["Subtotal,All,5000"], [], 2),
        ([], ["Total,All,10000"], 2),
        (["x,,7"], [], 1),
        (["x,y,5000"], [], 1),
    ],
)
def test_a_long_file_is_read_again_only_for_a_candidate(tmp_path, middle, end, reads):
    half = [f"r{n},i{n},1" for n in range(5000)]
    content = "\n".join(["R,Item,Amt", *half, *middle, *half, *end, ""])
    with patch.object(
        CsvSource, "read_file", autospec=True, side_effect=CsvSource.read_file
    ) as spy:
        rows, _ = read(tmp_path, content)
    assert (spy.call_count, rows) == (reads, [*half, *middle * (reads == 1), *half])


def test_a_long_table_may_end_with_a_total_in_any_language(tmp_path):
    rows = [f"i{n},{n % 7}" for n in range(7000)]
    with pytest.raises(DataError, match=r"Row 7002 \(Jumla, 21000\).*`totals: drop`"):
        read(tmp_path, "\n".join(["Item,Amt", *rows, "Jumla,21000", ""]))
    assert len(read(tmp_path, "\n".join(["Item,Amt", *rows, "Large,21001", ""]))[0]) == 7001


def random_report(chance):
    """Its lines, and its ordinary rows. Some of those add up, and some are called Total."""
    point, group = chance.choice([(".", ""), (".", ","), (",", "."), (",", " ")])
    marks = str.maketrans({",": group, ".": point})
    label = chance.choice(["Total", "Subtotal", "Summe", "Итого", "{} total", "Jumla", "", None])
    lines, rows, every = ["Region;Supplier;City;Amount"], [], []

    def line(*texts, cents):
        return ";".join([*texts, f"{Decimal(cents) / 100:,.2f}".translate(marks)])

    for region in ["North", "South", "East", "West"][: chance.randint(2, 4)]:
        amounts = []
        for number in range(chance.choice([2, 3, 8, 40])):
            adds_up = number > 1 and chance.random() < 0.3
            amounts.append(sum(amounts) if adds_up else chance.randint(-(10**4), 10**7))
            supplier = chance.choice(["Shell", "BP", "Eni", "Total", "Total Energies"])
            city = "".join(chance.choices("abcdefgh", k=8))
            rows.append(line(region, supplier, city, cents=amounts[-1]))
            lines.append(rows[-1])
        every += amounts
        if label is not None:
            lines.append(line(label.format(region), "", "", cents=sum(amounts)))
    if chance.random() < 0.5:
        lines.append(line("Grand total", "", "", cents=sum(every)))
    return lines, rows


@pytest.mark.parametrize("seed", range(120))
def test_random_reports_lose_their_totals_and_nothing_else(tmp_path, seed):
    chance = random.Random(seed)
    lines, expected = random_report(chance)
    size = chance.choice([200, 2**16])
    with (
        patch.multiple(text, _FIRST_BLOCK_BYTES=size, _BLOCK_BYTES=size),
        patch("starloom.files.grid.totals.stream._FIRST_ROWS", chance.choice([50, 2000])),
        patch("starloom_csv.top.TOP_ROWS", 5),
    ):
        rows, _ = read(tmp_path, "\n".join([*lines, ""]))
    assert rows == [row.replace(";", ",") for row in expected]
