"""The options that every source has."""

import threading
from datetime import date

import pytest

from support.loading import rejects
from support.memory import records

pytestmark = pytest.mark.extended

MERGED = {"type": "memory", "code": "01", "children": {"02": {"place": "child"}}, "retries": 0}


@pytest.fixture
def companies(bench, memory):
    memory["customers"] = records("id name", (1, "parent's"))
    memory["sales"] = records("no customer unit", (1, 1, "kg"))
    memory["units"] = records("unit label", ("kg", "kilogram"))
    memory.places["child"] = {
        "customers": records("id name", (1, "child's")),
        "sales": records("no customer unit", (1, 1, "kg")),
    }

    def model(source=MERGED, **settings):
        sales = {
            "key": "no",
            "relationships": {"customers": {"match": "customer"}, "units": {"match": "unit"}},
            "steps": [{"lookups": {"name": "customers.name", "label": "units.label"}}],
        }
        pipelines = {"customers": {"key": "id"}, "units": {"key": "unit"}, "sales": sales}
        bench.model(
            sources={"s": source | {"shared": "units"}},
            pipelines={n: {"source": "s", "table": n, **p} for n, p in pipelines.items()},
            **settings,
        )

    model()
    return model


def sales(bench):
    return bench.rows("sales", "_source, name, label")


@pytest.mark.quick
def test_children_are_merged_and_match_within_their_own_source(bench, companies):
    bench.run()
    assert sales(bench) == [("01", "parent's", "kilogram"), ("02", "child's", "kilogram")]
    assert bench.rows("units") == [("kg", "kilogram")]


def test_a_child_is_added_and_removed(bench, companies):
    companies({"type": "memory"})
    bench.run()
    companies()
    bench.run()
    assert [code for code, *_ in sales(bench)] == ["01", "02"]
    companies(MERGED | {"children": {"03": {"place": "child"}}})
    bench.run()
    assert [code for code, *_ in sales(bench)] == ["01", "03"]


@pytest.mark.parametrize("full", [False, True])
def test_an_offline_child_stops_the_run_or_keeps_its_rows(bench, memory, companies, full):
    bench.run()
    memory.offline.add("child")
    memory["customers"][0]["name"] = "renamed"
    assert "child does not answer" in bench.fail("source")
    companies(skip_offline_sources=True)
    assert "(02) is offline" in str(bench.run(full=full).warnings[0])
    assert [name for _, name, _ in sales(bench)] == ["renamed", "child's"]
    memory.offline = {"main", "child"}
    bench.run(full=full)
    memory.offline.clear()
    memory.places["child"]["customers"][0]["name"] = "back"
    assert bench.run().warnings == []
    assert [name for _, name, _ in sales(bench)] == ["renamed", "back"]


@pytest.mark.quick
def test_a_child_that_suddenly_has_no_rows_stops_the_run(bench, memory, companies):
    bench.run()
    memory.places["child"]["sales"] = []
    assert "sales of 02 suddenly has no rows" in bench.fail("source")


@pytest.mark.quick
def test_an_offline_source_with_no_earlier_rows_is_an_error(bench, memory, companies):
    companies(skip_offline_sources=True)
    memory.offline = {"main", "child"}
    assert "no earlier rows" in bench.fail("source")


@pytest.mark.parametrize(("retries", "succeeds"), [(1, False), (2, True)])
def test_retries(bench, memory, retries, succeeds):
    bench.table({"type": "memory", "retries": retries}, "t")
    memory["t"], memory.offline = records("id", (1,)), {"main"}
    memory.before_read = lambda _: len(memory.requests) == 3 and memory.offline.clear()
    assert (bench.project.run().status == "ok") is succeeds
    assert len(memory.requests) == retries + 1


def test_max_parallel_reads_that_many_tables_at_once(bench, memory):
    three, lock, inside, most = threading.Barrier(3), threading.Lock(), set(), []

    def meet(request):
        with lock:
            inside.add(request.table)
            most.append(len(inside))
        three.wait(timeout=30)
        with lock:
            inside.discard(request.table)

    names = list("abcdef")
    for name in names:
        memory[name] = records("v", (name,))
    memory.before_read = meet
    pipelines = {name: {"source": "s", "table": name} for name in names}
    bench.model(sources={"s": {"type": "memory", "max_parallel": 3}}, pipelines=pipelines)
    bench.run()
    assert max(most) == 3
    assert [bench.rows(name) for name in names] == [[(name,)] for name in names]

    memory.before_read = lambda request: None
    memory["e"] = []
    assert "e suddenly has no rows" in bench.fail("source")


