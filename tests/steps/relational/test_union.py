from datetime import datetime
from decimal import Decimal

import pytest

from support.inline import assert_complaints, exposed, inline


def union(bench, own, others, **options):
    step = {"type": "union", "with": list(others), **options}
    bench.model(pipelines={"T": own | {"steps": step}, **others})


def test_columns_match_by_name_or_map_and_missing_ones_are_null(bench):
    own = inline("id bigint; Amount bigint; own text", [(1, 5, "a")], key="id")
    others = {
        "B": inline("extra text; Amt bigint; ID bigint", [("b", 6, 2)]),
        "C": inline("id bigint; amount bigint; EXTRA text", [(3, 7, "c")]),
    }
    union(bench, own, others, map={"amount": "amt"})
    bench.run()
    assert list(bench.types()) == ["id", "Amount", "own", "extra"]
    assert bench.rows() == [(1, 5, "a", None), (2, 6, None, "b"), (3, 7, None, "c")]


def test_map_may_swap_columns_and_equal_rows_are_kept(bench):
    own, other = inline("a text; b text", [("x", "y")]), inline("a text; b text", [("y", "x")])
    union(bench, own, {"B": other}, map={"a": "b", "b": "a"})
    bench.run()
    assert bench.rows() == [("x", "y"), ("x", "y")]


def test_types_meet_without_loss(bench):
    big, fine = "123456789012345678901234.1234567", "0.12345678901234"
    own = inline(
        "a decimal(38,7); b bigint; c date; d null; e bigint; f null",
        [(big, 2**53 + 1, "2025-01-01", None, 3, None)],
    )
    other = inline(
        "a decimal(38,14); b decimal(4,2); c timestamp; d boolean; e double; f null",
        [(fine, "0.25", "2025-01-01 10:00:00", True, 0.5, None)],
    )
    union(bench, own, {"B": other})
    bench.run()
    assert bench.rows() == [
        (Decimal(fine), Decimal("0.25"), datetime(2025, 1, 1, 10), True, 0.5, None),
        (Decimal(big), 2**53 + 1, datetime(2025, 1, 1), None, 3.0, None),
    ]


@pytest.mark.parametrize(
    ("own_type", "their_type", "value"),
    [("decimal(38,14)", "decimal(38,7)", 10**30), ("double", "bigint", 2**53 + 1)],
)
def test_a_value_that_the_common_type_cannot_hold_fails(bench, own_type, their_type, value):
    union(bench, inline(f"a {own_type}", [(1,)]), {"B": inline(f"a {their_type}", [(value,)])})
    message = bench.fail("data")
    assert "'a' in 'B'" in message
    assert str(value) in message


def test_the_key_is_kept_and_checked_unless_the_step_sets_one(bench):
    own = inline("id bigint; co text", [(7, "NZ")], key="id")
    others = {"B": inline("id bigint; co text", [(7, "AU")])}
    union(bench, own, others)
    assert "id = 7" in bench.fail("data")
    union(bench, own, others, key=["co", "id"])
    bench.run()
    assert bench.rows() == [(7, "AU"), (7, "NZ")]


def test_a_sensitive_column_stays_sensitive(bench):
    step = {"type": "union", "with": "In"}
    assert "sensitive column 'a'" in exposed(bench, inline("a text", ["x"]), "a", step)


def test_wrong_options(bench):
    given = {
        "In": inline("id bigint; name text", [(1, "a")]),
        "Other": inline("id bigint; name text; title text", [(1, "a", "b")]),
        "Texts": inline("id text", [("0041",)]),
    }
    cases = [
        ({"with": "Othr"}, "Did you mean 'Other'?"),
        ({"with": ["Other", "other"]}, "named twice"),
        ({"with": "Texts"}, "'id' in the step's input is integer, but 'id' in 'Texts' is text"),
        ({"with": "Other", "map": {"nme": "title"}}, "Did you mean 'name'?"),
        ({"with": "Other", "map": {"name": "titel"}}, "Did you mean 'title'?"),
        ({"with": "Other", "map": {"name": "title"}}, "Both 'title' and 'name'"),
        ({"with": []}, "at least 1"),
    ]
    assert_complaints(bench, given, [({"type": "union", **each}, text) for each, text in cases])
