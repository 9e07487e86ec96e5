from decimal import Decimal

import pytest

from support.history import day, history_model, load, revisions

pytestmark = pytest.mark.extended

SOURCE = {"source": "s", "table": "t.csv", "key": "id"}
STORED = 'history."T"'


@pytest.mark.quick
def test_columns_come_go_and_return_without_opening_a_revision(bench):
    history_model(bench)
    load(bench, 1, "id,city 1,Oslo 2,Rome")
    load(bench, 2, "id,city,tier 1,Oslo,gold 2,Pisa,iron")
    history_model(bench, before=[{"drop": "city"}])
    load(bench, 3, "id,city,tier 1,Lima,gold 2,Pisa,lead")
    assert "city" not in bench.types()
    assert revisions(bench, "id, city, tier", STORED) == [
        (1, "Oslo", "gold", 1, None),
        (2, "Rome", None, 1, 2),
        (2, "Pisa", "iron", 2, 3),
        (2, None, "lead", 3, None),
    ]
    history_model(bench)
    bench.run(as_of=day(4))
    assert revisions(bench, "id, city") == [
        (1, "Oslo", 1, 4),
        (1, "Lima", 4, None),
        (2, "Rome", 1, 2),
        (2, "Pisa", 2, 3),
        (2, "Pisa", 3, None),
    ]


def test_widening_opens_no_revision_and_a_reload_narrows_nothing(bench):
    history_model(bench)
    load(bench, 1, "id,n,code,price,at,late 1,5,41,1.5,2025-01-01,")
    history_model(bench, pipeline={"types": {"code": "text"}})
    load(
        bench, 2, "id,n,code,price,at,late 1,5,41,1.5,2025-01-01, 2,2.25,XL,1.25,2025-01-01T10:00,7"
    )
    history_model(bench, pipeline={"types": {"code": "text", "price": "text"}})
    load(bench, 3, "id,n,code,price,at,late 1,5,41,1.5,2025-01-01, 2,2.25,XL,?,2025-01-01T10:00,7")
    load(bench, 4, "id,n,code,price,at,late 1,5,41,1.5,2025-01-01,", full=True)
    assert revisions(bench, "id, n, code, price") == [
        (1, 5, "41", "1.5", 1, None),
        (2, Decimal("2.25"), "XL", "1.25", 2, 3),
        (2, Decimal("2.25"), "XL", "?", 3, 4),
    ]


def test_a_new_key_mode_or_narrower_type_is_refused(bench):
    history_model(bench)
    load(bench, 1, "id,code,n 1,a,1.50")
    for change, complaint in [
        ({"mode": "snapshot"}, "has the mode scd2, not snapshot"),
        ({"pipeline": {"key": "code"}}, "has the key 'id', but its input now has 'code'"),
        ({"before": [{"types": {"n": "decimal(3,1)"}}]}, "holds 'n' as decimal(18,2)"),
    ]:
        history_model(bench, **change)
        message = bench.fail("model", as_of=day(2), full=True)
        assert complaint in message
        assert "starloom history clear 'T'" in message
    history_model(bench, pipeline={"materialize": "view"})
    assert "must be a table" in bench.fail("model", as_of=day(2))


def test_an_earlier_clock_is_refused_and_an_equal_one_replaces(bench):
    history_model(bench)
    load(bench, 2, "id,v 1,a 2,a 3,a")
    assert "is before the history's last revision" in bench.fail("model", as_of=day(1))
    load(bench, 3, "id,v 1,b 2,b 4,b")
    load(bench, 3, "id,v 1,a 2,c 3,a")
    assert revisions(bench, "id, v") == [
        (1, "a", 2, None),
        (2, "a", 2, 3),
        (2, "c", 3, None),
        (3, "a", 2, None),
    ]


def test_history_outlives_its_pipeline_and_follows_a_new_name(bench):
    history_model(bench)
    load(bench, 1, "id,v 1,a")
    load(bench, 2, "id,v 1,b")
    bench.table({"type": "csv", "path": "."}, "t.csv", key="id")
    (warning,) = bench.run(as_of=day(3), full=True).warnings
    assert "No pipeline owns the history 'T'" in warning.message
    assert [each.message for each in bench.project.validate()] == [warning.message]
    history_model(bench, "New", renamed_from="t")
    assert load(bench, 4, "id,v 1,c").warnings == []
    assert load(bench, 5, "id,v 1,c").warnings == []
    assert revisions(bench, "id, v", "warehouse.New") == [
        (1, "a", 1, 2),
        (1, "b", 2, 4),
        (1, "c", 4, None),
    ]


def test_one_history_never_takes_the_place_of_another(bench):
    other = {"Other": SOURCE | {"steps": {"type": "history"}}}
    history_model(bench, others=other)
    load(bench, 1, "id 1")
    history_model(bench, renamed_from="Other")
    assert "Both 'Other' and 'T' have history" in bench.fail("model", as_of=day(2))
    history_model(bench, "New", renamed_from="Other", others=other)
    assert "'Other' has a history step of its own" in bench.fail("model", as_of=day(2))


def test_a_misspelt_former_name_starts_no_second_history(bench):
    history_model(bench, "Customer")
    load(bench, 1, "id 1")
    history_model(bench, "Client", renamed_from="Custmer")
    assert "Did you mean 'Customer'?" in bench.fail("model", as_of=day(2))


def test_a_failed_run_records_nothing(bench):
    history_model(bench, pipeline={"checks": {"Known": "v <> 'bad'"}})
    load(bench, 1, "id,v 7,red")
    bench.write("t.csv", "id,v\n7,red\n7,blue\n")
    assert "7" in bench.fail("data", as_of=day(2)).partition("\n")[2]
    bench.write("t.csv", "id,v\n7,bad\n")
    assert "'Known' fails" in bench.fail("data", as_of=day(2))
    bench.write("t.csv", "id,v\n")
    assert "allow_empty" in bench.fail("source", as_of=day(2))
    history_model(bench, before=[{"calculations": {"id": "7"}}])
    bench.write("t.csv", "id,v\n7,red\n8,blue\n")
    assert "id = 7" in bench.fail("data", as_of=day(2))


def test_nothing_is_recorded_while_an_input_is_stale(bench):
    pipelines = {
        "In": SOURCE | {"steps": {"calculations": {"v": "upper(v)"}}},
        "T": {"from": "In", "steps": {"type": "history"}},
    }
    bench.model(sources={"s": {"type": "csv", "path": "."}}, pipelines=pipelines)
    load(bench, 1, "id,v 1,a")
    assert load(bench, 2, "id,v 1,b 2,c", quick=True).pipelines["T"].status == "stale"
    assert revisions(bench, "id, v") == [(1, "A", 1, None)]
    bench.run(as_of=day(3))
    assert revisions(bench, "id, v") == [(1, "A", 1, 3), (1, "B", 3, None), (2, "C", 3, None)]
