"""What any release has stored opens whole in this one; what a later one has, not at all."""

import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import duckdb
import pytest

import starloom
from starloom.run import state

from formats.make_sample import TICKETS_LATER
from support.reports import answers

pytestmark = pytest.mark.extended

SAMPLES = sorted(Path(__file__).parent.glob("format-*.zip"))


def unpacked(bench, sample=SAMPLES[-1]):
    with zipfile.ZipFile(sample) as archive:
        archive.extractall(bench.folder)
    return bench


@pytest.mark.quick
def test_the_present_format_has_a_sample():
    assert [each.stem for each in SAMPLES] == [
        f"format-{n + 1}" for n in range(state.FORMAT.version)
    ]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_opens_whole_and_goes_on(bench, sample):
    project = unpacked(bench, sample).project
    assert answers(bench, "Work", "Customer.Segment") == {"Retail": 2, "Trade": 5}
    assert bench.query("SELECT pipeline, row FROM _starloom.rejects") == [("Ticket", 3)]
    assert [(r.id, r.action, r.status) for r in project.runs().latest()] == [
        (2, "run Customer Ticket", "ok"),
        (1, "run", "ok"),
    ]
    assert "sql" in {entry["kind"] for entry in project.runs().entries(1)}
    assert (bool(project.diff()), project.structure().pipelines["Long"].status) == (False, "stale")
    with project.cache() as cache:
        assert [each.answers for each in cache.entries()] == [2]

    bench.write("customers.csv", "No,Segment\n1,Online\n")
    bench.write(
        "tickets.csv", TICKETS_LATER.replace("2,Lovely", "9,Lovely") + "4,1,2025-03-15,3,Lovely.\n"
    )
    result = bench.run(published=True, as_of=datetime(2025, 3, 1))
    assert (result.id, result.pipelines["Ticket"].cost) == (3, "update")
    assert bench.rows("Customer", "month(RevisionStart), Segment") == [
        (1, "Retail"),
        (2, "Trade"),
        (3, "Online"),
    ]
    assert bench.rows("Ticket", "No, Hours, Sentiment") == [
        (1, 2, "positive"),
        (3, 5, "negative"),
        (4, 3, "positive"),
    ]
    assert (bench.rows("Long", "No"), result.pipelines["Long"].detail) == ([(3,), (4,)], "patched")


def edit_state(bench, edit):
    with duckdb.connect(bench.folder / "starloom.duckdb") as connection:
        document = json.loads(connection.execute("FROM _starloom.state").fetchone()[0])
        edit(document)
        connection.execute("UPDATE _starloom.state SET document = ?", [json.dumps(document)])


def newer_cache(bench):
    with closing(sqlite3.connect(bench.folder / ".starloom/cache.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("what", "spoil"),
    [
        ("The warehouse", lambda b: edit_state(b, lambda s: s.update(format=99))),
        (
            "The history",
            lambda b: edit_state(b, lambda s: s["kept"]["Customer"]["notes"].update(format=99)),
        ),
        ("The folder .starloom", lambda b: b.write(".starloom/format", "99\n")),
        ("The cache of external lookups", newer_cache),
    ],
)
def test_a_newer_format_is_refused_untouched(bench, what, spoil):
    def stored():
        files = (p for p in bench.folder.rglob("*") if p.is_file() and p.suffix != ".lock")
        return {p: p.read_bytes() for p in files if "folder" in what or "runs" not in p.parts}

    spoil(unpacked(bench))
    before = stored()
    finished = bench.cli("run", "--full")
    assert (finished.returncode, stored()) == (1, before)
    assert f"{what} is in format 99, from a newer Starloom" in finished.stderr


def test_an_older_format_goes_through_each_later_migration_in_order(bench, monkeypatch):
    steps = starloom.Format("It", [lambda text, n=n: f"{text}{n}" for n in (2, 3, 4)])
    assert [steps.upgraded("from ", n) for n in (1, 3, 4)] == ["from 234", "from 4", "from "]

    def renamed(document):
        return document | {"runs": document.pop("count")}

    edit_state(unpacked(bench), lambda s: s.update(count=s.pop("runs")))
    monkeypatch.setattr(state, "FORMAT", starloom.Format("It", [*state.FORMAT.migrations, renamed]))
    bench.run()
    (document,) = map(json.loads, bench.query("FROM _starloom.state")[0])
    assert (document["format"], document["runs"]) == (len(SAMPLES) + 1, 3)
