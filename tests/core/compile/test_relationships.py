"""`when`, `as_of` and `unmatched`. Expected values are worked out by hand."""

from datetime import datetime

import pytest

from support.history import history_model, load
from support.inline import inline

pytestmark = pytest.mark.extended

RATES = inline(
    "code varchar; since date; rate bigint; final boolean",
    [
        ("EUR", "2025-01-10", 2, True),
        ("EUR", "2025-01-20", 3, False),
        ("EUR", "2025-01-30", None, True),
        ("EUR", None, 9, True),
        ("USD", "2025-01-15", 5, True),
    ],
)
POSTINGS = inline(
    "id bigint; code varchar; posted timestamp",
    [
        (1, "EUR", "2025-01-09 23:59:59"),
        (2, "EUR", "2025-01-10"),
        (3, "EUR", "2025-01-25"),
        (4, "EUR", "2025-02-01"),
        (5, "USD", "2025-01-25"),
        (6, "EUR", None),
        (7, None, "2025-01-25"),
        (8, "CHF", "2025-01-25"),
    ],
    key="id",
)
IN_FORCE = {"match": {"code": "code"}, "as_of": {"posted": "since"}}


def looking(column, to, **relationship):
    return {
        "from": "In",
        "relationships": {"R": {"to": to, **relationship}},
        "steps": {"lookups": {"found": f"R.{column}"}},
    }


def found(bench, name):
    return [value for _, value in bench.rows(name, "id, found")]


@pytest.mark.quick
def test_as_of_finds_the_latest_row_at_or_before(bench):
    keyed = RATES | {"where": "since is not null", "key": ["code", "since"]}
    cases = {
        "Plain": looking("rate", "Rate", **IN_FORCE),
        "On key": looking("rate", "Keyed", match="code", as_of={"posted": "since"}),
        "Final": looking("rate", "Rate", **IN_FORCE, when="R.final"),
        "Any code": looking("rate", "Rate", as_of={"posted": "since"}),
        "Unknown": looking("rate", "Rate", **IN_FORCE, unmatched="unknown"),
        "Final unknown": looking("rate", "Rate", **IN_FORCE, when="R.final", unmatched="unknown"),
        "Warned": looking("rate", "Rate", **IN_FORCE, unmatched="warn"),
    }
    rates = RATES | {"unknown_member": {"rate": -1}}
    bench.model(pipelines={"In": POSTINGS, "Rate": rates, "Keyed": keyed, **cases})
    (warning,) = bench.run().warnings
    assert {name: found(bench, name) for name in cases} == {
        "Plain": [None, 2, 3, None, 5, None, None, None],
        "On key": [None, 2, 3, None, 5, None, None, None],
        "Final": [None, 2, 2, None, 5, None, None, None],
        "Any code": [None, 2, 3, None, 3, None, 3, 3],
        "Unknown": [-1, 2, 3, None, 5, None, None, -1],
        "Final unknown": [-1, 2, 2, None, 5, None, None, -1],
        "Warned": [None, 2, 3, None, 5, None, None, None],
    }
    assert warning.pipeline == "Warned"
    assert "(2 cases)" in warning.message
    assert "'CHF'" in warning.message


def test_two_rows_in_force_from_the_same_date_fail(bench):
    twice = inline("code varchar; since date; rate bigint", [("USD", "2025-01-15", 5)] * 2)
    bench.model(pipelines={"In": POSTINGS, "Rate": twice, "T": looking("rate", "Rate", **IN_FORCE)})
    assert "code = 'USD'" in bench.fail("data")


def test_a_late_rate_reaches_rows_that_have_not_changed(bench):
    rates = {"source": "s", "table": "t.csv", "key": ["code", "since"]}
    pipelines = {"In": POSTINGS, "Rate": rates, "T": looking("rate", "Rate", **IN_FORCE)}
    bench.model(sources={"s": {"type": "csv", "path": "."}}, pipelines=pipelines)
    load(bench, 1, "code,since,rate EUR,2025-01-01,2")
    load(bench, 2, "code,since,rate EUR,2025-01-01,2 EUR,2025-01-25,4")
    assert found(bench, "T")[:4] == [2, 2, 4, 4]


