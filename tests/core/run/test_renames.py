"""A pipeline that is renamed or removed."""

import pytest

from support.archives import archive, model, shown, write
from support.history import day, history_model, load, revisions
from support.loading import rejects
from support.memory import records

pytestmark = pytest.mark.extended

HISTORY = {"steps": {"type": "history"}, "types": {"v": "integer"}, "on_bad_row": "reject"}


@pytest.fixture
def archived(bench):
    model(bench, **HISTORY)
    for number, files in enumerate([{"a": "1,1 2,1 3,x"}, {"b": "2,2"}], 1):
        write(bench, **files)
        bench.run(as_of=day(number))
    archive(bench, "a")
    return bench


@pytest.mark.parametrize(("name", "options"), [("U", {"renamed_from": "t"}), ("t", {})])
def test_all_moves_to_the_new_name(archived, name, options):
    model(archived, name=name, **HISTORY, **options)
    assert archived.project.validate() == []
    (change,) = archived.project.diff().pipelines
    assert (change.cost, change.reason) == ("rebuild", "it is renamed from 'T'")
    result = archived.run(as_of=day(3))
    assert (result.pipelines[name].rows_read, result.warnings) == (0, [])
    write(archived, b="4,4")
    archived.run(as_of=day(4))
    assert revisions(archived, "id, v", f"warehouse.{name}") == [
        (1, 1, 1, None), (2, 1, 1, 2), (2, 2, 2, 4), (2, 1, 4, None), (4, 4, 4, None)
    ]  # fmt: skip
    assert rejects(archived, "pipeline") == [(name,)]
    assert list(archived.contents()) == [name]


@pytest.mark.quick
def test_the_cursor_moves_too(bench, memory):
    memory["t"] = records("id", (1,), (2,))
    for name, more in (("T", {}), ("U", {"renamed_from": "T"})):
        pipeline = {"source": "s", "table": "t", "key": "id", "cursor": "id", **more}
        bench.model(sources={"s": {"type": "memory"}}, pipelines={name: pipeline})
        bench.run()
    assert memory.requests[-1].cursor.values == ("2",)


@pytest.mark.parametrize("options", [{}, {"dry_run": True}, {"full": True}])
def test_a_rename_without_renamed_from_stops(archived, options):
    model(archived, name="U", **HISTORY)
    message = archived.fail("data", **options)
    assert "no longer has 1 of the 2" in message
    assert "give 'U' `renamed_from: T`" in message
    assert "no longer has 1 of the 2" in str(archived.project.publish().errors[0])


def test_a_history_does_not_start_anew_under_another_name(bench):
    history_model(bench)
    load(bench, 1, "id,v 1,a")
    history_model(bench, "U")
    assert "give it `renamed_from: T`" in bench.fail("model")
    assert "give it `renamed_from: T`" in bench.errors()[0]
    history_model(bench, "U", pipeline={"renamed_from": "T"})
    load(bench, 2, "id,v 1,b")
    assert revisions(bench, "v", "warehouse.U") == [("a", 1, 2), ("b", 2, None)]


@pytest.mark.quick
def test_a_partial_run_under_the_new_name_can_be_mended(bench):
    model(bench)
    write(bench, a="1,a", b="2,b")
    bench.run()
    archive(bench, "a")
    pipeline = {"source": "s", "table": "*.csv", "key": "id", "load": "incremental"}
    other = {"sql": "select 1 as one", "materialize": "table"}
    for more, chosen in (({}, ["U"]), ({"renamed_from": "T"}, [])):
        bench.model(sources={"s": {"type": "csv"}}, pipelines={"U": pipeline | more, "V": other})
        bench.run(*chosen)
    assert shown(bench, pipeline="U") == "1,a 2,b"


def test_mistakes(archived):
    own = {"source": "s", "table": "*.csv", "key": "id", "load": "incremental"}
    for pipelines, complaint in [
        ({"U": own | {"renamed_from": "Tt"}}, "Did you mean 'T'?"),
        ({"T": own, "U": own | {"renamed_from": "T"}}, "still a pipeline"),
        ({name: own | {"renamed_from": "T"} for name in "UV"}, "renamed from 'T' too"),
    ]:
        archived.model(sources={"s": {"type": "csv"}}, pipelines=pipelines)
        assert complaint in archived.fail("model")
        assert complaint in archived.errors()[0]


def without_it(bench):
    bench.model(pipelines={"Other": {"sql": "select 1 as one"}}, name=bench.folder.name)


def test_a_pipeline_whose_source_has_all_its_rows_may_go(bench):
    model(bench)
    write(bench, a="1,a", b="1,b")
    bench.run()
    archive(bench, "a")
    without_it(bench)
    bench.run()
    assert list(bench.contents()) == ["Other"]


def test_a_table_is_asked_for_its_keys(bench, memory):
    bench.table({"type": "memory", "retries": 0}, "t", key="id", cursor="id")
    memory["t"] = whole = records("id", (1,), (2,), (3,))
    bench.run()
    without_it(bench)
    memory["t"] = whole[2:]
    assert "no longer has 2 of the 3" in bench.fail("data")
    memory["t"], memory.offline = whole, {"main"}
    assert "cannot be told: " in bench.fail("data")
    memory.offline = set()
    bench.run()


def test_a_rename_is_followed_once(bench):
    def pipelines(**given):
        own = {"source": "s", "key": "id", "load": "incremental"}
        bench.model(sources={"s": {"type": "csv"}}, pipelines={n: own | given[n] for n in given})

    write(bench, a="1,a", x="2,x")
    renamed = {"table": "a*.csv", "renamed_from": "Old"}
    for given in (
        {"Old": {"table": "a*.csv"}},
        {"T": renamed},
        {"T": renamed, "Old": {"table": "x*.csv"}},
    ):
        pipelines(**given)
        bench.run()
    archive(bench, "x")
    pipelines(T=renamed)
    assert "no longer loads 'Old'" in bench.fail("data")
    assert "no longer loads 'Old'" in bench.fail("data", "T", full=True, drop_missing=True)
    bench.project.unload("Old", where="true")
    bench.run()
    assert (shown(bench), list(bench.contents())) == ("1,a", ["T"])
