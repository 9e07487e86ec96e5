"""From nothing to the known answers of the public data sets, by the real commands."""

import shlex
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended


def start(wizard, source):
    """Runs the commands that init advises."""
    shell = Bench(wizard.home)
    made = shell.cli("init", "model", "--from", str(source))
    assert made.returncode == 0, made.stderr
    assert "warning" not in made.stderr
    advised = made.stderr.partition("Next:\n")[2].splitlines()
    assert len(advised) == 2
    for command in advised:
        finished = shell.cli(*shlex.split(command)[1:])
        assert finished.returncode == 0, finished.stderr
        assert "warning" not in finished.stderr


def top(rows):
    return [(name, str(value)) for name, value in sorted(rows, key=lambda row: -row[1])[:3]]


def test_chinook(wizard, shared):
    start(wizard, database := shared / "data/chinook/Chinook_Sqlite.sqlite")
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        declared = connection.execute(
            "SELECT t.name || '.' || k.[from] || ' → ' || k.[table] "
            "FROM sqlite_master t, pragma_foreign_key_list(t.name) k"
        ).fetchall()
    assert len(declared) == 11
    assert wizard.links() == {link for (link,) in declared}
    years = ["449.46", "481.45", "469.58", "477.53", "450.58"]
    assert wizard.report("Invoice Total", "Date.Year") == [*enumerate(map(Decimal, years), 2021)]
    value = "Gross InvoiceLine value"
    assert top(wizard.report(value, "Genre.Name")) == [
        ("Rock", "826.65"), ("Latin", "382.14"), ("Metal", "261.36"),
    ]  # fmt: skip
    assert top(wizard.report(value, "Employee.LastName")) == [
        ("Peacock", "833.04"), ("Park", "775.40"), ("Johnson", "720.16"),
    ]  # fmt: skip
    assert wizard.report("Total Bytes") == [(117386255350,)]
    assert wizard.query("SELECT count(*) FROM warehouse.Customer WHERE PostalCode LIKE '0%'") == [
        (6,)
    ]


def test_northwind(wizard, shared):
    start(wizard, shared / "data/northwind")
    assert wizard.keys() == {
        "categories": "categoryID",
        "customers": "customerID",
        "employee_territories": ["employeeID", "territoryID"],
        "employees": "employeeID",
        "order_details": ["orderID", "productID"],
        "orders": "orderID",
        "products": "productID",
        "regions": "regionID",
        "shippers": "shipperID",
        "suppliers": "supplierID",
        "territories": "territoryID",
    }
    assert wizard.links() == {
        "employee_territories.employeeID → employees",
        "employee_territories.territoryID → territories",
        "employees.reportsTo → employees",
        "order_details.orderID → orders",
        "order_details.productID → products",
        "orders.customerID → customers",
        "orders.employeeID → employees",
        "orders.shipVia → shippers",
        "products.categoryID → categories",
        "products.supplierID → suppliers",
        "territories.regionID → regions",
    }
    assert wizard.report(["Total quantity", "Gross order_details value", "Total freight"]) == [
        (51317, Decimal("1354458.59"), Decimal("64942.69"))
    ]
    assert wizard.report("orders count", "Date.Year") == [(1996, 152), (1997, 408), (1998, 270)]
    assert wizard.rows("order_details", "sum(unitPrice * quantity * (1 - discount))") == [
        (Decimal("1265793.0395"),)
    ]
    assert wizard.rows("orders", "count(*) - count(shippedDate)") == [(21,)]
    assert wizard.rows("customers", "count(*) - count(region)") == [(60,)]


def test_jaffle_shop(wizard, shared):
    start(wizard, shared / "data/jaffle_shop")
    assert wizard.keys() == {"raw_customers": "id", "raw_orders": "id", "raw_payments": "id"}
    assert wizard.links() == {
        "raw_orders.user_id → raw_customers",
        "raw_payments.order_id → raw_orders",
    }
    assert dict(wizard.report("Total amount", "payment_method")) == {
        "credit_card": 87100, "bank_transfer": 41100, "gift_card": 20500, "coupon": 18500,
    }  # fmt: skip
    by_customer = wizard.report("Total amount", "raw_customers.id")
    assert top(by_customer) == [(51, "9900"), (3, "6500"), (46, "6400")]