def test_as_of_into_history_finds_the_revision_in_force(bench):
    times = [(1, datetime(2020, 1, 1)), (1, datetime(2025, 3, 2, 23)), (1, datetime(2025, 3, 3))]
    times += [(2, datetime(2025, 3, 2)), (2, datetime(2025, 3, 4)), (1, None), (3, times[0][1])]
    sales = [(position, *each) for position, each in enumerate(times)]
    source = {"source": "s", "table": "t.csv", "key": "id"}
    others = {
        "In": inline("id bigint; who bigint; sold timestamp", sales, key="id"),
        "C": source | {"steps": {"type": "history", "mode": "compensating", "measures": "v"}},
        "S": source | {"steps": {"type": "history", "mode": "snapshot"}},
    }
    for to in "TCS":
        others[f"{to} then"] = looking("v", to, match="who", as_of="sold")
        others[f"{to} now"] = looking("v", to, match="who")
    history_model(bench, others=others)
    load(bench, 1, "id,v 1,10 2,20")
    load(bench, 3, "id,v 1,11")
    assert found(bench, "T then") == found(bench, "C then") == [10, 10, 11, 20, None, None, None]
    assert found(bench, "S then") == [10, 10, 11, 20, 20, None, None]
    for to in "TCS":
        assert found(bench, f"{to} now") == [11, 11, 11, 20, 20, 11, None]


def test_when_alone_finds_a_band(bench):
    bands = inline("low bigint; high bigint; name varchar", [(1, 3, "few"), (3, 8, "many")])
    banded = looking("name", "Band", when="id >= R.low and id < R.high", unmatched="warn")
    bench.model(pipelines={"In": POSTINGS, "Band": bands, "T": banded})
    (warning,) = bench.run().warnings
    assert found(bench, "T") == [*["few"] * 2, *["many"] * 5, None]
    assert "id = 8" in warning.message


def test_the_unknown_member_answers_only_for_values_with_no_match(bench):
    names = inline("code varchar; name varchar; note varchar", [("EUR", None, "n")], key="code")
    pipelines = {
        "In": POSTINGS | {"where": "id > 4"},
        "Currency": names | {"unknown_member": {"NAME": "007"}},
        "T": looking("name", "Currency", match="code", unmatched="unknown"),
        "Unlisted": looking("note", "Currency", match="code", unmatched="unknown"),
    }
    bench.model(pipelines=pipelines)
    bench.run()
    assert found(bench, "T") == ["007", None, None, "007"]
    assert found(bench, "Unlisted") == [None, "n", None, None]
    assert len(bench.rows("Currency")) == 1


def test_mistakes_are_model_errors(bench):
    cases = [
        (looking("rate", "Rate", match={"code": "code"}, as_of="posted"), "has no history"),
        (looking("rate", "Rate", as_of={"postd": "since"}), "Did you mean 'posted'?"),
        (looking("rate", "Rate", as_of={"code": "since"}), "'code'"),
        (looking("rate", "Rate", when="R.rate"), "must be true or false"),
        (looking("rate", "Rate", when="R.rat > 1"), "Did you mean 'rate'?"),
        (looking("rate", "Rate", **IN_FORCE, unmatched="unknown"), "needs an `unknown_member`"),
        (RATES | {"unknown_member": {"rate": "none"}}, "'none' does not fit"),
        (RATES | {"unknown_member": {"rat": 1}}, "Did you mean 'rate'?"),
    ]
    pipelines = {f"Case {i}": pipeline for i, (pipeline, _) in enumerate(cases)}
    bench.model(pipelines={"In": POSTINGS, "Rate": RATES, **pipelines})
    errors = {each.pipeline: each.message for each in bench.project.validate()}
    for name, (_, complaint) in zip(pipelines, cases, strict=True):
        assert complaint in errors[name]
