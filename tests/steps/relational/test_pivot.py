from datetime import date

import pytest

from support.inline import assert_complaints, exposed, inline

PAYMENTS = inline(
    "id bigint; shop text; way text; amount bigint; day date",
    [
        (1, "a", "card", 10, "2025-01-02"),
        (2, "a", "card", 5, "2025-01-01"),
        (3, "a", "cash", None, "2025-01-01"),
        (4, None, "cash", 7, "2025-01-01"),
        (5, "b", None, 1, "2025-01-02"),
    ],
    key="id",
)
STEP = {
    "type": "pivot",
    "group_by": "shop",
    "pivot_column": "way",
    "values": ["card", "cash", None],
    "aggregate": {"amount": "sum"},
}


def pivot(bench, **options):
    bench.model(pipelines={"T": PAYMENTS | {"steps": STEP | options}})


@pytest.mark.duckdb
def test_a_cell_is_its_aggregate_over_its_rows_even_if_there_are_none(bench):
    expected = {
        "sum(amount)": [(15, None, None), (None, None, 1), (None, 7, None)],
        "count(*)": [(2, 1, 0), (0, 0, 1), (0, 1, 0)],
        "coalesce(sum(amount), 0)": [(15, 0, 0), (0, 0, 1), (0, 7, 0)],
        "product(amount)": [(50, None, None), (None, None, 1), (None, 7, None)],
        "count(*) filter (where amount > 5)": [(1, 0, 0), (0, 0, 0), (0, 1, 0)],
        "count(*) + length(shop)": [(3, 2, None), (None, None, 2), (None, None, None)],
    }
    bench.model(
        pipelines={
            f"P{i}": PAYMENTS | {"steps": STEP | {"aggregate": text}}
            for i, text in enumerate(expected)
        }
    )
    assert bench.run().warnings == []
    assert list(bench.types("P0")) == ["shop", "card", "cash", "NULL"]
    for i, cells in enumerate(expected.values()):
        shops = ["a", "b", None]
        assert bench.rows(f"P{i}") == [(s, *row) for s, row in zip(shops, cells, strict=True)]


def test_several_aggregates_named_values_and_an_order(bench):
    pivot(
        bench,
        values={"Card": "card"},
        aggregate={"amount": "first", "latest": "max(day)"},
        order_by="day",
        unlisted="ignore",
    )
    assert bench.run().warnings == []
    assert list(bench.types()) == ["shop", "Card_amount", "Card_latest"]
    assert bench.rows() == [("a", 5, date(2025, 1, 2)), ("b", None, None), (None, None, None)]


def test_values_take_the_type_of_their_column_and_there_may_be_no_groups(bench):
    pivot(bench, group_by=[], pivot_column="day", values=["2025-01-02", "2025-01-01"])
    bench.run()
    assert list(bench.types()) == ["2025-01-02", "2025-01-01"]
    assert bench.rows() == [(11, 12)]


@pytest.mark.parametrize("unlisted", [{}, {"unlisted": "warn"}])
def test_values_that_are_not_listed_are_named(bench, unlisted):
    pivot(bench, values="card", **unlisted)
    message = str(*bench.run().warnings) if unlisted else bench.fail("data")
    assert "way = 'cash'" in message
    assert "way = NULL" in message


def test_sensitive_values_stay_sensitive(bench):
    step = STEP | {"values": "card", "aggregate": {"day": "max"}}
    assert "sensitive column 'card'" in exposed(bench, PAYMENTS, "day", step)


def test_wrong_options(bench):
    cases = [
        ({"group_by": "shoop"}, "Did you mean 'shop'?"),
        ({"pivot_column": "wai"}, "Did you mean 'way'?"),
        ({"pivot_column": "shop"}, "cannot be in both"),
        ({"aggregate": {"amont": "sum"}}, "Did you mean 'amount'?"),
        ({"aggregate": "sum"}, "{Amount: sum}"),
        ({"aggregate": "amount"}, "does not combine rows"),
        ({"aggregate": {}}, "at least one aggregate"),
        ({"values": []}, "at least one value"),
        ({"values": ["card", "Card"]}, "two columns named 'Card'"),
        ({"values": "shop"}, "two columns named 'shop'"),
        ({"pivot_column": "amount", "values": "card"}, "does not fit a column of type integer"),
        ({"order_by": "dai"}, "Did you mean 'day'?"),
        ({"drop": "shop"}, "part of the key"),
    ]
    assert_complaints(bench, {"In": PAYMENTS}, [(STEP | each, text) for each, text in cases])
