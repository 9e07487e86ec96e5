from decimal import Decimal

import pytest

CSV = {"type": "csv"}


@pytest.fixture(autouse=True)
def data(bench):
    bench.write(
        "t.csv", "id,shop,day,qty,note\n4,a,1,1,p\n2,a,1,2,q\n3,a,2,,\n1,,5,4,r\n5,,4,4,s\n"
    )


def aggregate(bench, pipeline=None, **options):
    bench.table(CSV, "t.csv", **(pipeline or {"key": "id"}), steps={"type": "aggregate", **options})


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("sum", [3, 8]), ("min", [1, 4]), ("max", [2, 4]), ("avg", [1.5, 4.0]), ("count", [2, 2]),
        ("count_distinct", [2, 1]), ("first", [2, 4]), ("last", [1, 4]),
    ],
)  # fmt: skip
def test_bare_functions_and_a_group_of_nulls(bench, function, expected):
    aggregate(bench, group_by="SHOP", aggregates={"qty": function})
    bench.run()
    assert bench.rows() == list(zip(["a", None], expected, strict=True))
    assert bench.types()["qty"] == ("DOUBLE" if function == "avg" else "BIGINT")


def test_first_and_last_follow_order_by_and_then_the_key(bench):
    aggregates = {
        "note": "first",
        "qty": "last",
        "all": "string_agg(note, '')",
        "own": "first(id order by qty)",
    }
    aggregate(bench, group_by="shop", order_by="day desc", aggregates=aggregates)
    bench.run()
    assert bench.rows() == [("a", None, 1, "qp", 4), (None, "r", 4, "rs", 1)]


def test_totals_without_groups(bench):
    aggregate(bench, aggregates={"n": "count(*)", "share": "divide(sum(qty), count(*), 1)"})
    bench.run()
    assert bench.rows() == [(5, Decimal("2.2"))]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("ignore_duplicates", [(2, "a", 2, 2, "q"), (1, None, 5, 4, "r")]),
        ("summarize_duplicates", [(2, "a", 2, 3, "q"), (1, None, 5, 8, "r")]),
    ],
)
def test_templates(bench, template, expected):
    aggregate(bench, group_by="shop", template=template, aggregates={"day": "max"})
    bench.run()
    assert bench.rows() == sorted(expected)


def test_a_template_groups_by_a_key_that_may_repeat(bench):
    pipeline = {"key": "day", "unique_key": False, "columns": ["day", "qty"]}
    aggregate(bench, pipeline, template="summarize_duplicates")
    bench.run()
    assert bench.rows() == [(1, 3), (2, None), (4, 4), (5, 4)]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"group_by": "shoop"}, "Did you mean 'shop'?"),
        ({"group_by": "shop", "aggregates": {"note": "sum"}}, "sum needs numbers"),
        ({"group_by": "shop", "aggregates": {"n": "count"}}, "write count(*)"),
        ({"group_by": "shop", "aggregates": {"shop": "max"}}, "both grouped by"),
        ({"group_by": "shop", "aggregates": {"x": "qty"}}, "does not combine rows"),
        ({"aggregates": {"x": "qty"}}, "does not combine rows"),
        ({"aggregates": {"x": "sum(qty) over ()"}}, "does not combine rows"),
        ({"group_by": "shop", "order_by": "dai"}, "Did you mean 'day'?"),
        ({}, "needs `group_by`"),
    ],
)
def test_wrong_options(bench, options, complaint):
    aggregate(bench, **options)
    assert complaint in bench.fail("model")


def test_totals_are_one_row_even_of_no_rows_and_may_have_a_label(bench):
    totals = {"type": "aggregate", "aggregates": {"label": "'All'", "n": "count(*)", "qty": "sum"}}
    bench.table(CSV, "t.csv", steps=[{"filter": "id < 0"}, totals])
    bench.run()
    assert bench.rows() == [("All", 0, None)]


def test_without_a_key_equal_rows_are_the_duplicates(bench):
    aggregate(bench, {"columns": ["shop"]}, template="ignore_duplicates")
    bench.run()
    assert bench.rows() == [("a",), (None,)]
