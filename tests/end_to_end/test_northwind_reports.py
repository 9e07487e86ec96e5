"""Measures on the Northwind sample. The answers were published with the data."""

from decimal import Decimal as D

import pytest

from support.bench import Bench
from support.reports import answers

pytestmark = pytest.mark.extended

MODEL = """
dates: Date
sources:
  files: {type: csv, path: %s, null_values: ["NULL"]}
  calendar: {type: calendar, first: 1996-01-01, last: 1998-12-31}
pipelines:
  Date: {source: calendar, table: days}
  Category: {source: files, table: categories.csv, key: categoryID}
  Customer: {source: files, table: customers.csv, key: customerID}
  Product:
    source: files
    table: products.csv
    key: productID
    relationships: {Category: {match: categoryID, report: true}}
  Order:
    source: files
    table: orders.csv
    key: orderID
    types: {orderDate: date}
    relationships:
      Customer: {match: customerID, report: true}
      Date: {match: orderDate, report: true}
    measures:
      Total Freight: sum(freight)
      Orders: count(*)
      Unshipped: {measure: Orders, where: shippedDate is null}
  Sales:
    source: files
    table: order_details.csv
    key: [orderID, productID]
    relationships:
      Order: {match: orderID, report: true}
      Product: {match: productID, report: true}
    measures:
      Gross: sum(unitPrice * quantity)
      Net: sum(unitPrice * quantity * (1 - discount))
      Net LY: {measure: Net, offset: -1 year}
"""


@pytest.fixture(scope="module")
def northwind(shared, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("northwind"))
    bench.model(MODEL % (shared / "data/northwind"))
    assert bench.run().warnings == []
    return bench


def test_freight_is_counted_once_beside_the_lines(northwind):
    measures = ["Sales.quantity", "Gross", "Net", "Total Freight", "Unshipped"]
    totals = (51317, D("1354458.59"), D("1265793.0395"), D("64942.69"), 21)
    assert answers(northwind, measures) == {(): totals}
    by_customer = answers(northwind, ["Net", "Total Freight"], "Customer.customerID")
    assert sum(freight for _, freight in by_customer.values()) == D("64942.69")
    assert (by_customer["QUICK"][0], len(by_customer)) == (D("110277.305"), 89)
    assert list(answers(northwind, "Orders", "Order.orderID", "Order.freight > 1000")) == [10540]


@pytest.mark.quick
def test_by_year_and_category(northwind):
    assert answers(northwind, ["Net", "Net LY", "Orders"], "Date.Year") == {
        1996: (D("208083.97"), None, 152),
        1997: (D("617085.2035"), D("208083.97"), 408),
        1998: (D("440623.866"), D("617085.2035"), 270),
    }
    by_category = answers(northwind, "Net", "Category.categoryName")
    assert (by_category["Beverages"], by_category["Produce"]) == (D("267868.18"), D("99984.58"))