def test_tables_are_unioned_by_column_name_and_aliases(bench):
    bench.write("new.csv", "id,Amount,Note\n1,1.5,n\n")
    bench.write("old.csv", "AMT,ID\n2,2\n")
    bench.table({"type": "csv"}, ["new.csv", "old.csv"], key="id", aliases={"Amount": "amt"})
    bench.run()
    assert bench.rows() == [(1, 1.5, "n"), (2, 2, None)]
    assert list(bench.types()) == ["id", "Amount", "Note"]


def test_columns_types_and_where(bench):
    bench.write("t.csv", "id,code,status,note\n1,0041,open,x\n2,42,shut,y\n")
    options = {"columns": ["code", "id"], "types": {"id": "text"}, "where": "status = 'open'"}
    bench.table({"type": "csv"}, "t.csv", **options)
    bench.run()
    assert bench.rows() == [("0041", "1")]
    assert bench.query("SELECT * EXCLUDE (_file, _row) FROM staging.T") == [("0041", "1")]


def test_date_filter_follows_the_date_pipeline(bench):
    bench.write("t.csv", "at\n2024-12-31 23:59:59\n2025-01-01 00:00:00\n2025-01-31 23:59:59\n")
    for first, days in [("2025-01-01", [1, 31]), ("2024-12-31", [1, 31, 31])]:
        bench.model(
            dates="Dates",
            sources={
                "s": {"type": "csv"},
                "c": {"type": "calendar", "first": first, "last": "2025-01-31"},
            },
            pipelines={
                "T": {"source": "s", "table": "t.csv", "date_filter": "at"},
                "Dates": {"source": "c", "table": "days"},
            },
        )
        bench.run()
        assert bench.rows("T", 'day("at")') == [(day,) for day in days]


@pytest.mark.parametrize("choice", ["add", "ignore", "fail"])
def test_on_schema_change(bench, memory, choice):
    bench.table({"type": "memory"}, "t", on_schema_change=choice)
    memory["t"] = records("id", (1,))
    bench.run()
    memory["t"] = records("id born", (1, date(2000, 1, 1)))
    if choice == "fail":
        assert "new column 'born'" in bench.fail("data")
    else:
        assert len(bench.run().warnings) == (choice == "add")
        assert ("born" in bench.types()) is (choice == "add")


@pytest.mark.parametrize("full", [False, True])
def test_a_column_that_vanished_always_stops_the_run(bench, memory, full):
    bench.table({"type": "memory"}, "t", on_schema_change="ignore")
    memory["t"] = records("id amount", (1, 5))
    bench.run()
    memory["t"] = records("id amounts", (1, 5))
    assert "'amount' has vanished. Is it now 'amounts'?" in bench.fail("source", full=full)
    bench.table({"type": "memory"}, "t", aliases={"amount": "amounts"})
    bench.run()
    assert bench.rows() == [(1, 5)]


def test_a_sensitive_value_is_in_no_message_reject_or_result(bench):
    def model(**options):
        steps = [{"calculations": {"digest": "md5(card)"}, "drop": "card"}]
        bench.table({"type": "csv"}, "t.csv", **{"sensitive": "card", "steps": steps, **options})

    bench.write("t.csv", "id,card\n1,C-4111\n2,C-4111\n3,C-4111,extra\n")
    model(on_bad_row="reject")
    bench.run()
    assert "4111" not in str(rejects(bench, "*"))
    casting = [{"calculations": {"n": "md5(cast(cast(card as integer) as text))"}, "drop": "card"}]
    keyed = [{"key": [], "drop": "card"}]
    for options in (
        {"types": {"card": "integer"}},
        {"on_bad_row": "reject", "key": "card", "steps": keyed},
        {"on_bad_row": "reject", "steps": casting},
    ):
        model(**options)
        assert "4111" not in bench.fail("data")
    model(on_bad_row="reject", steps=[{"rename": {"card": "number"}}])
    assert "'number' reaches the result" in bench.fail("model")
