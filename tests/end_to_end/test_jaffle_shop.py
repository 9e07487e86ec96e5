"""A model of the Jaffle Shop with no `sql` step. The answers were published with the data."""

from datetime import date

import pytest

from support.bench import Bench

pytestmark = pytest.mark.extended

MODEL = """
    sources:
      shop: {type: csv, path: "${DATA}/jaffle_shop"}
    pipelines:
      Order: {source: shop, table: raw_orders.csv, key: id}
      Payment:
        source: shop
        table: raw_payments.csv
        key: id
        relationships:
          Order: {match: order_id, unmatched: fail}
        steps:
          - lookups: {customer: Order.user_id}
      Methods:
        from: Payment
        steps:
          - type: pivot
            pivot_column: payment_method
            values: [credit_card, bank_transfer, gift_card, coupon]
            aggregate: {amount: sum}
            unlisted: fail
      Payments by Order:
        from: Payment
        steps:
          - {type: aggregate, group_by: order_id, aggregates: {amount: sum, payments: count(*)}}
      Statuses:
        from: Order
        steps:
          - {type: aggregate, group_by: status, aggregates: {id: count}}
      Orders by Customer:
        from: Order
        steps:
          - type: aggregate
            group_by: user_id
            aggregates: {earliest: min(order_date), latest: max(order_date)}
      Spending:
        from: Payment
        steps:
          - {type: aggregate, group_by: customer, aggregates: {amount: sum}}
      Customer:
        source: shop
        table: raw_customers.csv
        key: id
        relationships:
          Orders: {to: Orders by Customer, match: id}
          Spending: {match: id}
        steps:
          - lookups: {earliest: Orders.earliest, latest: Orders.latest, amount: Spending.amount}
            calculations:
              place: {type: rank, order_by: amount desc}
          - type: classification
            column: kind
            rules: {when: {column: earliest, operator: is_null}, then: prospect}
            otherwise: buyer
"""


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("jaffle_shop"))
    bench.model(MODEL)
    finished = bench.cli("run", DATA=str(shared / "data"))
    assert finished.returncode == 0, finished.stderr
    return bench


def test_row_counts(shop):
    expected = {"Customer": 100, "Order": 99, "Payment": 113}
    assert {name: len(shop.rows(name)) for name in expected} == expected
    assert shop.rows("Payment", "count_if(amount = 0)") == [(3,)]


def test_amounts(shop):
    assert shop.rows("Payments by Order", "sum(amount), count_if(payments > 1)") == [(167200, 13)]
    methods = shop.rows("Methods", "credit_card, bank_transfer, gift_card, coupon")
    assert methods == [(87100, 41100, 20500, 18500)]


def test_orders_by_status(shop):
    assert dict(shop.rows("Statuses")) == {
        "completed": 67, "placed": 13, "shipped": 13, "returned": 4, "return_pending": 2,
    }  # fmt: skip


def test_customers(shop):
    kinds = shop.query("SELECT kind, count(*) FROM warehouse.Customer GROUP BY 1")
    assert dict(kinds) == {"buyer": 62, "prospect": 38}
    top = shop.rows("Customer", "place, id, amount")[:3]
    assert top == [(1, 51, 9900), (2, 3, 6500), (3, 46, 6400)]
    dates = shop.rows("Customer", "min(earliest), max(latest)")
    assert dates == [(date(2018, 1, 1), date(2018, 4, 9))]
