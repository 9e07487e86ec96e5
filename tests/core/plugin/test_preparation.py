"""A third party's step that fills a table of its own, written on the public API alone."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

import starloom
from starloom import sql

from support.unloading import places_with, unload

pytestmark = pytest.mark.extended

TEXT = starloom.DataType("text")


class Reversing(starloom.Preparation):
    def __init__(self, table, words, plugin):
        self.table, self.words, self.inputs, self.plugin = table, words, ["word"], plugin

    def run(self, workspace):
        words = sorted(word for (word,) in workspace.rows(self.words.select()))
        self.plugin.seen.append(words)
        workspace.calls.fetched = len(words)
        stored = {word for (word,) in workspace.rows(self.table.select(["plain"]))}
        new = [word for word in words if word not in stored]
        values = [new, [word[::-1] + self.plugin.suffix for word in new]]
        batch = pa.record_batch([pa.array(each, "string") for each in values], self.table.names)
        workspace.insert(sql.select(self.table.names, workspace.ingest([batch])))

    def next_due(self, workspace):
        return self.plugin.due


class Plugin:
    def __init__(self):
        self.seen, self.suffix, self.due, self.erasures = [], "", None, []

    @starloom.hookimpl
    def starloom_steps(self):
        plugin = self

        class Reverse(starloom.Step):
            type = "reverse"
            reach = "row"
            calls_service = True
            edition: int = 1

            def apply(self, rows, context):
                columns = [starloom.Column("plain", TEXT), starloom.Column("back", TEXT)]
                table = context.step_table("reversed", columns, [self.edition])
                words = context.hold("words", rows.select(["word"]).distinct())
                items = [*(each.ref("own") for each in rows.columns), sql.column("back", "t")]
                query = sql.select(items, rows.source("own")).join(
                    table.source("t"), on=sql.template("own.word = t.plain"), join_type="LEFT"
                )
                return starloom.Output(query, rows.key, prepare=Reversing(table, words, plugin))

        return [Reverse]

    @starloom.hookimpl
    def starloom_erase(self, request):
        self.erasures.append([(s.workspace.pipeline, s.is_affected) for s in request.steps])
        return {"the mirror": 7}


@pytest.fixture
def plugin(bench):
    bench.plugins.append(plugin := Plugin())
    bench.write("in/words.csv", "id,word\n1,stressed\n2,drawer\n")
    model(bench)
    return plugin


def model(bench, **step):
    bench.table({"type": "csv"}, "in/words.csv", key="id", steps=[{"type": "reverse", **step}])


def own_tables(bench):
    return bench.query("SELECT * FROM information_schema.tables WHERE table_name LIKE '%reversed%'")


@pytest.mark.quick
def test_a_patch_prepares_only_the_rows_that_changed(bench, plugin):
    bench.run()
    bench.write("in/words.csv", "id,word\n1,stressed\n2,drawer\n3,live\n")
    result = bench.run().pipelines["T"]
    assert plugin.seen == [["drawer", "stressed"], ["live"]]
    assert bench.rows(columns="id, back") == [(1, "desserts"), (2, "reward"), (3, "evil")]
    assert str(result.external[0]) == "reverse: 0 cached, 1 fetched, 0 failed"


def test_the_table_starts_empty_in_a_full_run_and_after_a_change_that_it_depends_on(bench, plugin):
    bench.run()
    plugin.suffix = "!"
    bench.run(full=True)
    assert bench.rows(columns="back") == [("desserts!",), ("reward!",)]
    plugin.suffix = "?"
    model(bench, edition=2)
    bench.run()
    assert bench.rows(columns="back") == [("desserts?",), ("reward?",)]
    assert len(own_tables(bench)) == 1


@pytest.mark.quick
def test_no_trial_runs_it_or_checks_the_rows_that_it_would_give(bench, plugin):
    checks = {"reversed": "back IS NOT NULL"}
    bench.table(
        {"type": "csv"}, "in/words.csv", key="id", steps=[{"type": "reverse"}], checks=checks
    )
    bench.run(dry_run=True)
    assert bench.project.preview("T").unanswered == ["T"]
    assert plugin.seen == []


def test_a_run_works_on_all_rows_once_they_are_due(bench, plugin):
    now = datetime.now(UTC)
    plugin.due = (now + timedelta(1)).timestamp()
    bench.run()
    assert bench.run().pipelines["T"].status == "skipped"
    bench.run(as_of=now + timedelta(2))
    assert plugin.seen == [["drawer", "stressed"]] * 2


def test_erasing_empties_the_table_and_tells_the_plugin(bench, plugin):
    bench.run()
    assert places_with(bench, "desserts")
    removed = unload(bench, "T", where="id = 1", history=True)
    assert places_with(bench, "desserts", "stressed") == []
    assert bench.rows(columns="id, back") == [(2, "reward")]
    assert (removed["the mirror"], plugin.erasures) == (7, [[("T", True)]])
