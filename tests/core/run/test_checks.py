"""Checks, indexes, sensitive columns, and how a result is stored."""

import pytest

from support.history import load
from support.inline import inline

pytestmark = pytest.mark.extended

LEDGER = inline(
    "entry bigint; line bigint; amount bigint; ref varchar",
    [(1, 1, 5, "a"), (1, 2, -5, None), (2, 1, 4, "a"), (2, 2, None, None)],
    key=["entry", "line"],
)


def kinds(bench):
    tables = "information_schema.tables WHERE table_schema = 'warehouse'"
    return dict(bench.query(f"SELECT table_name, table_type FROM {tables}"))


@pytest.mark.quick
def test_every_failing_rule_is_shown_with_its_rows(bench):
    failing = {
        "Row": ("amount > 0", "(2 cases):\n  entry = 1, line = 2, amount = -5\n  entry = 2, line"),
        "Form": ({"column": "ref", "operator": "has_value"}, "(2 cases)"),
        "Group": ({"assert": "sum(amount) = 0", "by": "entry"}, "entry = 2, SUM(amount) = 4"),
        "Whole": ({"assert": "count(*) > 4"}, "COUNT(*) = 4"),
        "Window": ("count(*) over (partition by entry) = 3", "(4 cases)"),
        "Query": ({"sql": "from @IN where entry not in (from $Known)"}, "(2 cases)"),
        "Many": ({"sql": "select a.line from @IN a, @IN b"}, "... and 11 more"),
    }
    passing = {
        "Nullable": "amount is null or amount <> 0",
        "Pairs": {"assert": "count(*) = 2", "by": "entry"},
        "None": {"sql": "from @IN where line > 2"},
    }
    checks = {name: check for name, (check, _) in failing.items()} | passing
    indexes = [
        "ref",
        {"columns": "ref", "unique": True},
        {"columns": ["ref", "entry"], "unique": True},
    ]
    ledger = LEDGER | {"checks": checks, "indexes": indexes}
    bench.model(pipelines={"T": ledger, "Known": {"sql": "select min(entry) as e from $T"}})
    result = bench.project.run()
    assert (result.exit_code, bench.stored_bytes()) == (1, None)
    index, *errors = [error.message for error in result.errors]
    assert index.endswith("'ref' has repeats (1 case):\n  ref = 'a', number of rows = 2")
    for message, (name, (_, shown)) in zip(errors, failing.items(), strict=True):
        assert message.startswith(f"The check '{name}' fails")
        assert shown in message


@pytest.mark.quick
@pytest.mark.duckdb
def test_a_warning_publishes_and_is_repeated_and_a_view_is_checked(bench):
    checks = {"Small": {"assert": "v < 5", "severity": "warn"}, "Positive": "v > 0"}
    bench.table({"type": "csv", "path": "."}, "t.csv", key="id", checks=checks)
    assert load(bench, 1, "id,v 1,1").warnings == []
    for result in (load(bench, 2, "id,v 1,7"), bench.run()):
        assert ["id = 1, v = 7" in each.message for each in result.warnings] == [True]
    bench.write("t.csv", "id,v\n1,0\n")
    assert "'Positive' fails" in bench.fail("data")
    assert (bench.rows(), kinds(bench)) == ([(1, 7)], {"T": "VIEW"})


def test_a_check_that_has_passed_runs_again_when_anything_that_it_reads_changes(bench):
    def model(most):
        check = {"sql": "from @IN where entry > (select v from $Limit) or amount > #Most#"}
        limit = {"source": "s", "table": "t.csv", "key": "id"}
        pipelines = {"T": LEDGER | {"checks": {"Within": check}}, "Limit": limit}
        sources = {"s": {"type": "csv", "path": "."}}
        bench.model(parameters={"Most": most}, sources=sources, pipelines=pipelines)

    model(5)
    load(bench, 1, "id,v 1,2")
    model(4)
    assert "amount = 5" in bench.fail("data")
    model(5)
    bench.write("t.csv", "id,v\n1,1\n")
    assert "entry = 2" in bench.fail("data")
    assert "entry = 2" in bench.fail("data", "Limit")


