"""Balances and group headings. Here `/` ends a line and `*` marks a row that is not data."""

import random
from unittest.mock import patch

import pytest

from starloom import DataError
from starloom_csv import text

from support.csv_files import read

pytestmark = pytest.mark.extended


def lines_of(table):
    lines = table.split(" / ")
    content = "".join(line.lstrip("*") + "\n" for line in lines)
    return content, [line for line in lines[1:] if line[0] != "*"]


@pytest.mark.quick
@pytest.mark.parametrize(
    "table",
    [
        "Text,Amt,Balance / *Opening balance,,100 / a,10,110 / b,-30,80 / *Closing balance,,80",
        "Text,Amt,Zzz / *Endsaldo,,87 / c,7,87 / b,-30,80 / a,10,110 / *Anfangssaldo,,100",
        "Text,Amt / *Opening balance,100 / a,10 / b,-30 / *Closing balance,80",
        "Text,Out,In / *Balance b/f,,100 / a,,10 / b,130, / *Balance c/f,20,",
        "Text,Amt / *Opening balance,100 / a,10 / b,5 / *Total,15 / *Closing balance,115",
        "Iban,Day,Text,Amt / *X1,2025-03-01,Saldo inicial,107 / X1,2025-03-02,a,1 / "
        "*X1,2025-03-31,Saldo final,108",
        "Account,Text,Amt / Bank,Opening balance,100 / Equity,Opening balance,-100 / Bank,a,5",
        "Account,Text,Amt / 1000,Opening balance,125 / 3000,Opening balance,-125 / 1000,a,5",
        "Id,Kind / 1,Opening balance / 2,Invoice / 3,Closing balance",
        "Text,Amt,Balance / a,5,5 / b,7,12 / *Total,,12",
        "Account,Amt / Bank,100 / Opening Balance Equity,-100",
        "Text,Debit,Credit,Amt / Opening balance,1200,3000,100 / a,1200,4000,5",
    ],
)
def test_only_proven_balances_are_left_out(tmp_path, table):
    content, expected = lines_of(table)
    rows, said = read(tmp_path, content)
    assert (rows, "closing balance" in said) == (expected, "*" in table)


@pytest.mark.quick
@pytest.mark.parametrize(
    "table",
    [
        "Text,Amt / *Opening balance,100 / a,10 / b,-30",
        "Text,Amt,Balance / *Opening balance,100,100 / a,10,110 / b,-30,80",
        "Text,Amt / *Opening balance,100 / a,10 / *Closing balance,111",
        "Text,Amt / *Opening balance,10 / a,20 / *Closing balance,30",
    ],
)
def test_a_balance_that_may_count_stops_the_run(tmp_path, table):
    content, expected = lines_of(table)
    with pytest.raises(DataError, match=r"Rows? 2.* balances?, but .*`totals: drop`"):
        read(tmp_path, content)
    assert read(tmp_path, content, totals="drop")[0] == expected
    assert read(tmp_path, content, totals="keep")[0] == content.splitlines()[1:]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            "Item,Amt / Rent, / a,1 / b,2 / Total Rent,3 / c,9 / Fuel, / d,4 / Fuel total,4",
            "Rent,a,1|Rent,b,2|,c,9|Fuel,d,4",
        ),
        (
            "Item,Amt / Costs, / a,1 / Cars, / b,2 / Total Cars,2 / c,5 / Total Costs,8 / Total,8",
            "Costs,a,1|Costs / Cars,b,2|Costs,c,5",
        ),
        ("R,Item,Amt / North,, / ,a,1 / ,b,2 / South,, / ,c,3", "North,a,1|North,b,2|South,c,3"),
        (
            "Day,Item,Amt / Bank / 2025-03-01,a,1 / Cash / 2025-03-02,b,2",
            "Bank,2025-03-01,a,1|Cash,2025-03-02,b,2",
        ),
        ("R,Item,Amt / N,, / ,a,1 / E,, / S,, / ,c,3 / W,,", "N,a,1|E,,|S,c,3|W,,"),
        ("Name,City,Amt / a,, / b,, / ,x,1", "a,,|b,,|,x,1"),
        ("Name,City,Amt / a,, / b,x,1 / c,, / d,y,2", "a,,|b,x,1|c,,|d,y,2"),
        ("Status,Owner,Hours / new,, / new,x,1 / done,, / new,y,2", "new,,|new,x,1|done,,|new,y,2"),
        ("Day,Item,Amt / unknown,, / 2025-03-01,a,1", "unknown,,|2025-03-01,a,1"),
    ],
)
def test_rows_carry_the_headings_that_are_left_out(tmp_path, table, expected):
    assert read(tmp_path, lines_of(table)[0])[0] == expected.split("|")


def test_fill_down_still_carries_a_heading(tmp_path):
    content, _ = lines_of("R,Item,Amt / North,, / ,a,1 / ,b,2 / Total North,,3 / South,, / ,c,3")
    assert read(tmp_path, content, fill_down="R")[0] == ["North,a,1", "North,b,2", "South,c,3"]


def test_a_total_that_names_its_heading_must_add_up(tmp_path):
    content, _ = lines_of("Item,Amt / Rent, / a,1 / b,2 / Total Rent,4 / c,9")
    with pytest.raises(DataError, match=r"Row 5 \(Total Rent, 4\).*do not add up"):
        read(tmp_path, content)


@pytest.mark.parametrize("seed", range(40))
def test_random_ledgers_keep_each_entry_under_its_account(tmp_path, seed):
    chance = random.Random(seed)
    lines, expected, every = ["Date,Payee,Debit,Credit,Balance"], [], [0, 0]
    has_balances, has_totals = chance.random() < 0.7, chance.random() < 0.7

    def line(day, payee, net, balance):
        return f"{day},{payee},{max(net, 0)},{max(-net, 0)},{balance}"

    for account in ["Bank", "Cash", "4000 Sales", "Rent"][: chance.randint(2, 4)]:
        balance, sums = has_balances * chance.randint(1, 9999), [0, 0]
        lines += [account, *[line("Opening Balance", "", balance, balance)] * has_balances]
        for day in range(chance.choice([2, 3, 60])):
            balance += (net := chance.choice([1, -1]) * chance.randint(1, 99999))
            sums[net < 0] += abs(net)
            every[net < 0] += abs(net)
            payee = chance.choice(["Shell", "Total", "BP"])
            lines.append(line(f"2025-03-{day % 28 + 1:02}", payee, net, balance))
            expected.append(f"{account},{lines[-1]}")
        lines += [f"Total {account},,{sums[0]},{sums[1]},{balance}"] * has_totals
        lines += [line("Closing Balance", "", balance, balance)] * has_balances
    lines += [f"Total,,{every[0]},{every[1]},0"] * has_totals
    size = chance.choice([200, 2**16])
    with (
        patch.multiple(text, _FIRST_BLOCK_BYTES=size, _BLOCK_BYTES=size),
        patch("starloom.files.grid.totals.stream._FIRST_ROWS", chance.choice([50, 2000])),
        patch("starloom_csv.top.TOP_ROWS", 5),
    ):
        assert read(tmp_path, "\n".join([*lines, ""]))[0] == expected
