"""After `unload --history`, the values are nowhere that Starloom keeps."""

import pytest
from sqlglot import exp

import starloom

from support.history import day, revisions
from support.unloading import (
    ANN,
    BRUNO,
    CARLA,
    HEAD,
    HISTORY,
    load,
    orders,
    places_with,
    refused,
    shop,
    unload,
)

pytestmark = pytest.mark.extended

MOVED = "2,Brunhilde,hilde@y.org,NZ"
HERS = ("Brunhilde", "bru@x.org", "hilde@y.org")
OWN = {"steps": HISTORY}
NAME = {"lookups": {"buyer": "Customer.name"}}


def erase(bench, where="email = 'bru@x.org'", pipeline="Customer", **options):
    assert places_with(bench, *HERS)
    removed = unload(bench, pipeline, where=where, history=True, **options)
    assert places_with(bench, *HERS) == []
    return removed


def past(bench, pipeline, columns):
    return revisions(bench, columns, f'history."{pipeline}"')


def after(*steps):
    return {"from": "Customer", "steps": list(steps)}


def three_days(bench, is_deleted=True):
    load(bench, 1, ANN, BRUNO, CARLA)
    load(bench, 2, ANN, MOVED, CARLA)
    load(bench, 3, ANN, CARLA, *[MOVED] * (not is_deleted))


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(
    "step", [HISTORY, HISTORY | {"deleted": "keep"}, HISTORY | {"mode": "snapshot"}], ids=str
)
def test_an_older_revision_finds_all_of_the_row(bench, step, is_deleted):
    shop(bench, {"steps": step})
    three_days(bench, is_deleted)
    assert erase(bench)["history.Customer"] == 2
    assert past(bench, "Customer", "id") == [(1, 1, None), (3, 1, None)]
    load(bench, 21, ANN, CARLA)
    assert past(bench, "Customer", "id") == [(1, 1, None), (3, 1, None)]


@pytest.mark.parametrize(
    "step",
    [
        {"rename": {"id": "number", "name": "who"}, "drop": "email"},
        {"key": "email"},
        {"key": "email", "drop": "id"},
        {"calculations": {"code": "'C' || id"}, "key": "code", "drop": ["id", "email"]},
        {"calculations": {"mail": "upper(email)"}, "key": "mail", "drop": ["id", "email"]},
        {"types": {"id": "text"}},
        {"type": "unpivot", "columns": ["name", "email"]},
        {
            "type": "sql",
            "sql": "WITH c AS (SELECT * FROM @IN) SELECT id AS k, name FROM c",
            "key": "k",
        },
    ],
    ids=str,
)
def test_histories_downstream(bench, step):
    current = {"filter": "IsCurrent", "key": "id"}
    current["drop"] = ["RevisionStart", "RevisionEnd", "RevisionDuration", "IsCurrent"]
    shop(bench, OWN, Next=after(current, step, HISTORY))
    three_days(bench)
    erase(bench)
    assert places_with(bench, "carla").count("history.Next") == 1


def test_a_row_that_only_a_history_downstream_has(bench):
    names = after({"drop": "email"}, HISTORY)
    shop(bench, Mail=after({"rename": {"email": "address"}, "drop": "name"}, HISTORY), Name=names)
    three_days(bench)
    erase(bench)
    assert past(bench, "Name", "name") == [("Ann", 1, None), ("Carla", 1, None)]


def test_it_stops_where_the_condition_cannot_be_applied(bench):
    shop(bench, Name=after({"drop": "email"}, HISTORY))
    three_days(bench)
    said = refused(bench, where="email = 'bru@x.org'", history=True)
    assert 'history."Name"' in said
    assert "(1 case):\n  id = 2\n" in said
    assert "starloom unload Name --where CONDITION --history" in said
    erase(bench, "name = 'Brunhilde'", "Name")
    unload(bench, where="email = 'bru@x.org'", history=True)


def test_checked_lets_the_doubtful_revisions_stay(bench):
    shop(bench, Mail=after({"key": "email", "drop": "id"}, HISTORY))
    load(bench, 1, ANN, BRUNO, CARLA)
    load(bench, 2, ANN, BRUNO)
    assert "--checked Mail" in refused(bench, where="id = 2", history=True)
    erase(bench, "id = 2", checked="mail")
    assert past(bench, "Mail", "name") == [("Ann", 1, None), ("Carla", 1, 2)]


@pytest.mark.quick
def test_a_history_whose_input_still_has_the_row_is_refused(bench):
    shop(bench, Past=after(HISTORY))
    load(bench, 1, ANN, BRUNO)
    assert "Unload them from 'Customer'" in refused(bench, "Past", where="id = 2", history=True)


