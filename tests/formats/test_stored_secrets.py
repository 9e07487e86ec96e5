"""The first run takes out the secrets that format 1 stored, and reloads nothing for that."""

import zipfile
from pathlib import Path

import pytest

from formats import make_secrets_sample as sample
from support.leaks import places_with

pytestmark = [pytest.mark.duckdb, pytest.mark.extended]


@pytest.fixture
def released(bench):
    with zipfile.ZipFile(Path(__file__).with_name("secrets-1.zip")) as archive:
        archive.extractall(bench.folder)
    bench.plugins = [sample]
    for each in ("query", "option", "table", "one"):
        assert "starloom.duckdb" in places_with(bench.folder, f"LEAK-{each}")
    assert ".starloom/runs/1.jsonl" in places_with(bench.folder, "LEAK-option")
    return bench


@pytest.mark.parametrize("published", [False, True])
def test_they_leave_with_the_first_run(released, published):
    assert released.project.structure().pipelines["Events"].status == "current"
    for is_published in (published, False, True):
        result = released.run(published=is_published)
        assert places_with(released.folder, "LEAK") == []
        assert "reload" not in [each.cost for each in result.pipelines.values()]
        asked = sample.READS[-1]
        assert (asked.table, asked.cursor.values) == ("events?code=LEAK-table", ("3",))
    assert released.rows("Stored") == [(1, "Ann", 2), (2, "Bo", 4)]
    assert released.query("SELECT file FROM _starloom.rejects") == [("events?code=***",)]
    assert not released.project.diff()


def test_a_partial_run_leaves_only_views_for_later(released):
    released.run("Events")
    for each in ("query", "option", "table"):
        assert places_with(released.folder, f"LEAK-{each}") == []
    released.run()
    assert places_with(released.folder, "LEAK") == []


def test_they_leave_though_the_model_no_longer_has_them(released):
    released.model(sample.MODEL.replace("LEAK-", "other-"))
    released.run()
    assert places_with(released.folder, "LEAK") == []


@pytest.mark.quick
def test_writing_them_as_variables_reloads_nothing(released):
    model = sample.MODEL.replace("LEAK-query", "${A}").replace("LEAK-table", "${C}")
    released.model(model.replace("LEAK-option", '"${B}"'))
    released.write(".env", f"{sample.ENV}A=LEAK-query\nB=LEAK-option\nC=LEAK-table\n")
    assert released.run().pipelines["Events"].cost != "reload"
    assert places_with(released.folder, "LEAK") == []


def test_a_dry_run_changes_nothing(released):
    before = places_with(released.folder, "LEAK")
    released.run(dry_run=True)
    assert places_with(released.folder, "LEAK") == before