def test_a_key_may_repeat_on_request(bench):
    source = {"type": "csv", "path": ".", "totals": "keep"}
    bench.table(source, "t.csv", key="id", unique_key=False, steps={"filter": "v > 0"})
    load(bench, 1, "id,v 1,1 1,1 ,2")
    load(bench, 2, "id,v 1,1 1,3 ,2")
    assert bench.rows() == [(1, 1), (1, 3), (None, 2)]
    bench.table(source, "t.csv", key="id", steps={"filter": "v > 0"})
    assert "key" in bench.fail("data")


@pytest.mark.duckdb
def test_a_result_may_change_its_kind_and_its_name(bench):
    reader = {"from": "T", "columns": ["entry", "line"]}
    stepped = LEDGER | {"steps": {"filter": "line = 1"}}
    for options, expected in [
        ({}, {"T": "BASE TABLE"}),
        ({"materialize": "view", "physical_name": "fact ledger"}, {"fact ledger": "VIEW"}),
        ({"materialize": "table", "physical_name": "fact ledger"}, {"fact ledger": "BASE TABLE"}),
    ]:
        bench.model(pipelines={"T": stepped | options, "Reader": reader})
        bench.run()
        assert kinds(bench) == expected | {"Reader": "VIEW"}
        assert bench.rows("Reader") == [(1, 1), (2, 1)]
    bench.model(pipelines={"T": stepped | {"physical_name": "READER"}, "Reader": reader})
    assert "Reader" in bench.fail("model")


def test_a_column_of_a_pipelines_own_sql_may_be_sensitive(bench):
    secret = inline("id bigint; ssn varchar", [(1, "078-05")], sensitive="SSN")
    bench.model(pipelines={"T": secret})
    assert "The sensitive column 'ssn' reaches the result" in bench.fail("model")
    bench.model(pipelines={"T": secret | {"steps": {"types": {"ssn": "integer"}, "drop": "ssn"}}})
    assert "ssn = ***" in bench.fail("data")
    bench.model(pipelines={"T": secret | {"steps": {"calculations": {"ssn": "left(ssn, 1)"}}}})
    bench.run()
    assert bench.rows() == [(1, "0")]


@pytest.mark.quick
def test_mistakes_are_model_errors(bench):
    cases = [
        ({"checks": {"C": "amont > 0"}}, "Did you mean 'amount'?"),
        ({"checks": {"C": "amount"}}, "true or false"),
        ({"checks": {"C": {"assert": "sum(amount)", "by": "entry"}}}, "true or false"),
        ({"checks": {"C": {"assert": "sum(amount) = 0", "by": "entri"}}}, "Did you mean 'entry'?"),
        ({"checks": {"C": {"assert": "amount > 0", "by": "entry"}}}, "amount"),
        ({"indexes": "reff"}, "Did you mean 'ref'?"),
        ({"sensitive": "reff"}, "Did you mean 'ref'?"),
    ]
    pipelines = {f"Case {i}": LEDGER | options for i, (options, _) in enumerate(cases)}
    bench.model(pipelines=pipelines)
    errors = {each.pipeline: each.message for each in bench.project.validate()}
    for name, (_, complaint) in zip(pipelines, cases, strict=True):
        assert complaint in errors[name]


@pytest.mark.parametrize("becomes_view", [True, False])
def test_readers_follow_a_result_that_changes_between_table_and_view(bench, becomes_view):
    bench.write("t.csv", "id\n1\n2\n")
    forms = [({"steps": {"filter": "id = 1"}}, [(1,)]), ({}, [(1,), (2,)])]
    for own, rows in forms if becomes_view else reversed(forms):
        pipelines = {
            "T": {"source": "s", "table": "t.csv", "key": "id", **own},
            "View": {"from": "T"},
            "Last": {"from": "View", "materialize": "table"},
        }
        bench.model(sources={"s": {"type": "csv"}}, pipelines=pipelines)
        bench.run()
        assert bench.rows("Last") == rows