@pytest.mark.parametrize("dropped", [[], ["customer"]])
def test_values_that_lookups_copied_are_blanked(bench, dropped):
    shop(bench, OWN, Order=orders(bench, NAME | {"drop": dropped}, HISTORY))
    load(bench, 1, ANN, BRUNO)
    load(bench, 2, ANN, "2,Hildegard,bru@x.org,NZ")
    erase(bench)
    assert places_with(bench, "Hildegard") == []
    assert past(bench, "Order", '"no", amount, buyer') == [
        (10, 5, "Ann", 1, None),
        (11, 7, None, 1, 2),
        (11, 7, None, 2, None),
        (12, 9, None, 1, 2),
        (12, 9, None, 2, None),
    ]


def test_each_lookup_is_told_apart(bench):
    related = {
        "Buyer": {"to": "Customer", "match": "customer"},
        "Payer": {"to": "Customer", "match": "payer"},
    }
    both = {
        "calculations": {"payer": "3 - customer"},
        "lookups": {"b": "Buyer.name", "p": "Payer.name"},
    }
    shop(bench, Order=orders(bench, both, HISTORY, relationships=related))
    load(bench, 1, ANN, BRUNO)
    erase(bench)
    expected = [(10, "Ann", None, 1, None), (11, None, "Ann", 1, None), (12, None, "Ann", 1, None)]
    assert past(bench, "Order", '"no", b, p') == expected


def test_a_lookup_that_the_model_has_lost(bench):
    shop(
        bench,
        Order=orders(
            bench, {"lookups": {"buyer": "Customer.name", "c": "Customer.country"}}, HISTORY
        ),
    )
    load(bench, 1, ANN, BRUNO)
    shop(bench, Order=orders(bench, {"lookups": {"c": "Customer.country"}}, HISTORY))
    load(bench, 2, ANN, BRUNO)
    erase(bench)
    assert [row[:2] for row in past(bench, "Order", '"no", buyer')] == [
        (10, "Ann"),
        (11, None),
        (12, None),
    ]


def test_a_value_from_the_row_before(bench):
    made = {"before": "lag(name) OVER (ORDER BY id)", "n": "count(name) OVER ()"}
    shop(bench, Past=after({"calculations": made}, HISTORY))
    load(bench, 1, ANN, BRUNO, CARLA)
    erase(bench)
    assert past(bench, "Past", "id, before, n")[2:] == [
        (3, None, 3, 1, 20),
        (3, "Ann", 2, 20, None),
    ]


def test_a_lookup_into_the_same_pipeline(bench):
    related = {"Boss": {"to": "Customer", "match": "boss"}}
    step = {"calculations": {"boss": "id - 1"}, "lookups": {"chief": "Boss.name"}}
    shop(bench, {"relationships": related, "steps": [step, HISTORY]})
    three_days(bench)
    erase(bench)
    assert {row[:2] for row in past(bench, "Customer", "name, chief")} == {
        ("Ann", None),
        ("Carla", None),
    }


def test_a_lookup_as_of_a_day(bench):
    related = {"Customer": {"match": "customer", "as_of": "day"}}
    step = NAME | {"calculations": {"day": "DATE '2025-03-01' + INTERVAL 12 HOUR"}}
    shop(bench, OWN, Order=orders(bench, step, HISTORY, relationships=related))
    three_days(bench)
    erase(bench)
    assert [row[1] for row in past(bench, "Order", '"no", buyer')] == ["Ann", None, None]


def test_a_warehouse_that_was_published_but_not_run(bench):
    shop(bench, OWN | {"columns": ["id", "name", "email"]})
    load(bench, 1, ANN, BRUNO)
    shop(bench, OWN, New=after({"filter": "IsCurrent"}))
    assert bench.project.publish(as_of=day(2)).errors == []
    erase(bench)
    load(bench, 21, ANN)
    assert past(bench, "Customer", "name, country") == [("Ann", "NZ", 1, None)]


def test_a_sensitive_column(bench):
    hashed = {"calculations": {"hash": "sha256(email)"}, "drop": "email"}
    shop(bench, {"sensitive": "email", "steps": [hashed, HISTORY]})
    load(bench, 1, ANN, BRUNO)
    erase(bench)


