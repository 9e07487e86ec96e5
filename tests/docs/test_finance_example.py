"""The finance example, against figures worked out from its files without Starloom."""

import shutil
from decimal import Decimal as D

import pytest

from support.reports import answers
from support.repository import ROOT

pytestmark = pytest.mark.extended

# Australian lines, at the rate in force and rounded half away from zero.
SALE_14_JULY = D("-2160.00")  # 2000.00 at 1.0800, the day before the rate changes
SALE_15_JULY = D("-1104.71")  # 1002.00 at 1.1025 is 1104.705
BEANS_1_OCTOBER = D("819.06")  # 750.40 at 1.0915 is 819.0616
SALE_3_JANUARY = D("-4760.10")  # 4300.00 at 1.1070
RENT_2_MARCH = D("1106.99")  # 999.99 at 1.1070 is 1106.98893

EXPECTED = [
    (2024, 4, "Income", -900, 0),
    (2025, 1, "Expense", D("1800.25") + 1200, 3 * 600 + 1200),
    (2025, 1, "Income", D("-5200.50") + SALE_14_JULY + SALE_15_JULY, 3 * -2500),
    (2025, 2, "Expense", D("340.10") + BEANS_1_OCTOBER, 3 * 600 + 1200),
    (2025, 2, "Income", -6100, 3 * -2200),
    (2025, 3, "Expense", RENT_2_MARCH, 3 * 400 + 1200),
    (2025, 3, "Income", 150 + SALE_3_JANUARY, 3 * -1500),
    (2025, 4, "Expense", 0, 3 * 400 + 1200),
    (2025, 4, "Income", 0, 3 * -2000),
]


@pytest.fixture
def finance(bench):
    ignored = shutil.ignore_patterns("*.duckdb*", ".starloom")
    shutil.copytree(
        ROOT / "docs/examples/finance", bench.folder, dirs_exist_ok=True, ignore=ignored
    )
    return bench


def test_its_totals(finance):
    assert finance.run().warnings == []
    rows = finance.rows("Actual against Budget")
    assert [row[:5] for row in rows] == EXPECTED
    assert [row[5] for row in rows] == [actual - budget for *_, actual, budget in EXPECTED]
    assert [row[6] for row in rows[-2:]] == [D("5266.40"), D("-19175.31")]


def test_actual_against_budget_year_to_date_by_account_hierarchy(finance):
    finance.run()
    measures = ["Actual YTD", "Budget YTD", "Variance YTD"]
    found = answers(finance, measures, "Account.Chart", "Date.[Year Month] = '2024-12'")
    sales, beans = D("-11300.50") + SALE_14_JULY + SALE_15_JULY, D("1800.25") + BEANS_1_OCTOBER
    bank = -(sales + beans + 1200 + D("340.10"))
    assert list(found.items()) == [
        (("Balance Sheet", "Bank", None), (bank, None, bank)),
        (("Profit and Loss", "Sales", None), (sales, -14100, sales + 14100)),
        (("Profit and Loss", "Expenses", "Beans"), (beans, 3600, beans - 3600)),
        (("Profit and Loss", "Expenses", "Rent"), (1200, 2400, -1200)),
        (("Profit and Loss", "Expenses", "Repairs"), (D("340.10"), None, D("340.10"))),
    ]


@pytest.mark.quick
def test_a_posting_from_before_the_first_rate_is_not_left_unconverted(finance):
    with (finance.folder / "data/ledger_au.csv").open("a") as ledger:
        ledger.write("6,1,31/05/2024,0100,1.00\n6,2,31/05/2024,4000,-1.00\n")
    assert "Currency = 'AUD', Posted = 2024-05-31" in finance.fail("data")
