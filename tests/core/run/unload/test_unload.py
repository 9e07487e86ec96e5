"""`unload` removes rows on purpose, and the results follow."""

import json

import pyarrow.parquet as pq
import pytest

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

COUNT = {"type": "aggregate", "group_by": "country", "aggregates": {"n": "count(*)"}}


def months(bench):
    shop(bench, {"table": "*/*.csv", "load": "incremental"})
    bench.write("in/2024/jan.csv", f"{HEAD}\n{ANN}\n{BRUNO}\n")
    bench.write("in/2025/jan.csv", f"{HEAD}\n{CARLA}\n")
    bench.write("in/2025/feb.csv", f"{HEAD}\n2,Bruna,bru@x.org,NZ\n4,Dev,dev@x.org,IN\n")
    bench.run()


@pytest.mark.quick
def test_rows_leave_every_result_and_history_closes_them(bench):
    total, past = {"from": "Customer", "steps": COUNT}, {"from": "Customer", "steps": HISTORY}
    shop(bench, Total=total, Past=past)
    load(bench, 1, ANN, BRUNO, CARLA)
    (bench.folder / "in/customers.csv").unlink()
    removed = unload(bench, where="id >= 2")
    assert removed == {"staging.Customer": 2, "warehouse.Customer": 2, "warehouse.Total": 1}
    assert bench.rows("Total") == [("NZ", 1)]
    assert revisions(bench, "id", 'warehouse."Past"') == [(1, 1, None), (2, 1, 20), (3, 1, 20)]
    assert bench.project.runs().get("last").action == "unload Customer"


def test_what_the_source_still_has_comes_back(bench):
    shop(bench)
    load(bench, 1, ANN, BRUNO)
    result = bench.project.unload("Customer", where="name = 'Ann'")
    assert "come back" in result.notes[0]
    bench.run()
    assert bench.rows("Customer", "id") == [(1,), (2,)]


@pytest.mark.parametrize("name", ["2025/feb.csv", "feb.csv", "f*.csv", "2025/f*"])
def test_a_file_goes_and_the_rows_that_it_replaced_count_again(bench, name):
    months(bench)
    assert unload(bench, file=name)["staging.Customer"] == 2
    assert bench.rows("Customer", "name") == [("Ann",), ("Brunhilde",), ("Carla",)]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "either --file or --where"),
        ({"file": "feb.csv", "where": "id = 1"}, "either --file or --where"),
        ({"file": "2025/fev.csv"}, "Did you mean '2025/feb.csv'?"),
        ({"file": "jan.csv"}, "Several files are named"),
        ({"where": "nme = 'x'"}, "Did you mean 'name'?"),
        ({"where": "id"}, "must be true or false"),
        ({"where": ""}, "Write one expression"),
        ({"where": "id = (SELECT 1)"}, "each row alone"),
        ({"where": "id = 1", "checked": "Customer"}, "needs --history"),
        ({"where": "id = 1", "pipeline": "Custmer"}, "Did you mean 'Customer'?"),
    ],
)
def test_an_invalid_call(bench, options, said):
    months(bench)
    assert said in refused(bench, code=2, **options)


def test_a_pipeline_without_a_source_names_those_that_have_one(bench):
    shop(bench, Copy={"from": "Customer"})
    load(bench, 1, ANN)
    assert "Unload them from 'Customer'" in refused(bench, "Copy", 2, where="id = 1")


@pytest.mark.parametrize("history", [False, True])
def test_a_dry_run_says_the_same_and_changes_nothing(bench, history):
    shop(bench, {"steps": HISTORY}, Total={"from": "Customer", "steps": COUNT})
    load(bench, 1, ANN, BRUNO, CARLA)
    before, runs = bench.stored_bytes(), bench.project.runs().ids()
    planned = unload(
        bench, where="_file = 'customers.csv' AND id = 3", history=history, dry_run=True
    )
    assert (bench.stored_bytes(), bench.project.runs().ids()) == (before, runs)
    assert unload(bench, where="_file = 'customers.csv' AND id = 3", history=history) == planned


def test_it_takes_the_published_model_and_leaves_it(bench):
    shop(bench, {"steps": {"calculations": {"n": "1"}}})
    load(bench, 1, ANN, BRUNO)
    bench.model(pipelines={"Other": {"sql": "SELECT 1 AS a"}})
    unload(bench, where="id = 2")
    assert bench.rows("Customer", "id, n") == [(1, 1)]
    assert {each.name for each in bench.project.diff().pipelines} == {"Customer", "Other"}