def test_a_join_in_sql(bench):
    query = "SELECT o.no, o.customer, c.name FROM $Order o JOIN $Customer c ON c.id = o.customer"
    shop(bench, Order=orders(bench), Sale={"sql": query, "key": "no", "steps": HISTORY})
    three_days(bench)
    erase(bench, "id = 2")
    assert past(bench, "Sale", '"no", name') == [
        (10, "Ann", 1, None),
        (11, None, 1, 3),
        (12, None, 1, 3),
    ]


def test_another_branch_of_a_union_with_the_same_key_stays(bench):
    query = (
        "SELECT 'customer' AS kind, id, name FROM $Customer UNION ALL SELECT 'supplier', 2, 'Acme'"
    )
    shop(bench, Party={"sql": query, "key": ["kind", "id"], "steps": HISTORY})
    load(bench, 1, ANN, BRUNO)
    erase(bench, "id = 2")
    assert past(bench, "Party", "name") == [("Acme", 1, None), ("Ann", 1, None)]


def test_past_totals_stay_and_quote_nobody(bench):
    made = {"n": "count(*)", "top": "max(id)", "names": "string_agg(name, ' ' ORDER BY name)"}
    total = after({"type": "aggregate", "group_by": "country", "aggregates": made}, HISTORY)
    shop(bench, Total=total)
    load(bench, 1, ANN, BRUNO, CARLA)
    erase(bench)
    expected = [("DE", 1, "Carla", 1, None), ("NZ", 2, None, 1, 20), ("NZ", 1, "Ann", 20, None)]
    assert past(bench, "Total", "country, n, names") == expected


def test_a_group_of_the_rows_alone_goes(bench):
    count = {"type": "aggregate", "group_by": "email", "aggregates": {"n": "count(*)"}}
    shop(bench, Total=after(count, HISTORY))
    load(bench, 1, ANN, BRUNO)
    erase(bench, "id = 2")
    assert past(bench, "Total", "email") == [("ann@x.org", 1, None)]


def test_it_stops_at_unknown_groups_that_may_be_people(bench):
    count = {"type": "aggregate", "group_by": "email", "aggregates": {"n": "count(*)"}}
    shop(bench, Total=after(count, HISTORY))
    three_days(bench)
    assert "(2 cases)" in refused(bench, where="id = 2", history=True)


def test_a_key_that_a_step_sets(bench):
    shop(bench, {"key": [], "steps": [{"key": "id"}, HISTORY]})
    three_days(bench)
    load(bench, 4, ANN)
    erase(bench)
    assert past(bench, "Customer", "id") == [(1, 1, None), (3, 1, 4)]


def test_a_history_whose_step_was_removed(bench):
    shop(bench, OWN)
    three_days(bench)
    shop(bench)
    load(bench, 4, ANN, CARLA)
    erase(bench)


def test_a_history_that_no_pipeline_owns(bench):
    shop(bench, Old=after(HISTORY))
    load(bench, 1, ANN, BRUNO)
    shop(bench)
    load(bench, 2, ANN, BRUNO)
    assert "starloom unload Old --where" in refused(bench, where="id = 2", history=True)
    assert unload(bench, "Old", where="id = 2", history=True) == {"history.Old": 1}
    erase(bench, "id = 2")


def test_a_column_that_only_history_has(bench):
    shop(bench, {"steps": [{"rename": {"email": "mail"}}, HISTORY]})
    three_days(bench)
    erase(bench, "mail = 'bru@x.org'")


def test_a_file_takes_only_its_own_versions(bench):
    shop(bench, {"table": "*.csv", "load": "incremental", "steps": HISTORY})
    for number, lines in enumerate([[ANN], ["1,Annabel,ann@x.org,NZ", BRUNO]], 1):
        bench.write(f"in/{number}.csv", "\n".join([HEAD, *lines, ""]))
        bench.run(as_of=day(number))
    unload(bench, file="2.csv", history=True)
    assert places_with(bench, "Annabel", *HERS) == []
    assert past(bench, "Customer", "name") == [("Ann", 1, 2), ("Ann", 20, None)]


def test_hidden_rows_and_change_logs(bench):
    copy = {"from": "Customer", "materialize": "table"}
    shop(bench, {"table": "*.csv", "load": "incremental", "key": "name"}, Copy=copy)
    bench.write("in/1.csv", f"{HEAD}\n{ANN}\n{BRUNO}\n")
    bench.run()
    bench.write("in/2.csv", f"{HEAD}\n{MOVED}\n")
    bench.run(transform=False)
    assert "_starloom.changes to staging Customer" in places_with(bench, *HERS)
    erase(bench)


