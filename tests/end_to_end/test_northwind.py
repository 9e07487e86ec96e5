"""The reference model on the Northwind sample. The answers were published with the data."""

import shutil
from decimal import Decimal

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def northwind(shared, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("northwind"))
    shutil.copyfile(shared / "models/northwind/starloom.yaml", bench.folder / "starloom.yaml")
    finished = bench.cli("run", DATA=str(shared / "data"))
    assert finished.returncode == 0, finished.stderr
    return bench


def test_row_counts(northwind):
    expected = {
        "Category": 8,
        "Customer": 91,
        "Employee": 9,
        "Order": 830,
        "Product": 77,
        "Sales": 2155,
    }
    assert {name: northwind.rows(name, "count(*)")[0][0] for name in expected} == expected


def test_totals(northwind):
    totals = northwind.rows("Sales", "sum(quantity), sum(unitPrice * quantity), sum(Net)")
    assert totals == [(51317, Decimal("1354458.59"), Decimal("1265793.0395"))]
    assert northwind.rows("Order", "sum(freight)") == [(Decimal("64942.69"),)]


def test_sales_by_year_through_the_date_pipeline(northwind):
    sql = 'SELECT Year, sum(Net) FROM warehouse.Sales JOIN warehouse.Date ON Date = "Order Date"'
    assert dict(northwind.query(sql + " GROUP BY 1")) == {
        1996: Decimal("208083.97"),
        1997: Decimal("617085.2035"),
        1998: Decimal("440623.866"),
    }


def test_sales_by_category(northwind):
    assert dict(northwind.rows("Sales by Category", "Category, Net")) == {
        "Beverages": Decimal("267868.18"),
        "Dairy Products": Decimal("234507.285"),
        "Confections": Decimal("167357.225"),
        "Meat/Poultry": Decimal("163022.3595"),
        "Seafood": Decimal("131261.7375"),
        "Condiments": Decimal("106047.085"),
        "Produce": Decimal("99984.58"),
        "Grains/Cereals": Decimal("95744.5875"),
    }


def test_customers(northwind):
    sql = "SELECT customerID, sum(Net) FROM warehouse.Sales GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
    assert northwind.query(sql) == [
        ("QUICK", Decimal("110277.305")),
        ("ERNSH", Decimal("104874.9785")),
        ("SAVEA", Decimal("104361.95")),
    ]
    sql = 'SELECT customerID FROM warehouse.Customer ANTI JOIN warehouse."Order" USING (customerID)'
    assert sorted(northwind.query(sql)) == [("FISSA",), ("PARIS",)]
    assert northwind.rows("Customer", "count(*) - count(region)") == [(60,)]


def test_order_dates(northwind):
    columns = "min(orderDate)::date::text, max(orderDate)::date::text, count(DISTINCT orderDate)"
    assert northwind.rows("Order", columns) == [("1996-07-04", "1998-05-06", 480)]
    assert northwind.rows("Order", "count(*) - count(shippedDate)") == [(21,)]