def test_history_records_nothing_else_until_the_next_run(bench):
    shop(bench, {"steps": HISTORY})
    load(bench, 1, ANN, BRUNO, CARLA)
    load(bench, 2, "1,Anna,ann@x.org,NZ", BRUNO, transform=False)
    unload(bench, where="id = 2")
    table = 'warehouse."Customer"'
    assert revisions(bench, "name", table) == [
        ("Ann", 1, None),
        ("Brunhilde", 1, 20),
        ("Carla", 1, None),
    ]
    bench.run(load=False, as_of=day(21))
    expected = [("Ann", 1, 21), ("Anna", 21, None), ("Brunhilde", 1, 20), ("Carla", 1, 21)]
    assert revisions(bench, "name", table) == expected


def test_the_limit_on_shrinking_does_not_apply(bench):
    shop(bench, {"steps": HISTORY})
    load(bench, 1, *(f"{n},a,b,c" for n in range(60)))
    assert unload(bench, where="true")["staging.Customer"] == 60
    assert bench.rows("Customer", "DISTINCT IsCurrent") == [(False,)]


def test_an_add_only_result_loses_the_rows_and_keeps_its_others(bench):
    shop(bench, First={"from": "Customer", "materialize": "table", "update": "add_only"})
    load(bench, 1, ANN, BRUNO, CARLA, "4,Dev,dev@x.org,IN")
    load(bench, 2, "1,Anna,ann@x.org,NZ", BRUNO)
    unload(bench, where="id = 2")
    assert bench.rows("First", "name") == [("Ann",), ("Carla",), ("Dev",)]
    assert unload(bench, where="id = 3") == {"warehouse.First": 1}
    assert bench.rows("First", "name") == [("Ann",), ("Dev",)]


def test_rows_that_others_report_under_stay(bench):
    related = {"Customer": {"match": "customer", "report": True}}
    shop(bench, Order=orders(bench, relationships=related))
    load(bench, 1, ANN, BRUNO)
    assert "finds no row of 'Customer'" in refused(bench, where="id = 2")
    assert "unload them first" in bench.project.unload("Customer", where="id = 2").notes[0]
    unload(bench, "Order", where="customer = 2")
    unload(bench, where="id = 2")


def test_no_service_is_called(bench, oracle):
    shop(bench, {"steps": {"type": "shout", "column": "name", "expires_after": "1 day"}})
    load(bench, 1, ANN, BRUNO)
    oracle.take()
    unload(bench, where="id = 2")
    assert (bench.rows("Customer", "Loud"), oracle.take()) == ([("ANN",)], [])


@pytest.mark.duckdb
def test_an_export_follows_and_with_history_its_backup(bench):
    shop(bench, top={"semantic": {"type": "tabular", "backup": True}})
    load(bench, 1, ANN, BRUNO, CARLA)

    def exported(folder):
        (file,) = (bench.folder / "out" / folder).rglob("Customer.parquet")
        return pq.read_table(file)["id"].to_pylist()

    unload(bench, where="id = 3")
    assert (exported("tabular"), exported("tabular.backup")) == ([1, 2], [1, 2, 3])
    unload(bench, where="id = 2", history=True)
    assert (exported("tabular"), exported("tabular.backup")) == ([1], [1])


@pytest.mark.duckdb
def test_an_export_by_hand_is_pointed_out(bench):
    shop(bench)
    load(bench, 1, ANN, BRUNO)
    bench.project.export("tabular")
    (warning,) = bench.project.unload("Customer", where="id = 2").warnings
    assert "Export again, or delete it" in warning.message


@pytest.mark.parametrize(
    "where", ["name = 'Zebedee'", 'name = "Zebedee"', "name = 'Zebedee", "id = 'Zebedee'"]
)
def test_the_condition_is_not_logged(bench, where):
    shop(bench)
    load(bench, 1, ANN)
    bench.project.unload("Customer", where=where)
    assert len(bench.project.runs().ids()) == 2
    assert places_with(bench, "Zebedee") == []


def test_the_command(bench):
    months(bench)
    nothing = bench.cli("unload", "Customer", "--where", "id = 99")
    assert (nothing.returncode, nothing.stdout) == (
        0,
        "No row matches, so there is nothing to remove.\n",
    )
    assert bench.cli("unload", "Customer").returncode == 2
    done = bench.cli("unload", "Customer", "--file", "feb.csv", "--file", "2025/jan.csv", "--json")
    assert json.loads(done.stdout)["removed"][0] == {
        "place": "staging.Customer",
        "rows": 3,
        "blanked": 0,
    }