def test_an_add_only_result_forgets_too(bench):
    shop(bench, First={"from": "Customer", "materialize": "table", "update": "add_only"})
    three_days(bench)
    load(bench, 4, "1,Anna,ann@x.org,NZ")
    erase(bench)
    assert bench.rows("First", "name") == [("Ann",), ("Carla",)]


def test_rejects_and_the_run_log(bench):
    strict = {"types": {"id": "integer", "country": "text(2)"}}
    shop(bench, strict)
    bench.write("in/customers.csv", f"{HEAD}\n{ANN}\nbru@x.org,Brunhilde,,NZ\n")
    bench.fail("data")
    shop(bench, strict | {"on_bad_row": "reject"})
    bad = ["2,Brunhilde,hilde@y.org,Narnia", "2,Brunhilde,bru@x.org,NZ,extra", "x,Bru,bru@x.org,NZ"]
    load(bench, 1, ANN, BRUNO, *bad, "5,Eve,eve@x.org,Erewhon")
    assert erase(bench)["_starloom.rejects"] == 3
    assert places_with(bench, "Narnia") == []
    assert {"2.jsonl", "_starloom.rejects"} <= set(places_with(bench, "Erewhon"))
    assert [each.status for each in bench.project.runs().latest()] == ["ok", "ok", "failed"]


def test_what_a_pipeline_left_under_its_former_name(bench, oracle):
    own = {"on_bad_row": "reject", "steps": [{"type": "shout", "column": "name"}, HISTORY]}
    shop(bench, own)
    load(bench, 1, ANN, BRUNO, f"{MOVED},extra")
    own |= {"source": "s", "table": "customers.csv", "key": "id", "renamed_from": "Customer"}
    bench.model(sources={"s": {"type": "csv", "path": "in"}}, pipelines={"Client": own})
    load(bench, 2, ANN)
    erase(bench, pipeline="Client")


def test_a_bad_line_that_cannot_be_judged_is_pointed_out(bench):
    shop(bench, {"on_bad_row": "reject"})
    load(bench, 1, ANN, BRUNO, "7,Gus,gus@x.org,NZ,2.50", "2,?,?,?,?")
    (warning,) = bench.project.unload("Customer", where="id = 2", history=True).warnings
    assert "1 bad row" in warning.message


@pytest.mark.parametrize("is_deleted", [False, True])
def test_answers_of_services(bench, oracle, is_deleted):
    shout = {"type": "shout", "column": "email"}
    shop(bench, {"steps": shout}, Order=orders(bench, {"type": "shout", "column": "amount"}))
    three_days(bench, is_deleted)
    assert erase(bench, "id = 2")["cache"] == 2
    oracle.take()
    load(bench, 21, ANN, CARLA, full=True)
    assert oracle.take() == []


def test_an_answer_in_history(bench, oracle):
    shop(bench, OWN | {"steps": [{"type": "shout", "column": "email", "drop": "email"}, HISTORY]})
    three_days(bench)
    erase(bench, "id = 2")


class Ledger(starloom.Step):
    """A third party's step, written before there was `unload`."""

    type = "ledger"

    def apply(self, rows, context):
        table = context.durable_table(rows.columns)

        def fill(space):
            space.delete(exp.true())
            space.insert(rows.select())
            return {}

        return starloom.Output(table.select(), rows.key, durable=starloom.Durable(table, fill))


class Ledgers:
    @starloom.hookimpl
    def starloom_steps(self):
        return [Ledger]


def test_it_stops_at_a_durable_table_that_cannot_erase(bench):
    bench.plugins.append(Ledgers())
    shop(bench, Book=after({"type": "ledger"}))
    load(bench, 1, ANN, BRUNO, CARLA)
    assert "history.Book cannot erase" in refused(bench, where="id = 2", history=True)
    unload(bench, where="id = 3")
    assert bench.rows("Book", "id") == [(1,), (2,)]


@pytest.mark.duckdb
def test_the_rewritten_file_is_the_same_warehouse(bench):
    view = {"from": "Customer", "materialize": "view", "steps": {"filter": "id > 0"}}
    shop(
        bench,
        OWN,
        View=view,
        top={
            "scripts": {
                "s": {
                    "when": "after_transform",
                    "sql": "CREATE TABLE IF NOT EXISTS mine AS SELECT 1 AS a",
                }
            }
        },
    )
    three_days(bench)
    (file := bench.folder / "starloom.duckdb").chmod(0o600)
    before = bench.contents()
    assert unload(bench, where="false", history=True) == {}
    assert (bench.contents(), bench.query("FROM mine")) == (before, [(1,)])
    assert file.stat().st_mode & 0o777 == 0o600
